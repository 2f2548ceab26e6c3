"""What is compared, and at which list lengths."""

from dataclasses import dataclass

from swayrec.plugins import METHODS
from swayrec.settings import Settings


@dataclass(frozen=True)
class Comparison:
    methods: dict[str, list[str]]  # the configured model and method come first
    ks: list[int]  # ascending
    deciding_k: int  # fixed by the settings, so that the verdict cannot pick the k that suits it

    @staticmethod
    def of(settings: Settings) -> "Comparison":
        asked, served = settings.evaluate, settings.recommend
        named = METHODS.built_in if asked.methods is None else asked.methods
        methods = list(dict.fromkeys([served.method, *named, "popularity"]))
        # Popularity is the same under every model.
        by_model = {settings.preferences.model: methods}
        for model in asked.models:
            by_model.setdefault(model, [name for name in methods if name != "popularity"] or methods)
        ks = asked.k or [k for k in (1, 3) if k < served.k] + [served.k]
        return Comparison(by_model, sorted(ks), served.k if served.k in ks else ks[0])

    @property
    def recommenders(self) -> list[tuple[str, str]]:
        return [(model, method) for model, methods in self.methods.items() for method in methods]

    def name(self, model: str, method: str) -> str:
        return method if len(self.methods) == 1 or method == "popularity" else f"{model}/{method}"
