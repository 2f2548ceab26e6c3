"""Thirty simulated film nights for random groups of MovieLens's users, under each setting for variety.

python -m tests.benchmarks.nights
"""

import tempfile

import numpy as np
import pandas as pd

from tests.benchmarks.defaults import film_ratings, fit_films, random_groups

NIGHTS, K = 30, 10
SETTINGS = {
    "none": {},
    "take_turns": {"take_turns": True},
    "rotation: 3": {"rotation": 3},
    "diversity: 0.5": {"diversity": 0.5},
}


def play(local, groups, liked, nights=NIGHTS, **options):
    """Each night a group watches the first film of its list, which it is then not offered again.

    A member's utility is their summed score over the lists, over that of their own best films on those nights.
    Recall is the share of the members' held-out likes that a night's list holds.
    """
    numbers, shown, watched = range(len(groups)), [[] for _ in groups], [[] for _ in groups]
    members = pd.DataFrame({"group": numbers, "user_id": groups}).explode("user_id", ignore_index=True)
    members = members.astype(int).assign(got=0.0, best=0.0)
    liked, hits, films = members.merge(liked)[["group", "item_id"]], [], set()

    def summed_scores(**columns):
        alone = {name: [each[group] for group in members.group] for name, each in columns.items()}
        alone |= {"request_id": members.index, "members": members.user_id}
        lists = local.recommend_batch(alone, K).to_pandas()
        return lists.groupby("request_id").score.sum().reindex(members.index, fill_value=0)

    for _ in range(nights):
        requests = {"request_id": numbers, "members": groups, "exclude": watched, "shown": shown}
        rows = local.recommend_batch(requests, K, **options).to_pandas().astype({"item_id": int})
        lists = rows.groupby("request_id").item_id.agg(list).tolist()
        members["got"] += summed_scores(candidates=lists)
        members["best"] += summed_scores(exclude=watched)
        hits.append(len(rows.rename(columns={"request_id": "group"}).merge(liked)) / len(liked))
        shown = [[latest, *earlier[:9]] for latest, earlier in zip(lists, shown, strict=True)]
        watched = [[latest[0], *earlier] for latest, earlier in zip(lists, watched, strict=True)]
        films |= {*rows.item_id}
    utilities = (members.got / members.best).groupby(members.group)
    return {
        "worst-served": utilities.min().mean(),
        "mean utility": utilities.mean().mean(),
        "recall": np.mean(hits),
        "films listed": len(films),
    }


def film_club(fit, seed=0):
    """A random fifth of the ratings is held out."""
    ratings = film_ratings()
    held = np.random.default_rng(seed).random(len(ratings)) < 0.2
    liked = ratings[held & (ratings.rating >= 4)][["user_id", "item_id"]]
    return fit(ratings[~held]), random_groups(ratings.user_id.unique()), liked


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        club = film_club(lambda ratings: fit_films(folder, ratings).local())
        print(pd.DataFrame({label: play(*club, **options) for label, options in SETTINGS.items()}).T.round(4))
