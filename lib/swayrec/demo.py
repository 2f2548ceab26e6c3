"""`swayrec demo`: a simulated TV panel, from logs to lists."""

import shlex
import shutil
import sys
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import yaml
from rich.console import Console
from rich.table import Table

from swayrec import api
from swayrec.errors import StoreError
from swayrec.progress import Progress
from swayrec.settings.loading import load_settings
from swayrec.simulate.tv import SLOTS, TIMEZONE, Panel
from swayrec.spark.session import require_spark, spark_session

_HEADER = "# Written by `swayrec demo`. The data beside it is simulated.\n"
_SHOWN = 3


def write_panel(folder: Path, panel: Panel) -> Path:
    """Write the panel's tables and settings for them, and return the settings' path."""
    config = folder / "config.yaml"
    is_ours = config.is_file() and config.read_text().startswith(_HEADER)
    if folder.exists() and not is_ours and (folder.is_file() or any(folder.iterdir())):
        raise StoreError(f"{folder} holds something that the demo did not write. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    choices, group_choices = panel.logs()
    groups = panel.groups().filter(pc.list_value_length(pc.field("members")) > 1)
    last_day = (pc.max(choices["time"]).as_py().astimezone(ZoneInfo(TIMEZONE)) - timedelta(hours=6)).date()
    tonight = pa.repeat(f"{last_day + timedelta(days=1)}T21:00", groups.num_rows)
    tables = {
        "choices": choices,
        "group_choices": group_choices,
        "groups": groups,
        "items": panel.items(),
        "availability": panel.availability(),
        "users": panel.users_table().drop_columns("household"),
        "requests": pa.table(
            {"request_id": groups["group_id"], "members": groups["members"], "time": tonight}
        ),
    }
    settings = {
        "inputs": {name: {"path": f"{name}.parquet"} for name in tables}
        | {"ratings": {"path": "export_ratings"}},
        "context": {
            "timezone": TIMEZONE,
            "dimensions": {"day": {"from_time": "weekend"}, "time_slot": {"slots": dict(SLOTS)}},
        },
        "min_weight": 180,
        "preferences": {"attributes": ["channel", "genre"]},
        "model": {"path": "model"},
        "recommend": {"k": 5},
        "output": {"path": "recommendations"},
        "evaluate": {"split": {"by": "time", "share": 0.2}, "k": [1, 2, 3], "output": {"path": "evaluation"}},
    }
    config.write_text(_HEADER + yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, width=110))
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet", row_group_size=250_000)
    return config


def run_demo(folder: Path, panel: Panel, progress: Progress, console: Console) -> None:
    require_spark()
    from swayrec.spark.releases import to_arrow

    with progress.step("Simulating a TV panel"):
        config = write_panel(folder, panel)
    settings = load_settings(config, ["guards.min_share_of_previous=0"])
    model = api.fit(settings, progress=progress)
    exported = model.export(folder / "export", ["channel", "genre"])
    print(model, model.write_recommendations(), exported, sep="\n\n")

    requests = pq.read_table(folder / "requests.parquet").slice(0, _SHOWN).to_pylist()
    output = spark_session().read.format("delta").load(str(settings.output.path))
    rows = output.where(output.request_id.isin([request["request_id"] for request in requests]))
    rows = to_arrow(rows).join(panel.items(), "item_id").sort_by("rank").to_pylist()
    for request in requests:
        listed = [row for row in rows if row["request_id"] == request["request_id"]]
        members = ", ".join(map(str, request["members"]))
        print(
            f"\nFor viewers {members} at {request['time']} ({listed[0]['day']}, {listed[0]['time_slot']}), simulated:"
        )
        table = Table("rank", "programme", "channel", "score", box=None)
        for row in listed:
            table.add_row(str(row["rank"]), row["title"], row["channel"], f"{row['score']:.3f}")
        console.print(table)
    command = (
        sys.argv[0] if Path(sys.argv[0]).stem == "swayrec" and not shutil.which("swayrec") else "swayrec"
    )
    print(f"\nCompare the methods:  {shlex.join([command, 'evaluate', str(config)])}")
    print(f"Try it as an app:     {shlex.join([command, 'serve', str(folder / 'export')])}")
    print("                      and open http://127.0.0.1:8000")
