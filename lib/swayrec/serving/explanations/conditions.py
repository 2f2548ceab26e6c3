"""The condition of a request's context that raised each item most."""

import numpy as np

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, row_ids, spans
from swayrec.data.contexts import UNIVERSAL
from swayrec.ranking.direct import score_block
from swayrec.serving.recommender import Answer, Recommender

# One condition as (dimension, value), or all those of a context whose conditions cannot be told apart.
Named = list[tuple[str, str]]


def strongest_conditions(
    recommender: Recommender, answer: Answer, listed: Ragged
) -> tuple[list[Named], Array, Array]:
    """What can be named; and for each row, an index into that (or -1) and its effect."""
    shared, request = recommender.catalogue.shared, row_ids(listed.starts)
    contexts, model, asked = shared.contexts, shared.preferences, answer.requests.contexts
    singles = [[condition] for condition in contexts.condition_names]
    if not asked.any() and answer.requests.item_conditions is None:
        return singles, np.full(len(request), -1), np.zeros(len(request))
    conditions = contexts.conditions(asked)[request]
    if model.predicts_ratings:
        conditions = _with_candidates_conditions(recommender, answer, listed, conditions)
        effects, known = np.zeros(conditions.shape), conditions >= 0
        effects[known] = recommender.item_effects(listed.values[known.nonzero()[0]], conditions[known])
    else:
        universal = _group_scores(recommender, answer, listed, np.full(len(asked), UNIVERSAL))
        if not model.composed:
            codes, index = np.unique(answer.requests.complete, return_inverse=True)
            named = [[singles[at][0] for at in row if at >= 0] for row in contexts.conditions(codes)]
            lift = _lift(_group_scores(recommender, answer, listed, None), universal)
            return named, np.where(codes[index] != UNIVERSAL, index, -1)[request], lift
        alone = (contexts.digits(asked) * contexts.strides).T
        effects = np.column_stack(
            [_lift(_group_scores(recommender, answer, listed, one), universal) for one in alone]
        )
    rows, best = np.arange(len(request)), np.where(conditions >= 0, effects, -np.inf).argmax(axis=1)
    return singles, conditions[rows, best], effects[rows, best]


def _lift(scores: Array, universal: Array) -> Array:
    """The share of each score that the universal context does not give."""
    scale = np.maximum(abs(scores), abs(universal))
    lift = np.divide(scores - universal, scale, out=np.zeros(len(scores)), where=scale > 0)
    return lift.round(9)


def _group_scores(recommender: Recommender, answer: Answer, listed: Ragged, contexts: Array | None) -> Array:
    """The weighted mean of the members' scores, as served or with each request in another context."""
    groups, scales, ranker = answer.groups, answer.scales, recommender.catalogue.ranker
    if contexts is not None:
        vectors, rows = recommender.compose(answer.weighed, contexts)
        groups = groups._replace(rows=rows, profiles=vectors)
        scales = recommender.scales(answer.requests._replace(contexts=contexts), answer.weighed)
    requests = np.arange(len(listed.starts) - 1)
    if ranker.space.factors == 0:
        return score_block(ranker.space, groups, requests, listed, True, None, scales).scores
    member_starts, rows = spans(listed.starts, row_ids(groups.starts))
    scores = score_block(ranker.space, groups, requests, listed, False, None).scores
    return np.bincount(rows, scores * groups.weights[row_ids(member_starts)], len(listed.values))


def _with_candidates_conditions(
    recommender: Recommender, answer: Answer, listed: Ragged, conditions: Array
) -> Array:
    """Fill in `conditions` [rows, dimensions] with those that came with each candidate."""
    if answer.requests.item_conditions is None or not len(conditions):
        return conditions
    request, item, condition = answer.requests.item_conditions.T
    count, contexts = len(recommender.catalogue), recommender.catalogue.shared.contexts
    keys = row_ids(listed.starts) * count + listed.values
    order = np.argsort(keys)
    row = order[np.minimum(np.searchsorted(keys, request * count + item, sorter=order), len(keys) - 1)]
    is_listed = keys[row] == request * count + item
    dimension = np.repeat(np.arange(len(contexts.names)), contexts.sizes - 1)[condition]
    conditions[row[is_listed], dimension[is_listed]] = condition[is_listed]
    return conditions
