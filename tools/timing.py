"""Times whole processes and calls, and prints tables as the manual has them."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
import psutil

GAITPIPE = (sys.executable, "-m", "pipeline")


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # resident at the peak, sampled every 50 ms
    printed: str


def process(*command: object, cwd: Path | None = None) -> Cost:
    peak, over = 0, threading.Event()

    def watch(pid: int) -> None:
        nonlocal peak
        with suppress(psutil.Error):
            while not over.wait(0.05):
                peak = max(peak, psutil.Process(pid).memory_info().rss)

    start, words = time.perf_counter(), list(map(str, command))
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=cwd) as running:
        threading.Thread(target=watch, args=(running.pid,)).start()
        printed, messages = running.communicate()
    over.set()
    if running.returncode:
        raise click.ClickException(f"{' '.join(words)} failed:\n{messages}")
    return Cost(time.perf_counter() - start, peak / 1e6, printed)


def call(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def markdown(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]))
