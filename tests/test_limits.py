"""Past a limit, a file is refused before it costs much. Below, the cost grows as the file does."""

import subprocess
import sys
import tracemalloc
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from gaitmodels.data.clean import Cleaning, clean
from gaitmodels.formats import native
from pipeline.importing import import_poses
from tests import others
from tests.cast import encode, gaitpipe, grey
from tests.others import HEADER, lines, refusal, save, walker

SMALL = 20 << 20  # bytes of memory


@contextmanager
def measured():
    """The peak of memory, and the lines of Python that ran, which stand for time on any machine."""
    cost, before = {"lines": 0}, sys.gettrace()

    def count(*_):
        cost["lines"] += 1
        return count

    tracemalloc.start()
    sys.settrace(count)
    try:
        yield cost
    finally:
        sys.settrace(before)
        cost["bytes"] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()


def hollow(name, size):
    """It takes no room on the disk."""
    with save(name, b"").open("r+b") as file:
        file.truncate(size)
    return Path(name)


def scattered(frames, people):
    """People who are somewhere else in each frame."""
    places = np.random.default_rng(0).uniform(0, 9000, (frames, people, 1, 3)) * (1, 1, 0)
    return (walker()[0] + places).round(1)


def bomb():
    np.savez("a.npz", walker())
    with zipfile.ZipFile("a.npz", "a") as archive:
        archive.writestr("more.npy", b"")
        archive.getinfo("more.npy").file_size = 1 << 30
    return "a.npz"


@pytest.mark.parametrize(
    ("name", "make", "limit"),
    [
        ("coco", lambda: hollow("a.json", (4 << 30) + 1), "4 GiB"),
        ("gaitgraph", lambda: hollow("a.csv", (16 << 30) + 1), "16 GiB"),
        ("numpy", lambda: hollow("a.npy", (1 << 30) + 1), "1 GiB"),
        ("numpy", bomb, "1 GiB"),
        ("openpose", lambda: hollow("a_001_keypoints.json", (16 << 20) + 1), "16 MiB"),
        ("csv", lambda: hollow("a.csv", 1 << 30), "1,048,576 characters"),
        ("coco", lambda: save("a.json", others.results(scattered(1, 301))), "300 people"),
        ("coco", lambda: save("a.json", others.results({10**14: walker()[:1]})), "1e+13"),
        ("coco", lambda: save("a.json", others.results([walker()[:1] * 1e4])), "1,000,000"),
    ],
)
def test_past_a_limit(name, make, limit):
    source = make()
    with measured() as cost:
        message = refusal(name, source)
    Path(source).unlink()
    assert limit in message and str(source) in message and cost["bytes"] < SMALL
    assert limit.split()[0] in (Path(__file__).parent.parent / "docs/exchange.md").read_text("utf-8")


def test_a_huge_recipe_or_partition_is_not_read():
    assert "1 MiB" in gaitpipe("train", "--recipe", hollow("a", 1 << 30), status=2).stderr
    assert "64 MiB" in refusal("gait3d", ".", "--partition", "a", status=2)
    Path("a").unlink()


def long_walk(count):
    return np.resize(walker(), (count, 17, 3))


def array_file(count):
    np.save("a.npy", long_walk(count))
    return "a.npy"


def table(count):
    rows = (f"{row},{row % 50},{','.join(map(str, own.ravel()))}" for row, own in enumerate(long_walk(count)))
    return lines("a.csv", [",".join(["frame", "track", *HEADER[1:]]), *rows])


@pytest.mark.parametrize(
    ("name", "make", "fps"),
    [
        ("csv", lambda times: table(100 * times), 25),
        ("coco", lambda times: save("a.json", others.results(long_walk(40 * times)[:, None])), 25),
        ("coco", lambda times: save("a.json", others.results(scattered(2 * times, 40))), 25),
        ("coco", lambda times: save("a.json", others.results({n * 10**9: walker()[:1] for n in range(9 * times)})), 25),
        ("numpy", lambda times: array_file(1000 * times), 2500),
    ],
    ids=["tracked", "untracked", "noise", "far apart", "fast"],
)
def test_below_the_limits_cost_grows_with_the_file(name, make, fps):
    costs = []
    for times in (1, 1, 4):  # the first warms caches
        size = Path(source := make(times)).stat().st_size
        with measured() as cost:
            [result] = import_poses(name, source, "out", force=True, fps=fps * (times if name == "numpy" else 1))
            clean(native.load(result.skeletons).tracks[0], None, Cleaning(min_seconds=0.1))
        costs.append({key: value / size for key, value in cost.items()})
    assert all(costs[2][key] < 1.5 * costs[1][key] for key in costs[1]), costs


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_refusals_come_under_a_cap_on_memory_and_on_cpu_time():
    encode("wide.mp4", grey(2, (8200, 16)))
    save("crowd.json", others.results(scattered(1, 301)))
    caps = "from resource import *; setrlimit(RLIMIT_DATA, (2 << 30,) * 2); setrlimit(RLIMIT_CPU, (60, 60))"
    for words, limit in (
        (["extract", "wide.mp4"], "8192 a side"),
        (["import", "coco", "crowd.json"], "300 people"),
        (["import", "coco", hollow("huge.json", 5 << 30)], "4 GiB"),
    ):
        command = [sys.executable, "-c", f"{caps}; from pipeline.cli import main; main()", *words, "--out", "out"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 1 and limit in done.stderr and "Traceback" not in done.stderr
    Path("huge.json").unlink()
