"""What a team could build in an afternoon, on the tasks of protocols.py. Each gets the best of a few settings."""

from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_array, csr_matrix, diags_array
from threadpoolctl import threadpool_limits

CHUNK = 500


class Baselines:
    """A group's choice counts in each member's log. A scorer maps members' weights and item codes to scores."""

    def __init__(self, task):
        self.task, self.requests = task, task.requests.reset_index(drop=True)
        solo, self.groups = task.inputs["choices"], task.inputs.get("group_choices")
        shared = (
            []
            if self.groups is None
            else [self.groups.explode("members").rename(columns={"members": "user_id"})]
        )
        self.rows = pd.concat([solo, *shared], ignore_index=True)
        self.user, self.users = pd.factorize(self.rows.user_id.astype(str))
        listed = task.inputs["items"]["item_id"] if "items" in task.inputs else []
        self.items = pd.Index(
            pd.unique(np.append(self.rows.item_id.to_numpy(str), np.array(listed).astype(str)))
        )
        self.item = self.code(self.rows.item_id)
        self.counts = self.matrix(np.ones(len(self.rows)))

    def code(self, ids):
        return self.items.get_indexer(np.array(ids).astype(str))

    def matrix(self, weights):
        return csr_array((weights, (self.user, self.item)), (len(self.users), len(self.items)))

    def popularity(self, of_groups):
        chosen = self.code(self.groups.item_id) if of_groups else self.item
        counts = np.bincount(chosen, minlength=len(self.items))
        return lambda members, items: np.tile(counts[items], (members.shape[0], 1))

    def favourites(self, half_life_days, group_weight):
        """The members' mean shares, in which old rows count less and group rows more. Popularity breaks ties."""
        ages = (self.rows.time.max() - self.rows.time).dt.days if half_life_days else 0 * self.item
        is_groups = np.arange(len(self.rows)) >= len(self.task.inputs["choices"])
        sums = self.matrix(0.5 ** np.asarray(ages / (half_life_days or 1)) * group_weight**is_groups)
        shares, popularity = (
            diags_array(1 / np.maximum(sums.sum(axis=1), 1e-300)) @ sums,
            self.counts.sum(axis=0),
        )
        return lambda members, items: (members @ shares)[:, items].toarray() + 1e-15 * popularity[items]

    def als(self, factors, regularization, alpha):
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(factors, regularization, alpha, random_state=0)
            model.fit(csr_matrix(self.counts.log1p(), dtype=np.float32), show_progress=False)
        return lambda members, items: (
            (members @ model.user_factors).astype(np.float32) @ model.item_factors[items].T
        )

    def settings(self):
        has_groups, half_lives = self.groups is not None, (7, 30, 90, 365) * ("time" in self.rows)
        als = [*product((64, 256), (10, 60), (10, 40))]
        found = {"popularity": [(False,), (True,)][: 1 + has_groups], "als": als}
        return found | (
            {} if self.task.excludes else {"favourites": [*product((None, *half_lives), (1, 5, 25))]}
        )

    @cached_property
    def members(self):
        listed = self.requests.members.explode()
        users = self.users.get_indexer(listed.astype(str))
        return csr_array(
            (np.ones(np.sum(users >= 0)), (listed.index[users >= 0], users[users >= 0])),
            (len(self.requests), len(self.users)),
        )

    @cached_property
    def windows(self):
        windows = self.task.inputs["availability"].to_pandas()
        return self.code(windows.item_id), windows.start.to_numpy("M8[us]"), windows.end.to_numpy("M8[us]")

    def eligible(self, requests):
        """Item codes, and which of them each request may be given."""
        if "availability" in self.task.inputs:
            (items, opens, closes), times = self.windows, requests.time.to_numpy("M8[us]")[:, None]
            near = (opens <= times.max()) & (closes > times.min())
            return items[near], (opens[near] <= times) & (closes[near] > times)
        allowed = np.full((len(requests), len(self.items) + 1), "candidates" not in requests)
        if "candidates" in requests:
            np.put_along_axis(
                allowed, self.code(np.concatenate([*requests.candidates])).reshape(len(requests), -1), True, 1
            )
        if self.task.excludes:
            allowed[(self.members[requests.index] @ self.counts).nonzero()] = False
        return np.arange(len(self.items)), allowed[:, :-1]

    def score(self, name, settings):
        scorer, k, lists = getattr(self, name)(*settings), self.task.k, []
        ordered = self.requests.sort_values("time") if "time" in self.requests else self.requests
        for first in range(0, len(ordered), CHUNK):
            requests = ordered[first : first + CHUNK]
            items, allowed = self.eligible(requests)
            losses = np.where(allowed, -scorer(self.members[requests.index], items), np.inf)
            best = np.argpartition(losses, k, axis=1)[:, :k]
            best = np.take_along_axis(best, np.argsort(np.take_along_axis(losses, best, 1), axis=1), 1)
            ranks = np.tile(np.arange(1, k + 1), len(requests))
            lists.append(
                pd.DataFrame(
                    {
                        "request_id": requests.index.repeat(k),
                        "rank": ranks,
                        "item_id": self.items[items[best.ravel()]],
                    }
                )
            )
        return self.task.score(pd.concat(lists))


def tuned_baselines(task, validation):
    """Each baseline's score on the task, with the settings that were best on the `validation` task."""
    final, trial, found = Baselines(task), Baselines(validation), {}
    for name, choices in final.settings().items():
        best = max(choices, key=lambda settings, name=name: trial.score(name, settings))
        found[name] = final.score(name, best), best
    return found
