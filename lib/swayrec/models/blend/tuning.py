"""Choose `blend`'s mixtures, and how `sway` weighs members, on the withheld rows of a sample of users."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.memory import release_memory
from swayrec.arrays.sparse import Ragged, incidence, spans, starts_of
from swayrec.data.habits import Exclusion
from swayrec.data.profiles import Total
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.member_weights import BY_SWAY, FOR_EACH, WeightPolicy, weigh_members
from swayrec.models.blend.held_out import HeldOut
from swayrec.models.blend.mixture import (
    FACTORS,
    IN_COMPANY,
    ITEM_ROUTES,
    LINKS,
    NEAR,
    REPEAT,
    TREND,
    Mixture,
    allowed_factors,
)
from swayrec.models.blend.model import Blend
from swayrec.models.blend.objective import Rivals, best_mixture, log_scores, rank_losses
from swayrec.models.blend.profiles import GENERAL, POPULARITY
from swayrec.models.blend.rates import condition_rows
from swayrec.ranking.direct import score_block
from swayrec.ranking.eligibility import are_eligible
from swayrec.ranking.methods.monotone import Average
from swayrec.ranking.ranker import Plan, copy_lists, empty_lists, runs
from swayrec.ranking.scoring import Groups, Space, mix, unmix
from swayrec.ranking.windows import EVER

SWAY_POWERS, ROWS_POWERS = (0, 1, 3, 6), (0, 0.5, -0.5)
_HARD_RIVALS, _RANDOM_RIVALS = 150, 50
_ENTRIES_AT_ONCE = 400_000
# Of FACTORS, and of a dimension. A power over 0 on the rate makes choices likelier, but the top of lists worse.
_POWER_BOUNDS = [(-0.5, 0), (0, 1.5), (-1, 2), (-7, 0)], (0, 2)
_NEGLIGIBLE = 0.003  # of the chosen items' scores: links that give less are not worth their time


class Tuned(NamedTuple):
    mixture: Mixture
    parts: Array  # of the chosen items' scores, that each of the mixture's terms gave
    member_powers: tuple[float, float]  # of a member's sway, and of their rows


def tune(catalogue: Catalogue, held: HeldOut, first: Mixture, exclusion: Exclusion, seed: int) -> Tuned:
    """`catalogue` has learned nothing from the `held` choices, and its items' vectors have no factors in them."""
    # Few of the choices are light members', so their weight moves little. It starts on the safe side.
    first = first._replace(popularity=np.full(2, 2 * first.popularity.max()))
    trial, powers = _Trial(catalogue, held), (0.0, 0.0)
    release_memory()
    trial.draw_rivals(first, exclusion, np.random.default_rng(seed))
    release_memory()
    mixture, parts = trial.fit(first, powers)
    if trial.in_group and any(powers := trial.best_member_powers(mixture)):
        mixture, parts = trial.fit(first, powers)
    return Tuned(mixture, parts, powers)


class _Trial:
    def __init__(self, catalogue: Catalogue, held: HeldOut) -> None:
        assert isinstance(catalogue.shared.preferences, Blend)
        self.catalogue, self.model, self.held = catalogue, catalogue.shared.preferences, held
        self.contexts, self.in_group = (
            np.ascontiguousarray(held.rows["context"]),
            bool(held.rows["in_group"][0]),
        )
        self.floor = 0.01 * float(self.model.learned["base_rate"])

    def member_weights(self, powers: tuple[float, float]) -> Array:
        profiles = self.held.profiles
        universal = profiles.totals[profiles.context == 0].sum(axis=0)
        mean_sway = (
            universal[Total.SWAY_CREDIT] / universal[Total.SWAY_CHOICES]
            if universal[Total.SWAY_CHOICES]
            else 1.0
        )
        policy = WeightPolicy(BY_SWAY, FOR_EACH, True, True, 0.0, 1.0, mean_sway, *powers)
        contexts = self.contexts, self.model.contexts.complete(self.contexts)
        return weigh_members(profiles.counts, self.held.starts, self.held.users, contexts, policy).weights

    def groups(
        self, mixture: Mixture, powers: tuple[float, float] = (0.0, 0.0)
    ) -> Iterator[tuple[Array, Groups]]:
        """A run of the choices at a time, since their members' profiles would be most of a worker's memory."""
        held, weights = self.held, self.member_weights(powers)
        entries = np.diff(held.profiles.sums.indptr)[held.profiles.user_starts[held.users]]
        for run in runs(
            np.arange(len(held.rows)), np.add.reduceat(entries, held.starts[:-1]), _ENTRIES_AT_ONCE
        ):
            starts, members = spans(held.starts, run)
            vectors, rows = self.model.mix_groups(
                held.profiles, starts, held.users[members], self.contexts[run], mixture
            )
            yield run, Groups(starts, rows, weights[members], vectors)

    def draw_rivals(self, first: Mixture, exclusion: Exclusion, rng: np.random.Generator) -> None:
        """The items that the `first` mixture ranks highest, and a uniform draw that stands for all the others."""
        catalogue, rows = self.catalogue, self.held.rows
        chosen, count, timed = catalogue.item_of_code[rows["item"]], len(rows), rows["time"] > -EVER
        excluded = self._excluded(incidence(np.arange(count), chosen, (count, len(catalogue))), exclusion)
        periods = np.column_stack(
            [np.where(timed, rows["time"], -EVER), np.where(timed, rows["time"] + 1, EVER)]
        )
        filters = catalogue.unfiltered._replace(
            periods=periods, excluded=Ragged.of(excluded.indptr, excluded.indices)
        )
        lists, plan = empty_lists(count, _HARD_RIVALS), Plan(_HARD_RIVALS, Average())
        for run, groups in self.groups(first):
            release_memory()
            copy_lists(catalogue.ranker.rank(groups, filters.take(run), plan).lists, run, lists)
        vars(catalogue.ranker).pop("links", None)  # its memory is needed for the terms
        is_hard = lists.is_used
        drawn = rng.integers(len(catalogue), size=(count, _RANDOM_RIVALS), dtype=np.int32)
        keys = np.arange(count)[:, None] * len(catalogue)
        is_new = ~np.isin(keys + drawn, (keys + lists.items)[is_hard]) & are_eligible(filters, drawn)
        stands_for = np.column_stack([np.zeros(count), is_hard, is_new * len(catalogue) / _RANDOM_RIVALS])
        items = np.column_stack([chosen, np.where(is_hard, lists.items, 0), drawn])
        is_used = stands_for.any(axis=0) | (np.arange(items.shape[1]) == 0)
        self.items = np.ascontiguousarray(items[:, is_used], np.int32)
        self.stands_for = np.ascontiguousarray(stands_for[:, is_used], np.float32)

    def _excluded(self, chosen: csr_array, exclusion: Exclusion) -> csr_array:
        """The chosen item, and those that are no rivals since a list would leave them out."""
        excludes = exclusion.for_groups if self.in_group else exclusion.for_one
        met = self.held.met if excludes is True or not self.in_group else self.held.met_together
        # A log of counts lists each item once, though people return: its withheld rows cannot be their own items.
        excluded = chosen + met if excludes or (chosen * met).nnz < 0.01 * chosen.shape[0] else chosen
        excluded.sort_indices()
        return excluded

    def log_factors(self) -> Array:
        """[factors, choices, candidates]"""
        catalogue, model, choices = self.catalogue, self.model, np.arange(len(self.items))[:, None]
        by_item = model.log_factors(catalogue.values, catalogue.index_codes).astype(np.float32)
        repeats = self.held.met_together[np.broadcast_to(choices, self.items.shape), self.items].toarray()
        conditions = condition_rows(model.contexts.digits(self.contexts), model.learned["counted_values"])
        lifts = (
            by_item[REPEAT + rows[:, None], self.items] * (rows >= 0)[:, None]
            if len(by_item) > REPEAT
            else 0 * repeats
            for rows in conditions.T
        )
        return np.array([*by_item[:REPEAT, self.items], repeats, *lifts], np.float32)

    def terms(self, first: Mixture, powers: tuple[float, float]) -> Array:
        """[the terms that `first` has, choices, candidates]: what each gives at a weight of 1."""
        model, routes = self.model, first.weights.shape[1]
        of_items = np.repeat(np.arange(len(ITEM_ROUTES)), len(model.items))
        of_general = np.where(np.arange(len(GENERAL)) == POPULARITY, routes, routes + 1)
        route_of = np.concatenate(
            [of_items, len(ITEM_ROUTES) + np.maximum(model.vocabulary.attribute, 0), of_general]
        )
        alone = [(first.only(view), np.flatnonzero(weights)) for view, weights in enumerate(first.weights)]
        alone += [(Mixture(0 * first.weights, each, first.powers), np.array([routes])) for each in np.eye(2)]
        space, route_of = self.catalogue.ranker.space, route_of.astype(np.int16)
        firsts = starts_of(np.array([len(wanted) for _, wanted in alone]))
        terms = np.empty((firsts[-1], *self.items.shape), np.float32)
        for at, (mixture, wanted) in zip(firsts, alone, strict=False):
            for run, groups in self.groups(mixture, powers) if len(wanted) else ():
                scores = _scores_by_route(space, groups, self.items[run], route_of, routes + 2)
                terms[at : at + len(wanted), run] = scores[wanted]
        return terms

    def fit(self, first: Mixture, member_powers: tuple[float, float]) -> tuple[Mixture, Array]:
        terms, factors, weights = self.terms(first, member_powers), self.log_factors(), first.terms
        # A term may have nothing to say, such as that of a person's own items where those are excluded.
        speaks = np.array([each[self.stands_for > 0].any() or each[:, 0].any() for each in terms])
        live, terms = np.flatnonzero(weights)[speaks], terms if speaks.all() else terms[speaks]
        bounds = [*_POWER_BOUNDS[0], *[_POWER_BOUNDS[1]] * (len(factors) - len(FACTORS))]
        # Later rows show what the trend is worth to those who are still there, and it will hold for all.
        bounds[TREND] = 0, bounds[TREND][1] * self.held.active_share
        varies = np.array([each.any() for each in factors]) & allowed_factors(
            self.model.settings, len(factors) - len(FACTORS)
        )
        varies[[IN_COMPANY, REPEAT]] &= self.in_group
        counts = self.held.counts / self.held.counts.mean()
        rivals = Rivals(terms, factors[varies], self.stands_for, counts, self.floor)
        powers = first.powers * (np.arange(len(factors)) >= len(FACTORS))
        found, powers[varies] = best_mixture(
            rivals,
            weights[live],
            first.powers[varies],
            [each for each, kept in zip(bounds, varies, strict=True) if kept],
        )
        weights[live], parts = found / found.sum(), np.zeros(len(weights))
        given = abs(terms[:, :, 0]) * weights[live, None]
        parts[live] = (given / np.maximum(given.sum(axis=0), 1e-300)) @ counts / len(counts)
        mixture = first.with_terms(weights)._replace(powers=powers)
        links = slice(NEAR, NEAR + len(LINKS))
        mixture.weights[:, links] *= first.with_terms(parts).weights[:, links] >= _NEGLIGIBLE
        return mixture, parts

    def best_member_powers(self, mixture: Mixture) -> tuple[float, float]:
        """Equal weights, unless others rank the choices better by more than chance would."""
        held, (choices, width) = self.held, self.items.shape
        space, members, by_run = self.catalogue.ranker.space, np.arange(len(held.users)), []
        for run, groups in self.groups(mixture):
            listed = Ragged.of(np.arange(len(run) + 1) * width, self.items[run].ravel())
            by_run.append(score_block(space, groups, run - run[0], listed, False, None).scores)
        scores = np.concatenate(by_run)
        log_factors, losses = np.tensordot(mixture.powers, self.log_factors(), 1), {}
        for powers in product(map(float, SWAY_POWERS), map(float, ROWS_POWERS)):
            weights = csr_array((self.member_weights(powers), members, held.starts))
            logs = log_scores(weights @ scores.reshape(-1, width), self.floor)[0] + log_factors
            losses[powers] = rank_losses(logs, self.stands_for)[0] * held.counts
        best = min(losses, key=lambda powers: round(losses[powers].mean(), 6))
        gains = losses[0, 0] - losses[best]
        return best if gains.mean() > 2 * gains.std() / np.sqrt(choices) else (0.0, 0.0)


@kernel
def _scores_by_route(space: Space, groups: Groups, items: Array, route_of: Array, routes: int) -> Array:
    """float32 [routes, choices, candidates], for `items` [choices, candidates]."""
    scores, dense, vectors = (
        np.zeros((routes, *items.shape), np.float32),
        np.zeros(space.width),
        space.vectors,
    )
    for choice in range(len(items)):
        mix(groups, choice, dense)
        for column, item in enumerate(items[choice]):
            for at in range(np.uint64(vectors.starts[item]), np.uint64(vectors.starts[item + 1])):
                feature = np.uint32(vectors.features[at])
                if dense[feature] != 0:
                    scores[route_of[feature], choice, column] += dense[feature] * vectors.values[at]
        unmix(groups, choice, dense)
    return scores
