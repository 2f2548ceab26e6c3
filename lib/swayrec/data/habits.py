"""Whether people go back to what they have chosen, which decides `exclude_chosen: auto`."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

# Under these shares of returns, a list gains more from the places that exclusion frees than it loses. What one
# group has chosen fills few places.
RARE_FOR_MEMBERS, RARE_FOR_GROUPS = 0.1, 0.02
FEWEST_CHOICES = 30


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
