"""What is compared, and at which list lengths."""

from collections.abc import Mapping
from dataclasses import dataclass

from swayrec.plugins import METHODS
from swayrec.settings import Settings

_PLAINEST = (
    "avg",
    "lm",
    "ms",
    "exp",
    "avg_without_misery",
    "dis",
    "borda",
    "fai",
    "infl",
    "sway",
    "ctx_infl",
)


@dataclass(frozen=True)
class Comparison:
    methods: dict[str, list[str]]  # by model, variant or baseline. The configured model and method come first
    ks: list[int]  # ascending
    deciding_k: int  # fixed by the settings, so that the verdict cannot pick the k that suits it
    named: tuple[str, ...] = ()  # the variants and baselines, each of which has one method

    @staticmethod
    def of(settings: Settings, named: Mapping[str, str] | None = None) -> "Comparison":
        """`named` has the method of each variant and baseline."""
        asked, served = settings.evaluate, settings.recommend
        listed = METHODS.built_in if asked.methods is None else asked.methods
        methods = list(dict.fromkeys([served.method, *listed, "popularity"]))
        # Popularity is the same under every model.
        by_model = {settings.preferences.model: methods}
        for model in asked.models:
            by_model.setdefault(model, [name for name in methods if name != "popularity"] or methods)
        ks = asked.k or [k for k in (1, 3) if k < served.k] + [served.k]
        by_model |= {name: [method] for name, method in (named or {}).items()}
        return Comparison(by_model, sorted(ks), served.k if served.k in ks else ks[0], (*(named or ()),))

    @property
    def recommenders(self) -> list[tuple[str, str]]:
        return [(model, method) for model, methods in self.methods.items() for method in methods]

    def name(self, model: str, method: str) -> str:
        if model in self.named:
            return model
        return method if len(self.models) == 1 or method == "popularity" else f"{model}/{method}"

    @property
    def models(self) -> list[str]:
        return [model for model in self.methods if model not in self.named]

    @property
    def simplest_first(self) -> list[str]:
        """What learns nothing of taste, then the configured model with the plainest method, then the rest."""

        def effort(recommender: tuple[str, str]) -> tuple[int, int, int]:
            model, method = recommender
            place = _PLAINEST.index(method) if method in _PLAINEST else len(_PLAINEST)
            return (
                0 if method == "popularity" else 1 if model == "favourites" else 2,
                [*self.methods].index(model),
                place,
            )

        return [self.name(*each) for each in sorted(self.recommenders, key=effort)]
