"""Guess which input each file is."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from swayrec.errors import InputError
from swayrec.init.columns import find_attributes, find_columns, find_dimensions, names_a_topic
from swayrec.init.samples import Sample
from swayrec.parsing.input_columns import OUR_COLUMNS

LOGS = ("choices", "log", "group_choices")
_EACH_ONES_OWN = (
    "\nIf each file is one person's, put it in a folder like history/user_id=ann/, and name `history`."
)


@dataclass
class Guess:
    sample: Sample
    columns: dict[str, str]  # theirs, by ours
    features: list[str] = field(default_factory=list)  # its attributes or dimensions

    @property
    def role(self) -> str | None:
        has = self.columns.keys()
        if self.sample.format == "xmltv":
            return "items"
        if "request_id" in has or ("members" in has and not has & {"item_id", "group_id"}):
            return "requests" if "request_id" in has else None
        if "item_id" not in has:
            return "groups" if "group_id" in has and has & {"user_id", "members"} else None
        if "user_id" in has and "members" not in has:
            return "log" if "choice_id" in has else "choices"
        if has & {"members", "group_id"}:
            return "group_choices"
        return "availability" if has >= {"start", "end"} else "items"

    def merit(self) -> tuple[bool, bool, int]:
        is_tagging = any(names_a_topic(name) for name in self.sample.rows)
        if self.role == "items":
            return "title" in self.columns, is_tagging, self.sample.size
        return "weight" in self.columns, not is_tagging, self.sample.size


def assign(samples: Sequence[Sample]) -> tuple[dict[str, Guess], list[str]]:
    """The guess for each input, and a sentence on each file that is left out."""
    guesses = [Guess(each, {} if each.format == "xmltv" else find_columns(each)) for each in samples]
    inputs: dict[str, Guess] = {}
    for guess in sorted(guesses, key=Guess.merit, reverse=True):
        if guess.role and guess.role != "items":
            inputs.setdefault(guess.role, guess)
    for name in ("choices", "group_choices") if "log" in inputs else ():
        inputs.pop(name, None)
    if (
        "group_choices" in inputs
        and "groups" not in inputs
        and "members" not in inputs["group_choices"].columns
    ):
        del inputs["group_choices"]
    if not (log := inputs.get("choices") or inputs.get("log")):
        seen = "".join(f"\n{each.path.name} has: {', '.join(each.rows.columns[:30])}" for each in samples)
        raise InputError(
            f"No file has a column of users and one of items, such as user_id and item_id.{seen}{_EACH_ONES_OWN}"
        )
    if catalogue := _catalogue(guesses, log, inputs):
        inputs["items"] = catalogue
        if catalogue.sample.format == "xmltv":
            inputs.setdefault("availability", Guess(catalogue.sample, {}))
    logs = [inputs[name] for name in LOGS if name in inputs]
    dimensions = [
        each
        for each in find_dimensions(log.sample, log.columns)
        if all(each in one.sample.rows for one in logs)
    ]
    for name, guess in inputs.items():
        guess.features = dimensions if name in LOGS else guess.features
        ours = [*OUR_COLUMNS[name], *["title"] * (name == "items")]
        guess.columns = {each: theirs for each, theirs in guess.columns.items() if each in ours}
    used = [guess.sample for guess in inputs.values()]
    left = (guess for guess in guesses if not any(guess.sample is each for each in used))
    return inputs, [f"{guess.sample.path.name}: {_why_not(guess, inputs)}" for guess in left]


def _catalogue(guesses: Sequence[Guess], log: Guess, inputs: dict[str, Guess]) -> Guess | None:
    """A file of the log's items; or else a log of their tags; or else the log, if it has their titles."""
    meeting = [each for each in guesses if each.sample.format == "xmltv" or _meets(each, log)]
    if listed := [each for each in meeting if each.role == "items"] or [
        each for each in meeting if each is inputs.get("availability")
    ]:
        best = max(listed, key=Guess.merit)
        is_guide = best.sample.format == "xmltv"
        attributes = ["channel", "genre"] if is_guide else find_attributes(best.sample, best.columns.values())
        return Guess(best.sample, dict(best.columns), attributes)
    # An item that the catalogue lacks could never be recommended.
    others = [
        each
        for each in meeting
        if each is not log and each.role == "choices" and len(_ids(log) - _ids(each)) < len(_ids(log)) / 20
    ]
    for guess in [*others, *[log] * ("group_choices" not in inputs)]:
        topics = [
            name for name in guess.sample.rows if names_a_topic(name) and name not in guess.columns.values()
        ]
        if topics or (guess is log and log.columns.get("title") not in (None, log.columns["item_id"])):
            return Guess(guess.sample, dict(guess.columns), topics)
    return None


def _ids(guess: Guess) -> set[str]:
    return {*guess.sample.filled(guess.columns["item_id"])}


def _meets(guess: Guess, log: Guess) -> bool:
    if "item_id" not in guess.columns:
        return False
    ours, theirs = _ids(log), _ids(guess)
    return (
        guess.columns["item_id"] == log.columns["item_id"]
        or len(ours & theirs) > min(len(ours), len(theirs)) / 5
    )


def _why_not(guess: Guess, inputs: dict[str, Guess]) -> str:
    if (role := guess.role) in inputs:
        hint = " To use both, put them in one folder and name that." * (guess.columns == inputs[role].columns)
        return f"{inputs[role].sample.path.name} suits inputs.{role} better.{hint}"
    if role == "group_choices" and "log" not in inputs:
        return "no file lists the members of its groups."
    return "it has no ids that the log uses."
