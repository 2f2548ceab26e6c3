"""Context-aware group recommendations on Spark and Delta."""

from typing import TYPE_CHECKING, Any

from swayrec.api import dry_run, evaluate, fit, forget, load, recommend, rollback, status, update
from swayrec.errors import InputError, SettingsError, SetupError, StoreError, SwayrecError
from swayrec.learning.preference_model import PreferenceModel
from swayrec.learning.training import Training
from swayrec.ranking.methods.method import Method
from swayrec.serving.export.contents import load_local
from swayrec.serving.local import LocalModel
from swayrec.serving.warm_up import compile_kernels
from swayrec.settings.section import Section

if TYPE_CHECKING:
    from swayrec.spark.model import Model

__all__ = [
    "InputError",
    "LocalModel",
    "Method",
    "Model",
    "PreferenceModel",
    "Section",
    "SettingsError",
    "SetupError",
    "StoreError",
    "SwayrecError",
    "Training",
    "compile_kernels",
    "dry_run",
    "evaluate",
    "fit",
    "forget",
    "load",
    "load_local",
    "recommend",
    "rollback",
    "status",
    "update",
]


def __getattr__(name: str) -> Any:
    """`Model` imports pyspark, which all the rest can do without."""
    if name != "Model":
        raise AttributeError(f"module 'swayrec' has no attribute {name!r}")
    from swayrec.spark.model import Model

    return Model
