"""Send one large object to every worker, which unpacks it once however many tasks it runs."""

import contextlib
import hashlib
import os
import pickle
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import SparkSession

from swayrec.arrays.memory import release_memory
from swayrec.errors import SetupError
from swayrec.plugins import LOOSE_MODULES
from swayrec.spark.releases import is_connect

Content = TypeVar("Content")

MOST_IN_CLOSURE = 16 << 20  # Spark Connect sends a closure with every plan, and refuses large ones
_unpacked: dict[str, Any] = {}


class Broadcast(Generic[Content]):
    """A small one travels in the closure. On Spark Connect a large one is a file: in SWAYREC_STAGING, or uploaded."""

    def __init__(self, spark: SparkSession, content: Content) -> None:
        for name in LOOSE_MODULES & sys.modules.keys():
            cloudpickle.register_pickle_by_value(sys.modules[name])
        pickled = cloudpickle.dumps(content)  # takes along a plug-in that was defined in a notebook
        self._size, packed = len(pickled), pa.compress(pickled, "zstd", asbytes=True)
        self._name = _name_of(packed)
        self._packed: bytes | None = None
        self._staged: Path | None = None
        self._sent: Any = None
        if len(packed) <= MOST_IN_CLOSURE:
            self._packed = packed
        elif not is_connect(spark):
            self._sent = spark.sparkContext.broadcast(_Unpacking(packed, self._size))
        elif staging := os.environ.get("SWAYREC_STAGING"):
            self._staged = Path(_folder_until_exit(staging).name, self._name)
            if not self._staged.exists():
                self._staged.write_bytes(packed)
                with contextlib.suppress(OSError):
                    self._staged.chmod(0o644)
        else:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, self._name).write_bytes(packed)
                spark.addArtifacts(str(Path(folder, self._name)), file=True)

    @property
    def value(self) -> Content:
        if self._name not in _unpacked:
            _unpacked.clear()  # a worker outlives a job
            release_memory()
            pa.set_cpu_count(1)  # Spark gives a task one core
            _unpacked[self._name] = (
                self._sent.value if self._sent else _unpack(self._packed or self._read_file(), self._size)
            )
        return _unpacked[self._name]

    def _read_file(self) -> bytes:
        try:
            packed = (self._staged or _uploaded(self._name)).read_bytes()
        except (OSError, ImportError) as error:
            raise SetupError(
                f"A worker cannot read the catalogue ({error}). Name a folder that driver and workers "
                "share, such as a volume, with  swayrec --staging DIR  or SWAYREC_STAGING."
            ) from error
        if _name_of(packed) != self._name:
            raise SetupError(f"The catalogue's file {self._name} changed on its way to a worker.")
        return packed


@dataclass
class _Unpacking:
    """It arrives as what it holds. Spark keeps what arrives, and bytes would be a second copy."""

    packed: bytes
    size: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self.packed, self.size)


def _unpack(packed: bytes, size: int) -> Any:
    return pickle.loads(pa.decompress(packed, size, "zstd", asbytes=True))


def _name_of(packed: bytes) -> str:
    return f"swayrec-{hashlib.sha256(packed).hexdigest()}"


@cache
def _folder_until_exit(parent: str) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="swayrec-", dir=parent)
    with contextlib.suppress(OSError):  # a volume has no modes
        os.chmod(folder.name, 0o711)  # workers may run as another user; only they are told the file's name
    return folder


def _uploaded(name: str) -> Path:
    from pyspark import SparkFiles  # not in client-only installs

    return Path(SparkFiles.get(name))
