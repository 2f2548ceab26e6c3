"""One readable sentence for each row, from templates."""

import re
from collections.abc import Mapping
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import texts
from swayrec.arrays.kernels import Array
from swayrec.data.contexts import fold
from swayrec.serving.explanations.conditions import Named
from swayrec.serving.explanations.templates import GENERAL, KINDS, LIKED_SOURCE, STAND_INS, shipped
from swayrec.settings.recommend import TEMPLATE_FIELD


def sentences(
    own: Mapping[str, str],
    fields: Mapping[str, tuple[pa.Array, Array]],
    named: list[Named],
    condition: Array,
    kind: Array,
    is_alone: Array,
    was_liked: Array | bool = False,
) -> pa.Array:
    """Row r fills a field with `values[indexes[r]]`, or nothing at -1.

    `condition` indexes `named` likewise, and `kind` indexes KINDS. `was_liked` says whether the member rated the
    source highly, and did not merely choose it.
    """
    own = {"=".join(map(fold, key.split("="))): template for key, template in own.items()}
    variants = [*product((GENERAL, GENERAL | LIKED_SOURCE), ("", "_alone"))]
    templates = [_for_kind(own, general, each, suffix) for each in KINDS for general, suffix in variants]
    plain = len(variants) * kind + 2 * was_liked + is_alone
    templates += [_for_condition(own, pairs) for pairs in named]
    distinct, index = np.unique(templates, return_inverse=True)
    template = index[np.where(condition >= 0, len(variants) * len(KINDS) + condition, plain)]
    fields = dict(fields)
    if not own and "member" in fields:  # "2 liked it" would read as two people
        ids, indexes = fields["member"]
        fields["member"] = pc.replace_substring_regex(texts(ids), r"^(\d+)$", r"user \1"), indexes
    for side, name in enumerate(("dimension", "condition")):
        words = [", ".join(pair[side].replace("_", " ") for pair in pairs) for pairs in named]
        fields[name] = pa.array(words, pa.string()), condition
    order, parts = np.argsort(template, kind="stable"), [pa.array([], pa.string())]
    for rows in np.split(order, np.flatnonzero(np.diff(template[order])) + 1) if len(order) else ():
        pieces = re.split(TEMPLATE_FIELD, distinct[template[rows[0]]])
        for place in range(1, len(pieces), 2):
            values, indexes = fields[pieces[place]]
            pieces[place] = texts(values.take(pa.array(indexes[rows], mask=indexes[rows] < 0)))
        parts.append(pc.binary_join_element_wise(*pieces, pa.repeat("", len(rows)), null_handling="replace"))
    return pa.concat_arrays(parts).take(np.argsort(order))


def _for_kind(own: Mapping[str, str], general: Mapping[str, str], kind: str, suffix: str) -> str:
    keys = kind + suffix, kind, STAND_INS[kind] + suffix, STAND_INS[kind]
    return next(filter(None, map(own.get, keys)), None) or general.get(kind + suffix, general[kind])


def _for_condition(own: Mapping[str, str], pairs: Named) -> str:
    """The user's templates come first, however general, so that a translation is never mixed with English."""
    if len(pairs) != 1:
        return own.get("condition") or GENERAL["context"]
    dimension, value = map(fold, pairs[0])
    specific = own.get(f"{dimension}={value}") or own.get(dimension)
    return specific or own.get("condition") or shipped(dimension, value) or GENERAL["condition"]
