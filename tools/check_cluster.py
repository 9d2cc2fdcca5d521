"""Runs `extract` and `study` on Ray nodes on this machine, breaks things, and compares with one process.

    python -m tools.check_cluster [CHECK]...

The checks are: workers, local, node, interrupt and study. The default is all of them.
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import psutil

from pipeline.cluster import session
from pipeline.video import write_video
from tests import cast
from tools import models
from tools.timing import GAITPIPE

LOOPBACK = ("127.0.0.1", "::1", "::ffff:127.0.0.1", "localhost")
#: Every Python process loads this. It blocks and notes other addresses, and kills a worker that reads certain videos.
WATCH = """
import os, sys

def note(name, text):
    with open(os.path.join({folder!r}, name), "a") as file:
        print(text, file=file)

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host not in {loopback!r}:
            note("outside", host)
            raise OSError("only loopback may be used here")
    elif event == "open" and worker:
        name = os.path.basename(str(arguments[0]))
        if name == "pose_landmark_full.tflite":
            note("loads", os.getpid())
        if name == "fatal.mp4" or (name == "early.mp4" and not os.path.exists(os.path.join({folder!r}, "early"))):
            note(name[:-4], os.getpid())
            os.kill(os.getpid(), 9)

worker = any(word.endswith("default_worker.py") for word in sys.orig_argv)
sys.addaudithook(watch)
"""
Rows = list[dict[str, Any]]


@contextmanager
def watched() -> Iterator[None]:
    Path("watch").mkdir()
    folder = str(Path("watch").absolute())
    Path("watch/sitecustomize.py").write_text(WATCH.format(folder=folder, loopback=LOOPBACK), "utf-8")
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join([folder, str(Path(__file__).resolve().parents[1])])):
        yield
    assert not noted("outside"), f"Something looked for {noted('outside')}."


def noted(name: str) -> list[str]:
    return file.read_text("utf-8").split() if (file := Path("watch", name)).exists() else []


@contextmanager
def two_nodes() -> Iterator[Any]:
    from ray.cluster_utils import Cluster

    with session.private():
        cluster = Cluster()
        try:
            for _ in range(2):
                cluster.add_node(**session.NODE)
            yield cluster
        finally:
            left = psutil.Process().children(recursive=True)
            cluster.shutdown()
            psutil.wait_procs(left, 10)


def film(count: int, *more: str) -> None:
    """Half a second of a drawn walker in each video, and a file that is no video."""
    names = [*more, *(f"walks/{number}.mp4" for number in range(count))]
    frames = list(islice(cast.shot(cast.actor("ann")), 20, 35 + len(names)))
    for number, name in enumerate(names):
        write_video(Path("videos", name), frames[number : number + 15])
    Path("videos/broken.mp4").write_bytes(b"no video")


def start(*words: str) -> "subprocess.Popen[str]":
    command = [*GAITPIPE, *words, "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)


def finish(process: "subprocess.Popen[str]", status: int, first: str = "") -> Rows:
    assert process.stdout
    with process:
        rows = [json.loads(line) for line in (first + process.stdout.read()).splitlines()]
    assert process.returncode == status, f"The exit status is {process.returncode}."
    return rows


def under_way(*words: str) -> tuple["subprocess.Popen[str]", str]:
    """The process once it has printed its first row, and that row. All that then listens does so on loopback."""
    process = start(*words)
    assert process.stdout
    first, hosts = process.stdout.readline(), set()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            hosts |= {end.ip for link in child.net_connections() for end in (link.laddr, link.raddr) if end}
    assert hosts and hosts <= set(LOOPBACK), f"The processes use {hosts}."
    return process, first


def alone() -> Rows:
    """The rows of one process. Its files go to `alone/`."""
    rows = finish(start("extract", "videos"), 1)
    shutil.move("skeletons", "alone")
    return rows


def assert_same_files(count: int) -> None:
    files = list(Path("skeletons").rglob("*.npz"))
    assert len(files) == count and not list(Path("skeletons").rglob(".cluster-*"))
    assert all(file.read_bytes() == Path("alone", *file.parts[1:]).read_bytes() for file in files)


def check_workers(others: int) -> str:
    """One video kills its worker once, one kills every worker, and one cannot be decoded."""
    film(others, "early.mp4", "fatal.mp4")  # in this order, since what follows a death may lose its attempt
    wanted = alone()
    with two_nodes() as cluster:
        process, first = under_way("extract", "videos", "--ray", cluster.address)
        rows = finish(process, 1, first)
    assert rows[2]["status"] == "failed" and "worker died" in rows[2]["message"]
    assert rows[:2] + rows[3:] == wanted[:2] + wanted[3:]
    assert_same_files(others + 1)
    assert 1 <= len(noted("fatal")) <= 3 and len(noted("early")) == 1
    return f"{others + 1} videos are the same, after {len(noted('fatal')) + 1} workers were killed."


def check_local(count: int) -> str:
    film(count)
    wanted = alone()
    process, first = under_way("extract", "videos", "--ray", "local")
    ray = psutil.Process(process.pid).children(recursive=True)
    assert finish(process, 1, first) == wanted and not _alive(ray)
    assert_same_files(count)
    assert len(noted("loads")) == 1
    return f"{count} videos are the same, and the models were loaded once."


def check_node(count: int) -> str:
    film(count)
    wanted = alone()
    with two_nodes() as cluster:
        process, first = under_way("extract", "videos", "--ray", cluster.address)
        while len(noted("loads")) < 2:
            assert process.poll() is None, "It ended before both nodes had work. Give more --videos."
            time.sleep(0.05)
        cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
        assert finish(process, 1, first) == wanted
    assert_same_files(count)
    return f"{count} videos are the same, after one of two nodes was killed."


def check_interrupt(count: int) -> str:
    film(count)
    alone()
    process, first = under_way("extract", "videos", "--ray", "local")
    ray = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    done = len(finish(process, 1, first))
    assert done < count and not _alive(ray)
    finish(start("extract", "videos"), 1)
    assert_same_files(count)
    return f"Ctrl-C after {done} videos left no process, and the next run finished."


def check_study() -> str:
    cast.gaitpipe("simulate", "--people", 4, "--out", "casia", "--layout", "casia-b", "--views", 2)
    cast.gaitpipe("simulate", "--people", 6, "--out", "tracks")
    words = "study architectures casia --recipe small --steps 4 --model vit --seeds 2 --pretrain tracks".split()  # noqa: SIM905
    with patch.dict(os.environ, OMP_NUM_THREADS="1"):  # as each node here has
        wanted = finish(start(*words, "--out", "alone"), 0)
        with two_nodes() as cluster:
            assert finish(start(*words, "--ray", cluster.address), 0) == wanted
    tables = [next(Path(out).glob("*.csv")).read_bytes() for out in ("alone", "studies")]
    assert tables[0] == tables[1]
    return f"{len(wanted)} cells and the report's figures are the same."


def _alive(processes: list[psutil.Process]) -> list[psutil.Process]:
    return [own for own in psutil.wait_procs(processes, 10)[1] if own.status() != psutil.STATUS_ZOMBIE]


CHECKS = {
    "workers": check_workers,
    "local": check_local,
    "node": check_node,
    "interrupt": check_interrupt,
    "study": lambda _: check_study(),
}


@click.command(help=__doc__)
@click.argument("names", metavar="[CHECK]...", nargs=-1, type=click.Choice(list(CHECKS)))
@click.option("--videos", type=click.IntRange(1, 50), default=16, show_default=True, help="How many are sound.")
def main(names: tuple[str, ...], videos: int) -> None:
    models.prepare()
    for name in names or CHECKS:
        with tempfile.TemporaryDirectory() as folder, chdir(folder), watched():
            click.echo(f"{name}: {CHECKS[name](videos)}")


if __name__ == "__main__":
    main()
