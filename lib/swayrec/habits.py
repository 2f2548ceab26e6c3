"""Whether people go back to what they have chosen, which decides `exclude_chosen: auto`."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

# Under these shares of returns, a list gains more from the places that exclusion frees than it loses. What one
# group has chosen fills few places.
RARE_FOR_MEMBERS, RARE_FOR_GROUPS = 0.1, 0.02
FEWEST_CHOICES = 30
_SAME_SITTING = 2 * 86_400e6  # a film resumed the next evening is not watched again
_MOST_FOR_ONE_USER = 200


class Returns(NamedTuple):
    returns: float = 0
    choices: float = 0  # that could have been returns

    @property
    def share(self) -> float:
        return min(1.0, self.returns / self.choices) if self.choices else 0.0


class Exclusion(NamedTuple):
    for_groups: bool | Literal["group"]
    for_one: bool


class Habits(BaseModel):
    alone: Returns = Returns()  # solo choices, to what the user had met
    members: Returns = Returns()  # group choices, to what any member had met
    groups: Returns = Returns()  # group choices, to what the same members had chosen together
    are_ratings: bool = False
    rows: int = 0  # that the logs had

    @property
    def exclusion(self) -> Exclusion:
        for_one = self._is_rare(self.alone, RARE_FOR_MEMBERS)
        if self.members.choices < FEWEST_CHOICES and (self.alone.choices or not self.members.choices):
            return Exclusion(for_one, for_one)
        for_all = self._is_rare(self.members, RARE_FOR_MEMBERS)
        for_one = for_one if self.alone.choices >= FEWEST_CHOICES else for_all
        by_group = self.groups.choices >= FEWEST_CHOICES and self.groups.share < RARE_FOR_GROUPS
        return Exclusion(for_all or ("group" if by_group else False), for_one)

    def _is_rare(self, counted: Returns, share: float) -> bool:
        """An item is rated once as a rule, so ratings need no evidence."""
        return counted.share < share and (self.are_ratings or counted.choices >= FEWEST_CHOICES)

    def __str__(self) -> str:
        for_groups, for_one = self.exclusion
        what = {
            True: "what any member has chosen before",
            "group": "what the same members have chosen together",
            False: "nothing",
        }[for_groups]
        if for_one != bool(for_groups):
            what += f", and for a lone member {'what they have chosen' if for_one else 'nothing'}"
        evidence = [
            text.format(f"{counted.share:.0%}")
            for counted, text in (
                (self.members, "at most {} of group choices return to an item that a member had met"),
                (self.groups, "{} to one of the group's own"),
                (self.alone, "{} of solo choices return to an earlier one"),
            )
            if counted.choices >= FEWEST_CHOICES
        ]
        why = "; ".join(evidence) or ("these are ratings" if for_one else "there are too few rows to tell")
        return f"Lists leave out {what} (exclude_chosen: auto): {why}."


def exclusion_of(setting: bool | str, habits: Habits | None) -> Exclusion:
    """A model of store format 1 has no `habits`."""
    if setting == "auto":
        return (habits or Habits()).exclusion
    return Exclusion("group" if setting == "group" else bool(setting), bool(setting))


def count_returns(records: pd.DataFrame) -> dict[str, Returns]:
    """`Habits`' three counts, from a record for each log row and member.

    The columns are user, item, group (0 for a solo row), size, time (NaN for none), counts (false for a row that
    is too light), and repeats: how often the item was chosen again, where a weight says so.
    """
    records = records.sort_values(["user", "item", "time", "size", "group"], ignore_index=True)
    is_solo, span = records["group"] == 0, records["time"].max() - records["time"].min()
    pair, own = ["user", "item"], ["user", "item", "group"]
    is_groups_first = ~records.duplicated(own)
    if span > 3 * _SAME_SITTING and records["time"].count() >= 0.9 * len(records):
        again, groups_again = (
            records["time"] - records.groupby(keys)["time"].transform("min") > _SAME_SITTING
            for keys in (pair, own)
        )
    else:
        records = records.assign(solo=is_solo)
        solo_rows = records.groupby(pair)["solo"].transform("sum")
        place = records.groupby([*pair, "solo"]).cumcount()
        # Some logs write each group choice into its members' own rows too.
        are_copies = (solo_rows[~is_solo] > 0).mean() > 0.9
        met_alone = (
            solo_rows > records.groupby(pair)["user"].transform("size") / 2 if are_copies else solo_rows > 0
        )
        again, groups_again = (place > 0) | (met_alone & ~is_solo), ~is_groups_first
    # A row that continues a sitting is neither a return nor a new choice. A member's copy of a choice is a new one.
    is_choice, seat = records["counts"] & (is_groups_first | again), 1 / records["size"]
    in_group, has_past = is_choice & ~is_solo, records.groupby("user")["item"].transform("size") > 1

    def total(returns: pd.Series, choices: pd.Series, firsts: pd.Series) -> Returns:
        """No user counts for more than so many choices. `firsts` are the choices of each that had no past."""
        by_user = (
            pd.DataFrame({"returns": returns, "choices": choices - firsts}).groupby(records["user"]).sum()
        )
        by_user = by_user[by_user["choices"] > 0]
        return Returns(
            *by_user.mul(np.minimum(1, _MOST_FOR_ONE_USER / by_user["choices"]), axis=0).sum().round(3)
        )

    def first_of(rows: pd.Series, keys: list[str]) -> pd.Series:
        return rows & ~records[keys].assign(rows=rows).duplicated()

    alone, repeats = is_choice & is_solo, records["repeats"]
    share, every = in_group * seat, in_group * seat * (1 + repeats)
    return {
        "alone": total(alone * (again + repeats), alone * (1 + repeats), first_of(alone, ["user"]) * 1.0),
        # Members are sampled one by one, so a return that is not the whole group's counts in full for each.
        "members": total(
            in_group * again * seat.where(groups_again, 1) + share * repeats, every, share * ~has_past
        ),
        "groups": total(
            share * (groups_again + repeats), every, first_of(in_group, ["user", "group"]) * seat
        ),
    }
