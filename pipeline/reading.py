"""Reads many skeleton files in order: in several processes, or from memory where a study reads them again and again."""

import multiprocessing
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")

MAX_REMEMBERED = 256 << 20  # bytes of files; what is kept of each is about as large
MANY = 5000  # files; fewer are read before other processes have started


class _Memory(dict[Hashable, Any]):
    size = 0


_memory: ContextVar[_Memory | None] = ContextVar("memory", default=None)


@contextmanager
def remembering() -> Iterator[None]:
    """Within it, a file that has not changed is read and cleaned once for each kind of cleaning."""
    token = _memory.set(_Memory())
    try:
        yield
    finally:
        _memory.reset(token)


def each(
    read: Callable[..., T],
    folder: Path,
    files: Sequence[Path],
    *settings: Hashable,
    title: str,
    workers: int = 1,
    large: bool = False,
) -> Iterator[T]:
    """`read(*settings, folder, file)` for each file.

    For many or `large` files, more `workers` than one start new processes, which import the main module again.
    """
    progress = partial(tqdm, desc=title, total=len(files), unit="file", leave=False, delay=1, disable=None)
    one = partial(read, *settings, folder)
    if workers == 1 or not (large or len(files) >= MANY):
        memory = _memory.get()
        yield from progress(one(file) if memory is None else _recall(memory, one, folder, file) for file in files)
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        # In rounds, so that results do not pile up in memory.
        size = max(min(len(files) // (200 * workers), 64), 1)
        rounds = (files[first : first + 16 * workers * size] for first in range(0, len(files), 16 * workers * size))
        yield from progress(entry for some in rounds for entry in pool.map(one, some, chunksize=size))


def changes(status: os.stat_result) -> tuple[int, int, int]:
    """What differs once a file is written again. A copy may keep its mtime, and on Windows so does ctime."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _recall(memory: _Memory, read: "partial[T]", folder: Path, file: Path) -> T:
    try:
        status = (folder / file).stat()
    except OSError:
        return read(file)
    key = read.func, read.args, file, status.st_ino, changes(status)
    if key not in memory:
        if memory.size + status.st_size > MAX_REMEMBERED:
            memory.clear()
            memory.size = 0
        memory[key] = read(file)
        memory.size += status.st_size
    return memory[key]
