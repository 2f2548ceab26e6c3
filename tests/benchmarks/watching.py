"""What a local Spark job uses, seen from outside."""

import contextlib
import threading
from types import SimpleNamespace
from unittest import mock

import psutil


class Peak:
    bytes = 0

    def __str__(self):
        return f"largest Python worker {self.bytes / 2**20:.0f} MiB"


@contextlib.contextmanager
def worker_memory():
    peak, done = Peak(), threading.Event()

    def watch():
        while not done.wait(0.2):
            for child in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if "pyspark.daemon" in child.cmdline():
                        peak.bytes = max(peak.bytes, child.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


@contextlib.contextmanager
def bytes_read():
    """By the JVM, as the kernel counts them. Hadoop's own count leaves out Parquet's vectored reads."""
    java = next(child for child in psutil.Process().children(recursive=True) if child.name() == "java")
    read, before = SimpleNamespace(), java.io_counters().read_chars
    yield read
    read.total = java.io_counters().read_chars - before


@contextlib.contextmanager
def spy_on(owner, name):
    """Collect what a method returns."""
    method, returned = getattr(owner, name), []

    def recording(*arguments):
        returned.append(method(*arguments))
        return returned[-1]

    with mock.patch.object(owner, name, recording):
        yield returned
