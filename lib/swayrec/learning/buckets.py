"""From log rows to records, and from a bucket of users' records to their profiles."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import combine_chunks, distinct, flatten, numbers
from swayrec.arrays.batches import Batches, key_of, pieces
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import row_ids, widen
from swayrec.data.contexts import UNIVERSAL, Contexts
from swayrec.data.group_history import group_contexts
from swayrec.data.profiles import CHOSEN, DISLIKED, LIKED, MET, Profiles
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.influence import learn_influences
from swayrec.learning.preferences import learn_met, learn_preferences
from swayrec.learning.records import NO_TIME, Kind, Records
from swayrec.learning.shared_model import SharedModel

PIECE_ROWS = 1 << 20
_PIECE_BYTES = 8 << 20


def row_fields(shared: SharedModel, rows: pa.Table) -> dict[str, Array]:
    """The item, context and time of log rows, as codes."""
    items = shared.items.codes.find(rows["item_id"])
    if items.min() < 0:
        raise RuntimeError("A log changed between two readings. Save a sampled or limited DataFrame first.")
    times = numbers(rows["time"], NO_TIME) if "time" in rows.column_names else np.full(rows.num_rows, NO_TIME)
    return {"item": items, "context": shared.contexts.encode(rows), "time": times}


def verdicts_of(weights: Array, is_rated: Array | bool = False) -> Array:
    return np.where(weights > 0, np.where(is_rated, LIKED, CHOSEN), np.where(weights < 0, DISLIKED, MET))


def to_records(shared: SharedModel, kind: Kind, rows: pa.Table, as_given: bool) -> Iterator[Records]:
    """One record for each row of a solo log, and for each member of a group's row."""
    weights = rows["score" if kind == Kind.SCORE else "weight"]
    fields, is_light = row_fields(shared, rows), numbers(weights.is_null())
    fields["weight"] = numbers(weights)
    fields["verdict"] = verdicts_of(
        fields["weight"], "rating" in rows.column_names and numbers(rows["rating"].is_valid())
    )
    if not as_given:
        fields["weight"] = shared.preferences.row_weights(fields["weight"], fields["time"])
    kinds = [kind]
    if kind == Kind.GROUP:
        starts, ids = flatten(rows["members"])
        row, contexts = row_ids(starts), group_contexts(starts, ids)
        fields, is_light = {name: values[row] for name, values in fields.items()}, is_light[row]
        yield _met(ids, fields["item"], contexts[row])
        kinds += [Kind.SHARED_TASTE] * ("shared_taste" in shared.taste)
    else:
        ids = combine_chunks(rows["user_id"])
    if is_light.any():
        yield _met(pc.filter(ids, is_light), fields["item"][is_light], UNIVERSAL)
        ids, fields = pc.filter(ids, ~is_light), {name: values[~is_light] for name, values in fields.items()}
    users = distinct(ids)
    untimed = {name: values for name, values in fields.items() if name != "time"}
    for each in kinds:
        needs_time = each == Kind.GROUP or shared.preferences.latest_until is not None
        yield Records.of(each, *users, **(fields if needs_time else untimed))


def _met(user_ids: pa.Array, items: Array, contexts: Array | int) -> Records:
    return Records.of(Kind.MET, *distinct(user_ids), item=items, context=contexts, weight=0, verdict=MET)


def learn_bucket(catalogue: Catalogue, bucket: Batches, stored_contexts: Contexts | None) -> Profiles | None:
    """Rows stream through in pieces, so a user with a tenth of the log takes no more memory than their sums."""
    shared = catalogue.shared
    preferences: list[Profiles] = []
    influences: list[Profiles] = []
    met: list[Profiles] = []
    for kind, batches in groupby(bucket, key_of("kind")):
        for cells in pieces(batches, PIECE_ROWS, _PIECE_BYTES):
            if kind == Kind.GROUP:
                known = preferences[0] if preferences else Profiles.nobody()
                part = learn_influences(catalogue, known, Records.from_cells(Kind.GROUP, cells))
                influences = [Profiles.total([*influences, part])]
                continue
            if kind == Kind.MET:
                met = [
                    Profiles.total([*met, learn_met(Records.from_cells(Kind.MET, cells), len(shared.items))])
                ]
                continue
            if kind == Kind.STORED:
                part = shared.read_profiles(cells)
                if stored_contexts:
                    part = replace(part, context=shared.contexts.recode(part.context, stored_contexts))
            else:
                part = learn_preferences(shared, Records.from_cells(Kind(kind), cells))
            preferences = [Profiles.total([*preferences, part])]
    total = Profiles.total(preferences + influences + met)
    return replace(total, sums=widen(total.sums, shared.preferences.sums_width))
