"""`swayrec recommend --members`: one group's list, as a person would read it."""

import csv
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from rich.table import Column, Table
from rich.text import Text

from swayrec import api
from swayrec.arrays.arrow import texts
from swayrec.errors import InputError, SettingsError
from swayrec.parsing.cells import look_up
from swayrec.parsing.in_memory import parse_ids
from swayrec.progress import Progress, examples, printable
from swayrec.serving.rows import shown_columns
from swayrec.settings import Settings


def members_of(text: str) -> list[str]:
    """An id that holds a comma goes in double quotes."""
    if members := [
        each.strip() for each in next(csv.reader([text], skipinitialspace=True), []) if each.strip()
    ]:
        return members
    raise SettingsError("--members: give the user ids, as  --members ann,bob")


def context_of(assignments: Sequence[str]) -> dict[str, str]:
    for assignment in (each for each in assignments if "=" not in each):
        raise SettingsError(f"--context {assignment}: write it as name=value.")
    return dict(each.split("=", 1) for each in assignments)


def one_list(
    settings: Settings,
    members: Sequence[str],
    time: str | None,
    context: Mapping[str, str],
    progress: Progress,
) -> Table:
    model = api.load(settings, progress=progress)
    with progress.step("Reading the model"):
        local = model.local(members)
    catalogue, known = local._recommender.catalogue, local._recommender.profiles.users
    strangers = [
        member for member, at in zip(members, look_up(parse_ids(members), known), strict=True) if at < 0
    ]
    if strangers:
        outcome = (
            "These are the popular items" if len(strangers) == len(members) else "The list is for the others"
        )
        progress.warn(f"The model has no rows of {examples(strangers)}. {outcome}.")
    if time is None and catalogue.availability is not None and not settings.recommend.time:
        time = datetime.now(UTC).isoformat()
    with progress.step("Ranking"):
        rows = local.recommend(members, context=context, explain=True, time=time)
    if not rows.num_rows:
        hint = " Name a time at which some are available, with --time." * (catalogue.availability is not None)
        raise InputError(f"No item can be listed for this group.{hint}")
    titles = catalogue.titles.take(catalogue.codes.find(rows["item_id"])).to_pylist()
    ids = texts(rows["item_id"]).to_pylist()
    columns = {"rank": rows["rank"].to_pylist(), "title": titles, "item_id": ids}
    if titles == ids:
        del columns["title"]
    columns |= {name: rows[name].to_pylist() for name in shown_columns(catalogue) if name != "title"}
    columns |= {
        "score": [f"{score:.3g}" for score in rows["score"].to_pylist()],
        "why": rows["explanation"].to_pylist(),
    }
    table = Table(*(Column(_printable(name)) for name in columns), box=None)
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*map(_printable, cells))
    return table


def _printable(cell: object) -> Text:
    """With no markup, and nothing that a terminal would obey."""
    text = ", ".join(map(str, cell)) if isinstance(cell, list) else "" if cell is None else str(cell)
    return Text(printable(text))
