"""Find preference models and methods by name. swayrec's own are found as a team's plug-ins are."""

import pkgutil
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

from swayrec.errors import SettingsError, suggest

# The plug-ins that are single files. They are not installed on the executors, so they travel with each job.
LOOSE_MODULES: set[str] = set()


PLUGIN_HINT = "For a plug-in, install its package, or name it as module:Class."


class Loaded(str):
    """A name that carries its class, so that an executor needs no entry point to find it."""

    target: Any


@dataclass(frozen=True)
class Registry:
    """The classes of one kind. `base` and the values of `built_in` are written as module:Class."""

    kind: str
    base: str
    built_in: Mapping[str, str]

    def targets(self) -> dict[str, str]:
        """Each short name's module:Class. No package can take over a name of ours. Imports nothing."""
        installed = {point.name: point.value for point in entry_points(group=f"swayrec.{self.kind}s")}
        return {**self.built_in, **installed, **self.built_in}

    def knows(self, name: str) -> bool:
        return name in self.built_in or ":" in name or name in self.targets()

    def load(self, name: str) -> Any:
        """Import the class. `name` must come from the user, never from a stored model."""
        if isinstance(name, Loaded):
            return name.target
        if not self.knows(name):
            raise SettingsError(
                f"there is no {self.kind} {name!r}. {suggest(name, self.targets())} {PLUGIN_HINT}"
            )
        target = name if ":" in name else self.built_in.get(name) or self.targets()[name]
        try:
            found = pkgutil.resolve_name(target)
        except (ImportError, AttributeError, ValueError) as error:
            hint = " Install its package, or put its folder on PYTHONPATH." * isinstance(error, ImportError)
            raise SettingsError(f"cannot import {target}: {error}.{hint}") from error
        if not (isinstance(found, type) and issubclass(found, pkgutil.resolve_name(self.base))):
            raise SettingsError(f"{target} is not a subclass of swayrec.{self.base.partition(':')[2]}.")
        if missing := getattr(found, "__abstractmethods__", ()):
            raise SettingsError(f"{target} must define {', '.join(missing)}.")
        if not sys.modules[found.__module__].__package__:
            LOOSE_MODULES.add(found.__module__)
        return found

    def loaded(self, name: str) -> Loaded:
        named = Loaded(name)
        named.target = self.load(name)
        return named

    def validate(self, name: str) -> Loaded:
        """As `loaded`, with the error that Pydantic puts under the setting's name."""
        try:
            return self.loaded(name)
        except SettingsError as error:
            raise ValueError(str(error)) from None


MODELS = Registry(
    "model",
    "swayrec.learning.preference_model:PreferenceModel",
    {
        "blend": "swayrec.models.blend.model:Blend",
        "camf": "swayrec.models.camf.model:Camf",
        "tensor": "swayrec.models.tensor:Tensor",
        "tags": "swayrec.models.tags:Tags",
        "naive_bayes": "swayrec.models.naive_bayes:NaiveBayes",
        "given": "swayrec.models.given:Given",
    },
)
METHODS = Registry(
    "method",
    "swayrec.ranking.methods.method:Method",
    {
        "ctx_infl": "swayrec.ranking.methods.monotone:ContextualInfluence",
        "ctx_infl_mix": "swayrec.ranking.methods.monotone:MixedInfluence",
        "infl": "swayrec.ranking.methods.monotone:UniversalInfluence",
        "sway": "swayrec.ranking.methods.monotone:Sway",
        "avg": "swayrec.ranking.methods.monotone:Average",
        "exp": "swayrec.ranking.methods.monotone:Expertise",
        "lm": "swayrec.ranking.methods.monotone:LeastMisery",
        "ms": "swayrec.ranking.methods.monotone:MaximumSatisfaction",
        "dis": "swayrec.ranking.methods.dis:Disagreement",
        "avg_without_misery": "swayrec.ranking.methods.avg_without_misery:AverageWithoutMisery",
        "borda": "swayrec.ranking.methods.borda:Borda",
        "fai": "swayrec.ranking.methods.fai:Fairness",
        "gfar": "swayrec.ranking.methods.gfar:Gfar",
        "ep_fuzz_da": "swayrec.ranking.methods.ep_fuzz_da:EpFuzzDa",
        "popularity": "swayrec.ranking.methods.monotone:Popularity",
    },
)


def refuse_plugins(options: Mapping[str, Any], trusted: Collection[str], fields: Collection[str]) -> None:
    """For `recommend` options from a stranger, who may not choose code to import.

    Its own `fields` are not looked up, since reading the entry points takes longer than a request.
    """
    names = [
        str(options.get("method") or "avg"),
        *(name for name in options if name not in fields and METHODS.knows(name)),
    ]
    for name in (name for name in names if name not in METHODS.built_in and name not in trusted):
        raise SettingsError(
            f"there is no method {name!r} here. {suggest(name, [*METHODS.built_in, *trusted])}"
        )
