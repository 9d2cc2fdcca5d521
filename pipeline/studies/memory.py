"""Turns running out of memory into an error that a study can survive."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch

SHARE = 0.9  # of the free memory
#: Where a container's limit stands, under either version of control groups.
_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@contextmanager
def capped(gigabytes: float | None = None) -> Iterator[None]:
    """Linux grants any amount, and then kills the process that uses it. Within this block it refuses instead.

    The block may take `gigabytes` more than the process has, or else most of what is free.
    """
    if sys.platform != "linux":
        yield
        return
    process = psutil.Process()
    used, before = process.memory_info(), process.rlimit(psutil.RLIMIT_DATA)
    free = [psutil.virtual_memory().available]
    for file in _LIMITS:
        with suppress(OSError, ValueError):
            free.append(int(Path(file).read_text()) - used.rss)
    limit = used.data + int(gigabytes * 1e9 if gigabytes else SHARE * min(free))
    if before[0] != psutil.RLIM_INFINITY:
        limit = min(limit, before[0])
    process.rlimit(psutil.RLIMIT_DATA, (limit, before[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_DATA, before)


def ran_out(error: BaseException | None) -> bool:
    """On a CPU torch has no class of error for it, and its oneDNN does not even give the cause."""
    signs = ("can't allocate memory", "not enough memory", "bad_alloc", "could not create a primitive")
    return error is not None and (
        isinstance(error, MemoryError | torch.OutOfMemoryError)
        or (isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs))
        or ran_out(error.__cause__)
    )
