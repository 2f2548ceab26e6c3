"""What swayrec raises. A message says where, what, and how to mend it."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class SwayrecError(Exception):
    """The root of swayrec's errors. The command line prints one without a traceback."""

    exit_status = 1


class SettingsError(SwayrecError):
    """A setting is wrong or missing."""

    exit_status = 2


class InputError(SwayrecError):
    """An input is missing, malformed, past a limit, or does not meet the others."""

    exit_status = 2


class StoreError(SwayrecError):
    """A model or output location cannot be used as it stands."""

    exit_status = 2


class SetupError(SwayrecError):
    """Java, Spark or Delta is not installed or cannot start."""


def nearest(wrong: object, known: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(str(wrong).lower(), list(known), n=1)), None)


def suggest(wrong: object, known: Iterable[str]) -> str:
    meant = nearest(wrong, known := list(known))
    return f"Did you mean {meant!r}?" if meant else f"Choose from: {', '.join(known)}."


@contextlib.contextmanager
def located(label: str, kind: type[SwayrecError] = InputError) -> Iterator[None]:
    """Say which input or setting an error is about, unless an InputError says so itself."""
    try:
        yield
    except kind as error:
        if kind is not InputError or not str(error).startswith("inputs."):
            error.args = (f"{label}: {error}",)
        raise
