"""Count how often people go back to an item that they have chosen."""

import numpy as np
import pandas as pd

from swayrec.data.habits import Returns

_SAME_SITTING = 2 * 86_400e6  # a film resumed the next evening is not watched again
_MOST_FOR_ONE_USER = 200
_OF_USER, _OF_GROUP = ["user", "item"], ["user", "item", "group"]


def count_returns(records: pd.DataFrame) -> dict[str, Returns]:
    """`Habits`' three counts, from a record for each log row and member.

    The columns are user, item, group (0 for a solo row), size, time (NaN for none), counts (false for a row that
    is too light), and repeats: how often the item was chosen again, where a weight says so.
    """
    records = records.sort_values(["user", "item", "time", "size", "group"], ignore_index=True)
    is_solo, is_groups_first = records["group"] == 0, ~records.duplicated(_OF_GROUP)
    span, timed = records["time"].max() - records["time"].min(), records["time"].count()
    if span > 3 * _SAME_SITTING and timed >= 0.9 * len(records):
        again, groups_again = _is_later(records, _OF_USER), _is_later(records, _OF_GROUP)
    else:
        again, groups_again = _is_repeat(records.assign(solo=is_solo)), ~is_groups_first
    # A row that continues a sitting is neither a return nor a new choice. A member's copy of a choice is a new one.
    is_choice, part = records["counts"] & (is_groups_first | again), 1 / records["size"]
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
    share, every = in_group * part, in_group * part * (1 + repeats)
    return {
        "alone": total(alone * (again + repeats), alone * (1 + repeats), first_of(alone, ["user"]) * 1.0),
        # Members are sampled one by one, so a return that is not the whole group's counts in full for each.
        "members": total(
            in_group * again * part.where(groups_again, 1) + share * repeats, every, share * ~has_past
        ),
        "groups": total(
            share * (groups_again + repeats), every, first_of(in_group, ["user", "group"]) * part
        ),
    }


def _is_later(records: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Whether each record comes after the first sitting with its `keys`."""
    return records["time"] - records.groupby(keys)["time"].transform("min") > _SAME_SITTING


def _is_repeat(records: pd.DataFrame) -> pd.Series:
    """Without times: whether the user has another record of the item that is taken to come first."""
    by_item, in_group = records.groupby(_OF_USER)["solo"], ~records["solo"]
    solo_rows = by_item.transform("sum")
    # Some logs write each group choice into its members' own rows too.
    are_copies = (solo_rows[in_group] > 0).mean() > 0.9
    met_alone = solo_rows > (by_item.transform("size") / 2 if are_copies else 0)
    return (records.groupby([*_OF_USER, "solo"]).cumcount() > 0) | (met_alone & in_group)
