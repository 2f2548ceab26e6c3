"""The sentences that swayrec ships: general ones, and one for each condition that ReRex lists."""

from importlib.resources import files

import yaml

from swayrec.parsing.column_names import letters_of

_SHIPPED = yaml.safe_load(files(__package__).joinpath("sentences.yaml").read_bytes())
GENERAL, LIKED_SOURCE = _SHIPPED["general"], _SHIPPED["liked"]
_CONDITIONS = {
    (letters_of(name), letters_of(value)): sentence
    for names, sentences in _SHIPPED["conditions"].items()
    for name in names.split(",")
    for value, sentence in sentences.items()
}

# Each kind of reason, and the user's template that stands in for it, so that a few make a whole translation.
STAND_INS = dict.fromkeys(["item", "repeat", "member"], "member") | {"taste": "taste"}
STAND_INS |= dict.fromkeys(
    ["rated", "rated_value", "new", "popularity", "rare", "filler", "disliked"], "popularity"
)
KINDS = list(STAND_INS)


def shipped(dimension: str, value: str) -> str | None:
    return _CONDITIONS.get((letters_of(dimension), letters_of(value)))
