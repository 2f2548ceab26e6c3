"""Compile the kernels that serving needs, by serving made-up exports."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from swayrec.arrays.arrow import nest, texts
from swayrec.data.contexts import Contexts
from swayrec.data.habits import Habits
from swayrec.data.items import ItemIndex
from swayrec.data.manifest import Manifest, Version
from swayrec.data.profiles import Profiles
from swayrec.learning.buckets import to_records
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.fold_in import posterior_steps
from swayrec.learning.in_memory import LogsInMemory
from swayrec.learning.preferences import learn_preferences
from swayrec.learning.records import Kind
from swayrec.learning.sample import gather_sample
from swayrec.learning.shared_model import SharedModel
from swayrec.plugins import METHODS
from swayrec.ranking.scan_index import MANY_VECTORS
from swayrec.serving.export.blocks import finish, write_blocks
from swayrec.serving.export.contents import files_of, load_local
from swayrec.serving.export.folder import begin
from swayrec.serving.local import LocalModel
from swayrec.settings.loading import load_settings

_ROWS, _USERS, _TAGS = 200, 10, 8  # too few rows to tune on, whose kernels serving does not need
_CONTEXT = {"dimensions": {"day": {"from_time": "weekend"}}}
_TIME = "2024-01-01"


def compile_kernels() -> None:
    """Compile all that serving needs into numba's cache, so that a new process answers at once.

    Run it while you build an image. The cache holds for one kind of processor.
    """
    with tempfile.TemporaryDirectory() as folder:
        for model, items, has_guide in (
            ("tags", 2 * MANY_VECTORS, False),
            ("blend", 3000, False),
            ("blend", 50, True),
        ):
            _made_up_export(Path(folder), model, items, has_guide)
            _ask_everything(load_local(folder))
    posterior_steps(np.arange(2), np.ones((1, 1)), np.ones(1), np.ones((1, 1)), np.ones((1, 1)), np.ones(1))


def _ask_everything(local: LocalModel) -> None:
    members, rules = (
        {"0": 2, "1": 1, "guest": 1},
        [{"never": {"item_id": 0}}, {"boost": {"item_id": 1}, "by": 2}],
    )
    steering: dict[str, Any] = {
        "rules": rules,
        "diversity": 0.5,
        "rotation": 1,
        "take_turns": True,
        "max_per": {"tags": 5},
    }
    for method in METHODS.built_in:
        for options in ({}, {"exclude_chosen": True, "explain": True, **steering}):
            local.recommend(members, time=_TIME, recent={"guest": [1]}, shown=[[2]], method=method, **options)
    local.recommend([0, 1], time=_TIME, candidates=[1, 2], exclude=[3], exclude_chosen="group")
    many = np.arange(1200) % _USERS
    local.recommend_batch({"request_id": range(len(many)), "members": many, "time": [_TIME] * len(many)})
    local.similar(0)


def _made_up_export(folder: Path, model: str, count: int, has_guide: bool) -> None:
    rng, settings = (
        np.random.default_rng(0),
        load_settings({"context": _CONTEXT, "preferences": {"model": model, "attributes": "tags"}}),
    )
    tags = texts(pa.array(rng.integers(40, size=count * _TAGS)))
    items = pa.table({"item_id": np.arange(count), "attribute_0": nest(np.arange(count + 1) * _TAGS, tags)})
    user, ones = np.arange(_ROWS) % _USERS, np.ones(_ROWS)
    log = {
        "user_id": user,
        "item_id": rng.integers(50, size=_ROWS),
        "time": np.arange(_ROWS) * 10**10,
        "weight": ones,
    }
    index = ItemIndex.learn(items, pa.table({"item_id": log["item_id"], "rows": np.ones(_ROWS, int)}), None)
    shared = SharedModel.learn(settings, index, Contexts.learn(settings.context, {}, None), None)
    if model == "blend":
        from swayrec.models.blend.training import Facts, learn  # which imports SciPy's optimisers

        sampled = {"liking": ones, "size": ones, "group_key": user, "in_group": ones == 0}
        rows = pa.table(log | sampled | dict.fromkeys(["key", "copy"], np.arange(_ROWS)))
        logs = LogsInMemory(Catalogue(shared), gather_sample(shared, rows.to_batches(), _ROWS))
        shared.preferences.learned = learn(logs, Facts(_ROWS, 1, _ROWS, Habits().exclusion))
        shared.preferences.learned["powers"][:] = -0.1  # so that every factor is in use
    profiles = Profiles.total(
        [learn_preferences(shared, each) for each in to_records(shared, Kind.SOLO, pa.table(log), False)]
    )
    never = pa.nulls(count, pa.int64())
    guide = pa.table({"item_id": items["item_id"], "start": never, "end": never}) if has_guide else None
    has = {"has_group_log": True, "has_items": True, "has_availability": has_guide}
    manifest = Manifest.model_validate(
        {
            "job": "fit",
            "swayrec": "",
            "settings": settings.fitted(),
            "sources": {},
            "marks": {},
            "id_types": {},
            "depth": 0,
        }
        | has
    )
    files = files_of(
        Catalogue(shared, items, guide), settings, Version(1, 1, "", datetime.now(UTC), manifest), [], []
    )
    path = begin(folder)
    finish(path, files, {"users": write_blocks(path, "users", [profiles.to_arrow()])})
