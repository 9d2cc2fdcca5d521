"""Lets the stages of a stream run at the same time."""

import ctypes
import platform
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

PATIENCE = 3.0  # seconds


def ahead(items: Iterable[T], depth: int, stop: threading.Event | None = None) -> Generator[T, None, None]:
    """Yield `items`, which a thread of their own makes up to `depth` in advance. Its errors are raised here.

    Close the generator to stop that thread early. Stages that share `stop` then all stop at once.
    """
    ready: queue.Queue[Any] = queue.Queue(depth)
    stop, end = stop or threading.Event(), object()
    errors: list[BaseException] = []

    def produce() -> None:
        try:
            for item in items:
                ready.put(item)
                if stop.is_set():
                    break
        except BaseException as error:
            errors.append(error)
        ready.put(end)

    worker = threading.Thread(target=produce, daemon=True)
    worker.start()
    item = None
    try:
        while (item := ready.get()) is not end:
            yield item
    finally:
        began = time.monotonic()
        while item is not end and worker.is_alive():
            stop.set()
            with _patiently(began), suppress(queue.Empty):
                item = ready.get(timeout=0.1)
    if errors:
        raise errors[0]


@contextmanager
def _patiently(began: float) -> Iterator[None]:
    """A process that ends while a thread is inside a network aborts. So a further Ctrl-C counts only after a while."""
    try:
        yield
    except KeyboardInterrupt:
        if time.monotonic() > began + PATIENCE:
            raise


def give_memory_back() -> None:
    """glibc keeps what each ended thread has freed, so that every video's frames would add to the last one's."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def in_order(
    work: Callable[[T, threading.Event], R], items: Iterable[T], at_once: int
) -> Generator[Future[R], None, None]:
    """`work` on several items at once. Wait for each before taking the next.

    Close the generator to stop early: that sets the event that `work` is given.
    """
    cancel, pool, waiting = threading.Event(), ThreadPoolExecutor(at_once), iter(items)
    started: deque[Future[R]] = deque()
    try:
        while True:
            # A long item holds up the results of the next few, and not their work.
            started += [pool.submit(work, item, cancel) for item in islice(waiting, 8 * at_once - len(started))]
            if not started:
                return
            yield started[0]
            started.popleft()
    finally:
        cancel.set()
        pool.shutdown(wait=False, cancel_futures=True)
        began = time.monotonic()
        while any(future.running() for future in started):
            with _patiently(began):
                pool.shutdown()


class Pooled(Generic[T, R]):
    """Wraps `work`, which gives a result per item. Calls that wait while it is busy are joined into one."""

    def __init__(self, work: Callable[[list[T]], list[R]]) -> None:
        self._work = work
        self._waiting: queue.SimpleQueue[tuple[list[T], Future[list[R]]]] = queue.SimpleQueue()
        self._turn = threading.Lock()

    def __call__(self, items: list[T]) -> list[R]:
        own: Future[list[R]] = Future()
        self._waiting.put((items, own))
        with self._turn:
            if not own.done():
                calls = [self._waiting.get() for _ in range(self._waiting.qsize())]
                try:
                    results = self._work([item for given, _ in calls for item in given])
                except BaseException as error:
                    for _, future in calls:
                        future.set_exception(error)
                    raise
                for given, future in calls:
                    future.set_result(results[: len(given)])
                    del results[: len(given)]
        return own.result()
