from collections import Counter

import pytest

from swayrec.parsing.requests import RequestParser
from swayrec.settings import Settings
from swayrec.settings.context import Context
from swayrec.settings.inputs import Source
from swayrec.spark.inputs import Inputs
from swayrec.spark.recommend.requests import judge


@pytest.fixture
def inputs(spark):
    def make(context=None, attributes=(), frames=None, min_weight=0, **sources):
        settings = Settings(inputs=sources, min_weight=min_weight).model_copy(
            update={"context": Context(**context or {})}
        )
        return Inputs(spark, settings, attributes, frames or {})

    return make


@pytest.fixture
def from_text(inputs, tmp_path):
    """Open `content`, written to a file, as the input `name`."""

    def open_it(content, name="choices", file="data.csv", context=None, attributes=(), **source):
        path = tmp_path / file
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return inputs(context, attributes, **{name: {"path": path, **source}}).get(name)

    return open_it


@pytest.fixture
def short_heads(monkeypatch):
    """Make a small file a large one, of which the driver sees only the start."""
    monkeypatch.setattr("swayrec.spark.inputs.formats.heads.HEAD_BYTES", 64)
    monkeypatch.setattr("swayrec.spark.inputs.formats.heads.LEAST_HEAD_BYTES", 64)


def read(opened, *columns):
    """As a job reads: each good row as a tuple, each bad one as its problem, and an error for a fatal one."""
    rows = opened.checked.collect()
    opened.raise_if_fatal(Counter(row.problem for row in rows))
    names = columns or opened.rows.columns
    return [row.problem or tuple(row[name] for name in names) for row in rows]


def parsed(requests, context=None):
    return judge(requests.keeping([]), RequestParser(Context(**context or {}), Source(), None))
