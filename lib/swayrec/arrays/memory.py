"""Give freed memory back to the system."""

import ctypes
import platform

import pyarrow as pa


def release_memory() -> None:
    """Both allocators keep what was freed, which would add a few hundred MB to a worker's next peak."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
