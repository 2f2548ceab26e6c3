"""The decorators and the array type that all kernels share."""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Integer = int | np.integer[Any]  # a kernel casts an index to spare numba its check for negative ones
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, for one thread, and keep the machine code on disk.

    A closure that Spark ships must not name a kernel: its copy would be compiled anew.
    """
    try:
        # Numba would notice a change to the kernel's own file, but not to those that it calls into.
        function.__qualname__ += f"_{_digest(function.__module__)[:12]}"
        dispatcher = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except (RuntimeError, OSError):  # nowhere to cache: a read-only machine, or a wheel on --py-files
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))
    lock = Path(
        dispatcher.stats.cache_path, f"{Path(inspect.getfile(function)).stem}.{function.__name__}.nbl"
    )
    dispatcher.compile = partial(_compile_in_turn, dispatcher.compile, lock)
    return cast(Function, dispatcher)


def inner_kernel(function: Function) -> Function:
    """One that only kernels call. With no way in from Python, it compiles far sooner."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inline_kernel(function: Function) -> Function:
    """An inner kernel for tight loops. It may not allocate or return arrays, and so counts no references."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function))


def _compile_in_turn(compile_or_load: Callable[[Any], Any], lock: Path, signature: Any) -> Any:
    """One process compiles, and the others load its work. Two that wrote at once could mix up their signatures."""
    from filelock import FileLock  # slow to import

    # Numba's lock comes first, since a thread that holds it goes on to the kernels that this one calls.
    with global_compiler_lock, FileLock(lock):
        return compile_or_load(signature)


@cache
def _digest(module: str) -> str:
    """Of its source, and of all that it imports from the packages that kernels are built on."""
    source = inspect.getsource(sys.modules[module])
    imported = re.findall(
        r"^from (swayrec\.(?:arrays|data|learning|models|ranking|serving)\S*) import", source, re.M
    )
    return hashlib.sha256("".join([source, *map(_digest, imported)]).encode()).hexdigest()
