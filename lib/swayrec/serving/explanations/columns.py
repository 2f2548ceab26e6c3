"""The columns that explain a list."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import nest
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, row_ids, starts_of
from swayrec.data.profiles import LIKED
from swayrec.ranking.methods.aggregates import MAX, MIN
from swayrec.ranking.rules import boosts_of
from swayrec.ranking.scales import scales_of
from swayrec.serving.explanations.conditions import strongest_conditions
from swayrec.serving.explanations.contributions import Contributions, deciding_members, top_values
from swayrec.serving.explanations.reasons import parts_of_scores, reasons
from swayrec.serving.explanations.sentences import sentences
from swayrec.serving.explanations.templates import KINDS
from swayrec.serving.recommender import Answer, Recommender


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


def explain(
    recommender: Recommender, answer: Answer, listed: Ragged, given: Contributions
) -> dict[str, pa.Array]:
    """The columns of `explanation_types`, for all lists laid end to end."""
    catalogue, shared = recommender.catalogue, recommender.catalogue.shared
    requests, weighed = answer.requests, answer.weighed
    settings, method = answer.strategy.options.explanations, answer.strategy.plan.method
    request, items, members = row_ids(listed.starts), listed.values, requests.members.take(weighed.positions)

    groups, scored, deciders = answer.groups, listed, np.arange(len(members))
    if method.monotone in (MIN, MAX):  # a score is then one member's
        groups, scored, deciders = deciding_members(
            groups, listed, given, -1 if method.monotone == MIN else 1
        )
    parts, sources = parts_of_scores(catalogue, groups, scored, settings.values)
    choosers = deciders[sources.members]
    chooser, source = (_first_of_each(sources.starts, each, -1) for each in (choosers, sources.items))

    value_starts, values, shares = top_values(
        catalogue, groups, scored, requests.contexts[request], settings.values
    )
    scales = scales_of(answer.scales, listed)
    parts, shares = parts * scales[:, None], shares * scales[row_ids(value_starts)]
    # A boost scales the amounts that are shown. The reason is that of the score without it.
    boosts = boosts_of(requests.filters.rules, listed)
    boosts = np.where(parts.sum(axis=1) > 0, boosts, 1 / boosts)
    sources = sources._replace(
        contributions=sources.contributions * (scales * boosts)[row_ids(sources.starts)]
    )
    attributes = shared.vocabulary.attribute_names(shared.settings.attributes)
    value = _first_of_each(value_starts, values, -1)

    people, has_members = catalogue.ranker.by_popularity(method).popularity[items], np.diff(given.starts) > 0
    kind = reasons(
        catalogue, items, parts, sources, _first_of_each(value_starts, shares, 0), has_members, people
    )
    by_item = np.isin(kind, [KINDS.index("item"), KINDS.index("repeat")])
    was_liked = by_item & (shared.preferences.scale is not None)
    if len(rated := np.flatnonzero(was_liked)):
        profiles = recommender.profiles
        universal = profiles.user_starts[profiles.user[weighed.rows[chooser[rated]]]]
        was_liked[rated] = profiles.chosen[universal, source[rated]] == LIKED

    named, condition, effect = strongest_conditions(recommender, answer, listed)
    suited = (condition >= 0) & (
        effect > (shared.features.effect_threshold if settings.threshold is None else settings.threshold)
    )
    labels = pa.array([" & ".join(map("=".join, pairs)) for pairs in named], pa.string())
    fields = {
        "item": (catalogue.ids, items),
        "member": (members, np.where(by_item, chooser, given.leaders)),
        "source": (shared.items.titles, source),
        "attribute": (attributes, value),
        "value": (shared.vocabulary.values, value),
    }
    is_alone = np.diff(requests.starts)[request] == 1
    return {
        "contributions": _structs(
            given.starts,
            given.amounts * boosts[row_ids(given.starts)],
            user_id=members.take(given.members),
            weight=weighed.weights[given.members],
        ),
        "unknown_members": _unknown_members(answer).take(request),
        "top_values": _structs(
            value_starts,
            shares * boosts[row_ids(value_starts)],
            attribute=attributes.take(values),
            value=shared.vocabulary.values.take(values),
        ),
        "top_items": _structs(
            sources.starts,
            sources.contributions,
            user_id=members.take(choosers),
            item_id=catalogue.indexed_ids.take(sources.items),
        ),
        "condition": labels.take(pa.array(condition, mask=~suited)),
        "condition_effect": pa.array(effect, mask=~suited),
        "suited_to_context": pa.array(suited),
        "explanation": sentences(
            settings.templates, fields, named, np.where(suited, condition, -1), kind, is_alone, was_liked
        ),
    }


def _first_of_each(starts: Array, values: Array, missing: int) -> Array:
    return np.append(values, missing)[np.where(np.diff(starts) > 0, starts[:-1], -1)]


def _structs(starts: Array, contributions: Array, **fields: pa.Array | Array) -> pa.Array:
    return nest(
        starts, pa.StructArray.from_arrays([*fields.values(), contributions], [*fields, "contribution"])
    )


def _unknown_members(answer: Answer) -> pa.Array:
    requests = answer.requests
    is_unknown = (requests.users < 0) | (answer.strategy.plan.method.context != "none")
    is_unknown[answer.weighed.positions] = False
    return nest(starts_of(is_unknown)[requests.starts], pc.filter(requests.members, is_unknown))
