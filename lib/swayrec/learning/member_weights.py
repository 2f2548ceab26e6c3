"""Whose profile counts in a group, in which context, and how much: the paper's Algorithm 2."""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, kernel
from swayrec.arrays.sparse import first_at_least, row_ids
from swayrec.data.manifest import Manifest
from swayrec.data.profiles import Total
from swayrec.learning.shared_model import SharedModel
from swayrec.ranking.methods.method import CHOOSING, WEIGHTS, Method

BASES = ("context", "universal", "mixed", "popularity")
CONTEXT, UNIVERSAL_BASIS, MIXED, POPULARITY = range(len(BASES))
BY_INFLUENCE, BY_SWAY, BY_ROWS, EQUALLY = range(len(WEIGHTS))
IF_ALL, FOR_EACH, UNIVERSAL_INFLUENCE, NOBODY = range(len(CHOOSING))

SWAY_PRIOR_ROWS = 5.0
# As plain numbers, since older releases of numba take no enum for an index.
EVIDENCE, SOLO_ROWS, CHOICES, CREDIT, SWAY_CHOICES, SWAY_CREDIT, _ = map(int, Total)


class WeightPolicy(NamedTuple):
    weights: int
    choosing: int
    composed: bool
    has_group_log: bool
    smoothing: float
    mean_influence: float
    mean_sway: float
    sway_power: float
    rows_power: float


class MemberWeights(NamedTuple):
    """The members who count. Request r has `starts[r]:starts[r + 1]`."""

    starts: Array  # int64 [requests + 1]
    positions: Array  # int64 [members]: among the members as requested
    rows: Array  # int64 [members]: the stored profile; the universal one for a composed model
    weights: Array  # float64 [members]
    basis: Array  # int8 [requests]
    equalised: Array  # bool [requests]: their influences sum to 0


@kernel
def weigh_members(
    profiles: tuple[Array, Array, Array],
    starts: Array,
    users: Array,
    contexts: tuple[Array, Array],
    policy: WeightPolicy,
) -> MemberWeights:
    """`profiles` has a `Profiles`' user_starts, context and totals. `contexts` has the asked and the complete ones.

    Request r names `users[starts[r]:starts[r + 1]]`, with -1 for a stranger.
    """
    (user_starts, stored, totals), (asked, complete) = profiles, contexts
    requests = len(starts) - 1
    ends = np.zeros(requests + 1, np.int64)
    positions, rows, in_context = np.empty((3, len(users)), np.int64)
    weights, basis = np.empty(len(users)), np.empty(requests, np.int8)
    equalised = np.zeros(requests, np.bool_)
    for request in range(requests):
        first = end = ends[request]
        for position in range(starts[request], starts[request + 1] if policy.choosing != NOBODY else 0):
            user = users[position]
            if user >= 0 and stored[user_starts[user]] == 0 and totals[user_starts[user], EVIDENCE] > 0:
                row = first_at_least(stored, user_starts[user], user_starts[user + 1], complete[request])
                found = complete[request] and row < user_starts[user + 1] and stored[row] == complete[request]
                positions[end], rows[end], in_context[end] = position, user_starts[user], row if found else -1
                end += 1
        ends[request + 1] = end

        taste_is_enough = end - first == 1 or not policy.has_group_log
        with_feedback = 0
        for member in range(first, end):
            row = in_context[member]
            has_taste = asked[request] != 0 if policy.composed else row >= 0 and totals[row, EVIDENCE] > 0
            has_choices = row >= 0 and totals[row, CHOICES] > 0
            if has_taste and (has_choices or taste_is_enough or policy.weights == BY_SWAY):
                with_feedback += 1
            else:
                in_context[member] = -1
        if policy.choosing != FOR_EACH and with_feedback < end - first:
            in_context[first:end], with_feedback = -1, 0
        if end == first:
            basis[request] = POPULARITY
        elif with_feedback == end - first:
            basis[request] = CONTEXT
        else:
            basis[request] = (
                MIXED if with_feedback or (policy.composed and asked[request]) else UNIVERSAL_BASIS
            )

        total = 0.0
        for member in range(first, end):
            weights[member] = (
                1.0 if end - first == 1 else _weight(totals, rows[member], in_context[member], policy)
            )
            total += weights[member]
            if in_context[member] >= 0 and not policy.composed:
                rows[member] = in_context[member]
        equalised[request] = end > first and total == 0
        for member in range(first, end):
            weights[member] = weights[member] / total if total else 1 / (end - first)
    count = ends[-1]
    return MemberWeights(ends, positions[:count], rows[:count], weights[:count], basis, equalised)


@inline_kernel
def _weight(totals: Array, universal: int, in_context: int, policy: WeightPolicy) -> float:
    if policy.weights == BY_ROWS:
        return totals[universal, SOLO_ROWS]
    if policy.weights == EQUALLY or not policy.has_group_log:
        return 1.0
    if policy.weights == BY_SWAY:
        say = sway(totals, universal, in_context, policy.mean_sway) ** policy.sway_power
        return say * totals[universal, EVIDENCE] ** policy.rows_power if policy.rows_power else say
    row = in_context if in_context >= 0 and policy.choosing != UNIVERSAL_INFLUENCE else universal
    return shrunk(totals[row, CREDIT], totals[row, CHOICES], policy.mean_influence, policy.smoothing)


@inline_kernel
def sway(totals: Array, universal: int, in_context: int, mean: float) -> float:
    general = shrunk(totals[universal, SWAY_CREDIT], totals[universal, SWAY_CHOICES], mean, SWAY_PRIOR_ROWS)
    if in_context < 0:
        return general
    return shrunk(
        totals[in_context, SWAY_CREDIT],
        totals[in_context, SWAY_CHOICES],
        general,
        SWAY_PRIOR_ROWS,
    )


@inline_kernel
def shrunk(credit: float, choices: float, prior: float, prior_rows: float) -> float:
    """With no choices, the prior."""
    return (credit + prior_rows * prior) / (choices + prior_rows) if choices else prior


@kernel
def influences_of(totals: Array, rows: Array, universal: Array, policy: WeightPolicy) -> tuple[Array, Array]:
    """Eq. 2 and sway for each of `rows`, as a group would weigh them."""
    by_eq2, by_sway = np.empty(len(rows)), np.empty(len(rows))
    for at, row in enumerate(rows):
        by_eq2[at] = shrunk(
            totals[row, CREDIT], totals[row, CHOICES], policy.mean_influence, policy.smoothing
        )
        by_sway[at] = sway(totals, universal[at], row if row != universal[at] else -1, policy.mean_sway)
    return by_eq2, by_sway


def policy_of(shared: SharedModel, manifest: Manifest, method: Method) -> WeightPolicy:
    model, smoothing = shared.preferences, shared.settings.influence.smoothing
    rules = (
        WEIGHTS.index(method.weights),
        CHOOSING.index(method.context),
        model.composed,
        manifest.has_group_log,
    )
    powers = model.learned.get("sway_power", 1), model.learned.get("rows_power", 0)
    return WeightPolicy(
        *rules, *map(float, (smoothing, manifest.mean_influence, manifest.mean_sway, *powers))
    )


def multiplied(weighed: MemberWeights, factors: Array) -> MemberWeights:
    """With each member's weight times their factor. Where that leaves nobody a say, the factors alone count."""
    request, weights = row_ids(weighed.starts), weighed.weights
    is_changed = np.bincount(request, factors != 1)[request] > 0
    for products in (factors, weighed.weights * factors):
        totals = np.bincount(request, products)[request]
        weights = np.divide(products, totals, out=weights.copy(), where=is_changed & (totals > 0))
    return weighed._replace(weights=weights)
