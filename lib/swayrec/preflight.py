"""Find every mistake that shows before a job starts, and report them together."""

import re
from collections.abc import Collection, Iterable

from swayrec.errors import InputError, SettingsError
from swayrec.parsing.files.headers import header_mistakes
from swayrec.parsing.files.listing import is_local
from swayrec.settings import Settings
from swayrec.settings.checks import missing_for, sources_read
from swayrec.settings.loading import Config, read_settings
from swayrec.settings.variants import variant_mistakes
from swayrec.spark.session import is_set_up_elsewhere, session_for


def checked_settings(
    job: str, config: Config, frames: Collection[str] = (), overrides: Iterable[str] = ()
) -> Settings:
    """`frames` names the inputs that DataFrames stand in for."""
    reading = read_settings(config, overrides)
    if (settings := reading.settings) is None:
        raise SettingsError("\n".join(reading.mistakes))
    missing = missing_for(job, settings, frames) + (variant_mistakes(settings) if job == "evaluate" else [])
    if "preferences.model" in reading.dropped:
        missing = [each for each in missing if not each.startswith("inputs")]
    in_settings = reading.mistakes + [
        each for each in missing if not reading.lacks_part_of(re.split("[: ]", each)[0])
    ]
    in_inputs = []
    for name, source in sources_read(job, settings, frames).items():
        if not source.path or not _is_on_this_disk(source.path, settings):
            continue
        try:
            source.require_present(name)
        except InputError as error:
            in_inputs.append(str(error))
            continue
        # `recommend` goes by the stored model's attributes.
        if job != "recommend" and not reading.lacks_part_of(f"inputs.{name}"):
            in_inputs += header_mistakes(name, source, settings)
    if in_settings or in_inputs:
        raise (SettingsError if in_settings else InputError)("\n".join(in_settings + in_inputs))
    return settings


def _is_on_this_disk(path: str, settings: Settings) -> bool:
    if not is_local(path) or not is_set_up_elsewhere():
        return is_local(path)
    from swayrec.spark.file_system import input_path

    return is_local(input_path(session_for(settings), path))
