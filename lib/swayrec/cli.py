"""The `swayrec` command. Progress goes to stderr, and a short summary to stdout."""

import json
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from swayrec import api
from swayrec.errors import SettingsError, SetupError, SwayrecError
from swayrec.preflight import checked_settings
from swayrec.progress import Progress
from swayrec.serving.warm_up import compile_kernels
from swayrec.settings import Settings

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML settings file.")]
Sets = Annotated[
    list[str] | None, typer.Option("--set", metavar="DOTTED.KEY=VALUE", help="Override a setting.")
]
Force = Annotated[bool, typer.Option("--force", help="Publish even if the inputs shrank or do not meet.")]


DryRun = Annotated[bool, typer.Option("--dry-run", help="Print projected sizes and write nothing.")]
BatchName = Annotated[str, typer.Option(metavar="NAME", help="The batch of the output to replace.")]
AsJson = Annotated[bool, typer.Option("--json", help="Everything, as JSON, for schedulers.")]
ExportFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The export's folder.")]
UserIds = Annotated[list[str], typer.Argument(metavar="USER_ID...")]


def _settings(job: str, config: Path, sets: list[str] | None, force: bool = False) -> Settings:
    unguarded = ["guards.min_share_of_previous=0", "guards.stop_on_mismatch=false"] if force else []
    return checked_settings(job, config, overrides=[*(sets or []), *unguarded])


def _progress() -> Progress:
    return Progress(Console(stderr=True))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"swayrec {installed_version('swayrec')}")
        raise typer.Exit


ShowVersion = Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")]
Staging = Annotated[
    str, typer.Option(metavar="DIR", help="On Spark Connect, a folder that workers can read.")
]


@app.callback()
def swayrec(version: ShowVersion = False, staging: Staging = "") -> None:
    """Context-aware group recommendations on Spark and Delta."""
    if staging:
        os.environ["SWAYREC_STAGING"] = staging


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("swayrec-demo"),
    users: Annotated[int, typer.Option(min=20, help="People in the panel; the paper's has 7921.")] = 300,
    days: Annotated[int, typer.Option(min=7, help="Days of viewing; the paper's has 89.")] = 42,
    channels: Annotated[int, typer.Option(min=2, help="Channels; the paper's has 119.")] = 24,
) -> None:
    """Simulate a TV panel, fit, recommend and print some lists. Leaves DIR/config.yaml."""
    from swayrec.demo import run_demo
    from swayrec.simulate.tv import Panel

    run_demo(folder, Panel(users, days, channels), _progress(), Console())


@app.command()
def init(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Logs, a catalogue, groups or requests.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="CONFIG", help="The file to write.")
    ] = Path("config.yaml"),
    encoding: Annotated[
        str | None, typer.Option(help="Of text files that are not UTF-8, such as latin-1.")
    ] = None,
) -> None:
    """Look at your files, and write settings that fit them."""
    from swayrec.init.config import write_config

    print(write_config(files, output, encoding))


@app.command()
def fit(config: ConfigFile, sets: Sets = None, force: Force = False, dry_run: DryRun = False) -> None:
    """Learn preferences, influences and relevance lists, and publish a new model version."""
    print((api.dry_run if dry_run else api.fit)(_settings("fit", config, sets, force), progress=_progress()))


@app.command()
def recommend(
    config: ConfigFile,
    sets: Sets = None,
    force: Force = False,
    batch: BatchName = "default",
    members: Annotated[
        str | None, typer.Option(metavar="ID,ID...", help="Print this group's list, and write nothing.")
    ] = None,
    time: Annotated[str | None, typer.Option(help="With --members: when the group is choosing.")] = None,
    context: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="With --members: a dimension's value.")
    ] = None,
) -> None:
    """Write recommendations for the requests, or print one group's."""
    if members is None:
        if time or context:
            raise SettingsError("--time and --context go with --members. Requests have columns for them.")
        print(api.recommend(_settings("recommend", config, sets, force), batch, progress=_progress()))
        return
    from swayrec.one_list import context_of, members_of, one_list

    asked = members_of(members), time, context_of(context or ())
    Console().print(one_list(_settings("load", config, sets), *asked, _progress()))


@app.command()
def evaluate(config: ConfigFile, sets: Sets = None, force: Force = False) -> None:
    """Compare methods on held-out choices, and write tables and a report."""
    print(api.evaluate(_settings("evaluate", config, sets, force), progress=_progress()))


@app.command()
def update(config: ConfigFile, sets: Sets = None, force: Force = False) -> None:
    """Fold new log rows and items into a new model version."""
    print(api.update(_settings("fit", config, sets, force), progress=_progress()))


@app.command()
def forget(config: ConfigFile, user_ids: UserIds, sets: Sets = None) -> None:
    """Delete users from every kept version, and keep them out of later fits."""
    print(api.forget(_settings("forget", config, sets), user_ids, progress=_progress()))


@app.command()
def status(config: ConfigFile, sets: Sets = None, as_json: AsJson = False) -> None:
    """List the kept model versions."""
    found = api.status(_settings("status", config, sets), progress=_progress())
    if as_json:
        print(found.model_dump_json(indent=2))
    elif not found.versions:
        print(f"No model has been published at {found.location}.")
    else:
        print(f"{found.location}: version {found.published} is published.")
        Console(width=120).print(found.table())
        sources = next(kept.sources for kept in found.versions if kept.version == found.published)
        for name, source in sources.items():
            if isinstance(source, dict):
                print(f" inputs.{name}: {source.get('path') or source.get('table') or 'a DataFrame'}")


@app.command()
def rollback(
    config: ConfigFile, version: Annotated[int, typer.Argument(metavar="VERSION")], sets: Sets = None
) -> None:
    """Publish a kept version again."""
    print(api.rollback(_settings("rollback", config, sets), version, progress=_progress()))


@app.command()
def export(
    config: ConfigFile,
    folder: ExportFolder,
    sets: Sets = None,
    columns: Annotated[
        list[str] | None, typer.Option("--column", metavar="NAME", help="A column of items to show.")
    ] = None,
) -> None:
    """Write the published model as a folder that serves with no Spark."""
    print(api.load(_settings("load", config, sets), progress=_progress()).export(folder, columns or ()))


@app.command()
def serve(
    folder: ExportFolder,
    host: Annotated[str, typer.Option(help="Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    token: Annotated[str, typer.Option(envvar="SWAYREC_TOKEN", help="What clients must send.")] = "",
    ratings: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, DIR_ratings.")] = None,
    plugins: Annotated[
        list[str] | None, typer.Option("--plugin", metavar="NAME", help="A plug-in to trust.")
    ] = None,
) -> None:
    """Answer over HTTP from an export, and from each that replaces it. It has a page for phones."""
    try:
        from swayrec.web.app import serve
    except ModuleNotFoundError as error:
        raise SetupError(f"{error.name} is not installed. Install the extra, as  swayrec[serve]") from None
    serve(folder, host, port, token or None, ratings, plugins or ())


@app.command("compile")
def compile_ahead() -> None:
    """Compile the kernels that serving needs, as when you build an image."""
    with _progress().step("Compiling"):
        compile_kernels()


@app.command()
def schema() -> None:
    """Print the settings' JSON Schema, for editors. It covers the plug-ins that are installed."""
    print(json.dumps(Settings.model_json_schema(), indent=2))


def task(arguments: Sequence[str] | None = None) -> None:
    """The entry point for Databricks tasks, which must return on success and raise on failure."""
    if exit_status := app(arguments, prog_name="swayrec", standalone_mode=False):  # after an interrupt
        raise SwayrecError(f"swayrec stopped with exit status {exit_status}.")


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit status: 0 done, 2 wrong settings or input, 1 anything else."""
    for noisy in ("DataFrameQueryContextLogger", "SQLQueryContextLogger", "py4j"):
        logging.getLogger(noisy).disabled = True
    try:
        app(arguments, prog_name="swayrec")
    except Exception as error:
        if os.environ.get("SWAYREC_DEBUG"):
            raise
        unexpected = (
            f"{type(error).__name__}: {_gist(error)}\nSet SWAYREC_DEBUG=1 for Spark's log and the traceback."
        )
        message = str(error) if isinstance(error, SwayrecError) else unexpected
        Console(stderr=True).print(Text(message, "red"), soft_wrap=True)
        sys.exit(getattr(error, "exit_status", 1))


def _gist(error: Exception) -> str:
    """The message without the stack frames that Spark puts in it."""
    return "\n".join([line for line in str(error).splitlines() if line and not line[0].isspace()][:6])[:2000]


def run_job(name: str) -> None:
    """Run a command with the script's arguments, as spark-submit or a Databricks task expects."""
    (task if "DATABRICKS_RUNTIME_VERSION" in os.environ else main)([name, *sys.argv[1:]])
