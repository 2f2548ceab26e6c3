"""Why an item was recommended. Explanations are worked out from finished lists, so they change none."""

import numpy as np
import pyarrow as pa

from swayrec.columns import nest
from swayrec.compiled import Array
from swayrec.explaining.conditions import strongest_conditions
from swayrec.explaining.contributions import deciding_members, member_contributions, top_values
from swayrec.explaining.reasons import parts_of_scores, reasons
from swayrec.explaining.sentences import sentences
from swayrec.explaining.templates import KINDS
from swayrec.profiles import LIKED
from swayrec.ranking.methods import MAX, METHODS, MIN
from swayrec.ranking.sparse import Ragged, owners, starts_of
from swayrec.serving.recommender import Answer, Recommender
from swayrec.settings.recommend import Recommend


def explanation_types(member: pa.DataType, item: pa.DataType) -> dict[str, pa.DataType]:
    number, text = pa.float64(), pa.string()
    return {
        "contributions": pa.list_(pa.struct({"user_id": member, "weight": number, "contribution": number})),
        "unknown_members": pa.list_(member),
        "top_values": pa.list_(pa.struct({"attribute": text, "value": text, "contribution": number})),
        "top_items": pa.list_(pa.struct({"user_id": member, "item_id": item, "contribution": number})),
        "condition": text,
        "condition_effect": number,
        "suited_to_context": pa.bool_(),
        "explanation": text,
    }


EXPLANATION_COLUMNS = list(explanation_types(pa.string(), pa.string()))


def listed_items(answer: Answer, items: Array) -> Ragged:
    return Ragged(starts_of(answer.ranked.lists.lengths), items)


def with_member_type(rows: pa.Table, member: pa.DataType) -> pa.Table:
    types = explanation_types(member if pa.types.is_integer(member) else pa.string(), rows["item_id"].type)
    return rows.cast(pa.schema({field.name: types.get(field.name, field.type) for field in rows.schema}))


def explain(
    recommender: Recommender, answer: Answer, items: Array, options: Recommend
) -> dict[str, pa.Array]:
    """The columns of `explanation_types`, for the `items` of all lists laid end to end."""
    shared, requests, seating = recommender.catalogue.shared, answer.requests, answer.seating
    settings = options.explanations
    listed = listed_items(answer, items)
    request, members = owners(listed.starts), requests.members

    starts, seat, contribution, leader = member_contributions(recommender, answer, listed)
    seated = members.take(seating.positions)
    contributions = [seated.take(seat), seating.weights[seat], contribution]

    is_unknown = requests.users < 0 if options.method == "popularity" else np.ones(len(members), bool)
    is_unknown[seating.positions] = False
    unknown = nest(starts_of(is_unknown)[requests.starts], members.filter(is_unknown))

    # Under `lm` and `ms`, a score is one member's.
    catalogue, groups, scored, deciders = recommender.catalogue, answer.groups, listed, np.arange(len(seated))
    if sign := {MIN: -1, MAX: 1}.get(METHODS[options.method].monotone or 0):
        groups, scored, deciders = deciding_members(groups, listed, starts, seat, sign * contribution)
    parts, sources = parts_of_scores(catalogue, groups, scored, settings.values)
    choosers, has_sources = deciders[sources.members], np.diff(sources.starts) > 0
    best_source = np.where(has_sources, sources.starts[:-1], -1)

    value_starts, value, share = top_values(
        catalogue, groups, scored, requests.contexts[request], settings.values
    )
    names = shared.vocabulary.attribute_names(shared.settings.attributes), shared.vocabulary.values
    first_value = np.where(np.diff(value_starts) > 0, value_starts[:-1], -1)
    best_value = np.append(value, -1)[first_value]
    people = catalogue.ranker.by_popularity(METHODS[options.method]).popularity[items]
    kind = reasons(
        catalogue, items, parts, sources, np.append(share, 0)[first_value], np.diff(starts) > 0, people
    )
    by_item = np.isin(kind, [KINDS.index("item"), KINDS.index("repeat")])
    was_liked = by_item & (shared.preferences.scale is not None)
    if was_liked.any():
        profiles, source = recommender.profiles, best_source[was_liked]
        rows = profiles.user_starts[profiles.user[seating.rows[choosers[source]]]]
        was_liked[was_liked.copy()] = profiles.chosen[rows, sources.items[source]] == LIKED

    named, condition, effect = strongest_conditions(recommender, answer, listed)
    threshold = shared.preferences.effect_threshold if settings.threshold is None else settings.threshold
    suited = (condition >= 0) & (effect > threshold)
    condition = np.where(suited, condition, -1)
    labels = pa.array([" & ".join(map("=".join, pairs)) for pairs in named], pa.string())

    fields = {
        "item": (recommender.catalogue.ids, items),
        "member": (seated, np.where(by_item, np.append(choosers, -1)[best_source], leader)),
        "source": (shared.book.titles, np.append(sources.items, -1)[best_source]),
        "attribute": (names[0], best_value),
        "value": (names[1], best_value),
    }
    return {
        "contributions": nest(
            starts, pa.StructArray.from_arrays(contributions, ["user_id", "weight", "contribution"])
        ),
        "unknown_members": unknown.take(request),
        "top_values": nest(
            value_starts,
            pa.StructArray.from_arrays(
                [names[0].take(value), names[1].take(value), share], ["attribute", "value", "contribution"]
            ),
        ),
        "top_items": nest(
            sources.starts,
            pa.StructArray.from_arrays(
                [seated.take(choosers), catalogue.book_ids.take(sources.items), sources.contributions],
                ["user_id", "item_id", "contribution"],
            ),
        ),
        "condition": labels.take(pa.array(condition, mask=~suited)),
        "condition_effect": pa.array(effect, mask=~suited),
        "suited_to_context": pa.array(suited),
        "explanation": sentences(
            settings.templates,
            fields,
            named,
            condition,
            kind,
            np.diff(requests.starts)[request] == 1,
            was_liked,
        ),
    }
