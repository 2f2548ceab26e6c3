"""The decorator and the array type that all kernels share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Integer = int | np.integer[Any]  # a kernel casts an index to spare numba its check for negative ones
Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except (RuntimeError, OSError):  # nowhere to cache: a read-only machine, or a wheel on --py-files
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile on first call, for one thread, and keep the machine code on disk."""
    return _compile(function)


def inline_kernel(function: Function) -> Function:
    """A kernel for inner loops. It may not allocate or return arrays, and so counts no references."""
    return _compile(function, _nrt=False, forceinline=True)
