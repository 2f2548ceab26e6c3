"""What each job needs from the settings, checked before Spark starts."""

from collections.abc import Collection

from swayrec.errors import InputError, SettingsError
from swayrec.settings import Settings

NO_REQUESTS = "inputs.requests is missing. Give it, or set recommend.day to ask for every group in `groups`."
FACTORS = ("user_factors", "item_factors")
_LOGS = ("choices", "group_choices", "log", "scores", *FACTORS)
_READS = {
    "fit": (*_LOGS, "groups", "items", "availability"),
    "recommend": ("requests", "groups", "items", "availability"),
    "evaluate": (*_LOGS, "groups", "items", "availability", "users", "test"),
}


def check_for(job: str, settings: Settings, frames: Collection[str] = ()) -> None:
    """Raises every problem together. `frames` names the inputs that DataFrames stand in for."""
    named = {name: getattr(settings.inputs, name) for name in _READS.get(job, ()) if name not in frames}
    named = {name: source for name, source in named.items() if source and (source.path or source.table)}
    given, problems = {*named, *frames}, []
    if job == "recommend" and settings.recommend.day and "requests" not in frames:
        named.pop("requests", None)
    if job != "evaluate" and not (settings.model.path or settings.model.schema_name):
        problems.append("model: say where the model is kept, as  model: {path: ...}  or  {schema: ...}")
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
    if problems:
        raise SettingsError("\n".join(problems))
    for name, source in named.items():
        try:
            source.require_present(name)
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))


def names_tables(settings: Settings) -> bool:
    sources = [source for _, source in settings.inputs if hasattr(source, "table")]
    schemas = (
        settings.model.schema_name or settings.evaluate.output.schema_name or settings.output.work.schema_name
    )
    return bool(schemas or any(place.table for place in (settings.output, *sources)))
