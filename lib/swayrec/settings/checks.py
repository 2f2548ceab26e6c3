"""What each job needs from the settings, checked before Spark starts."""

from collections.abc import Collection

from swayrec.errors import SettingsError
from swayrec.settings import Settings
from swayrec.settings.inputs import Source

NO_REQUESTS = "inputs.requests is missing. Give it, or set recommend.day to ask for every group in `groups`."
FACTORS = ("user_factors", "item_factors")
_LOGS = ("choices", "group_choices", "log", "scores", *FACTORS)
_READS = {
    "fit": (*_LOGS, "groups", "items", "availability"),
    "recommend": ("requests", "groups", "items", "availability"),
    "evaluate": (*_LOGS, "groups", "items", "availability", "users", "test"),
}


def sources_read(job: str, settings: Settings, frames: Collection[str]) -> dict[str, Source]:
    """The files and tables that a job reads. `frames` names the inputs that DataFrames stand in for."""
    named = {name: getattr(settings.inputs, name) for name in _READS.get(job, ()) if name not in frames}
    if settings.recommend.day:
        named.pop("requests", None)
    return {name: source for name, source in named.items() if source and (source.path or source.table)}


def check_for(job: str, settings: Settings, frames: Collection[str] = ()) -> None:
    if problems := missing_for(job, settings, frames):
        raise SettingsError("\n".join(problems))


def missing_for(job: str, settings: Settings, frames: Collection[str]) -> list[str]:
    """Each sentence starts with the key that it is about."""
    given, problems = {*sources_read(job, settings, frames), *frames}, []
    if job != "evaluate" and not (settings.model.path or settings.model.schema_name):
        problems.append("model: say where the model is kept, as  model: {path: ...}  or  {schema: ...}")
    if job == "evaluate" and not any(
        each.path or each.schema_name for each in (settings.model, settings.evaluate.output)
    ):
        problems.append("evaluate.output: say where results go, as  {path: ...}  or  {schema: ...}")
    if job in ("fit", "evaluate"):
        model, taste = settings.preferences.model, settings.preferences.model_class.learns_from
        if settings.takes_scores and given & {*FACTORS}:
            problems += [f"inputs.{name} is missing: factors need both." for name in {*FACTORS} - given]
            problems += ["inputs: give `scores` or factors, not both."] * ("scores" in given)
        elif not given & {*taste}:
            problems.append(f"inputs.{taste[0]} is missing: `{model}` preferences are learned from it.")
        if settings.inputs.ratings and not given & {"choices", "log"}:
            problems.append("inputs.choices is missing: inputs.ratings adds to it.")
        if settings.attributes and "items" not in given:
            problems.append("inputs.items is missing: preferences.attributes names its columns.")
    if job == "recommend":
        if "requests" not in given and not settings.recommend.day:
            problems.append(NO_REQUESTS)
        if not (settings.output.path or settings.output.table):
            problems.append("output: say where recommendations go, as  output: {path: ...}  or  {table: ...}")
    return problems


def names_tables(settings: Settings) -> bool:
    sources = [source for _, source in settings.inputs if hasattr(source, "table")]
    schemas = (
        settings.model.schema_name or settings.evaluate.output.schema_name or settings.output.work.schema_name
    )
    return bool(schemas or any(place.table for place in (settings.output, *sources)))
