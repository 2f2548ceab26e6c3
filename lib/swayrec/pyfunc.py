"""An export as an MLflow model, for Databricks Model Serving and its like. Nothing in it is pickled."""

import shutil
import tempfile
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from swayrec.parsing.requests import REQUEST_COLUMNS, rule_columns
from swayrec.plugins import refuse_plugins
from swayrec.serving.export.contents import Export
from swayrec.serving.export.folder import HEADER
from swayrec.settings.inputs import Source
from swayrec.settings.recommend import Recommend

_PARAMETERS = {"k": "long", "method": "string", "diversity": "double", "explain": "boolean"}


def log_model(folder: str | PathLike[str], name: str = "swayrec", **arguments: Any) -> Any:
    """Log an export to the active MLflow run.

    The model takes a table of requests, with lists as text such as `ann|bob` or as JSON. It gives the rows that the
    job would write. Its parameters are k, method, diversity and explain. It cannot have plug-ins.

    Args:
        folder: The export's folder.
        name: The model's name in the run.
        **arguments: Any others of `mlflow.pyfunc.log_model`, such as `registered_model_name`, or `pip_requirements`
            with the place of swayrec's wheel.

    Returns:
        MLflow's `ModelInfo`.
    """
    import mlflow

    export = Export(Path(folder), (), {})
    defaults = {"signature": _signature(export), "pip_requirements": [f"swayrec=={version('swayrec')}"]}
    with (
        tempfile.TemporaryDirectory() as scratch
    ):  # the folder may also hold an older export, or anything else
        alone, generation = Path(scratch, "export"), export.generation
        shutil.copytree(generation.path, alone / generation.path.name, copy_function=shutil.copyfile)
        (alone / HEADER).write_text(generation.header.model_dump_json())
        return mlflow.pyfunc.log_model(
            name=name, loader_module=__name__, data_path=str(alone), **defaults | arguments
        )


def _signature(export: Export) -> Any:
    """MLflow drops any column that it does not name, and Unity Catalog takes no model without one."""
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

    settings = export.settings
    ours = [
        *REQUEST_COLUMNS,
        *settings.context.dimensions,
        *rule_columns(settings.recommend.rules, settings.context),
    ]
    mapped = filter(None, (settings.inputs.requests or Source()).columns.values())
    inputs = [ColSpec(AnyType(), name, required=False) for name in dict.fromkeys([*ours, *mapped])]
    outputs = [
        ColSpec(AnyType(), "request_id"),
        ColSpec("integer", "rank"),
        ColSpec(AnyType(), "item_id"),
        ColSpec("double", "score"),
    ]
    defaults = settings.recommend.model_dump(mode="json", include={*_PARAMETERS})
    parameters = [
        ParamSpec(name, kind, defaults[name] * 1.0 if kind == "double" else defaults[name])
        for name, kind in _PARAMETERS.items()
    ]
    return ModelSignature(Schema(inputs), Schema(outputs), ParamSchema(parameters))


class _Pyfunc:
    def __init__(self, folder: str) -> None:
        self._local = Export(Path(folder), (), {}).local

    def predict(self, requests: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        options = {name: value for name, value in (params or {}).items() if name in _PARAMETERS}
        refuse_plugins(options, (), Recommend.model_fields)
        return self._local.recommend_batch(requests, **options).to_pandas()


def _load_pyfunc(data_path: str) -> _Pyfunc:
    """MLflow calls this."""
    return _Pyfunc(data_path)
