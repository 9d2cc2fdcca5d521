"""Shards, and Ray. Where a test is about our own rules, the workers run in this process."""

import os
import pickle
import shutil
import socket
import subprocess
import sys
from contextlib import chdir, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from pipeline import weights
from pipeline.cache import Job
from pipeline.cluster import session, videos, workers
from pipeline.studies import plots
from tests.cast import encode, gaitpipe, rows
from tests.test_docs import ROOT, examples


@pytest.fixture
def clips(ann_frames):
    for number, name in enumerate(("ann/1.mp4", "ann/2.mp4", "bob/1.mp4")):
        encode(Path("videos", name), ann_frames[40 + number : 44 + number])


@pytest.fixture
def node(monkeypatch):
    """Stands in for Ray. Its worker starts in another folder; `before` runs first, and `dies` loses an answer."""
    own = SimpleNamespace(batches=[], before=lambda worker: None, dies=lambda batch: False)

    def answers(batches, arguments, pool):
        worker, folder = workers._Worker(*arguments), Path("node").absolute()
        folder.mkdir(exist_ok=True)
        own.before(worker)
        for batch in batches:
            own.batches.append(list(batch))
            with chdir(folder):
                answer = pickle.loads(worker({"batch": pickle.dumps(batch)})["answer"])
                folder = Path.cwd()
            if isinstance(answer, Exception):
                raise answer
            if not own.dies(batch):
                yield answer

    monkeypatch.setattr(workers, "connected", nullcontext)
    monkeypatch.setattr(workers, "_answers", answers)
    monkeypatch.setattr(workers._Pool, "on_cluster", lambda *_: workers._Pool(1, 1, 0))
    return own


@pytest.mark.skipif(sys.platform != "linux", reason="Ray has several nodes only on Linux")
def test_dying_workers_on_two_nodes_lose_no_other_video():
    """In a process of its own, which keeps Ray's threads and signal handlers out of this one."""
    command = [sys.executable, "-m", "tools.check_cluster", "workers", "--videos", "1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, timeout=600)
    assert done.returncode == 0 and b"2 videos are the same" in done.stdout, done.stderr.decode()


def test_a_local_cluster_starts_in_private_and_leaves_nothing(monkeypatch):
    seen, before = {}, dict(os.environ)
    monkeypatch.setattr("ray.init", lambda *_, **options: seen.update(os.environ, **options))
    with session.connected("local"):
        assert Path(seen["RAY_TMPDIR"]).is_dir() and seen["resources"] == {"TPU": 0}
    assert (seen["RAY_AUTH_MODE"], seen["RAY_USAGE_STATS_ENABLED"], len(seen["RAY_AUTH_TOKEN"])) == ("token", "0", 64)
    assert not Path(seen["RAY_TMPDIR"]).exists() and "RAY_AUTH_TOKEN" not in os.environ.keys() - before


def test_an_address_with_no_cluster_is_explained(clips):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = gaitpipe("extract", "videos", "--ray", f"127.0.0.1:{closed.getsockname()[1]}", status=1)
    assert "that the cluster runs" in result.stderr


@pytest.mark.parametrize("first", [0, 1])
def test_shards_cover_every_video_once_however_they_are_counted(clips, first):
    found = [row for index in (first, first + 1) for row in rows("extract", "videos", "--shard", f"{index}/2")]
    assert [row["status"] for row in found] == ["ok"] * 3
    cached = [row | {"status": "cached"} for row in sorted(found, key=lambda row: row["video"])]
    assert rows("extract", "videos") == cached


def test_a_videos_shard_depends_on_no_other_video_and_no_folder():
    def names(numbers, out):
        jobs = [Job(Path(out, "in", str(number)), Path(out, f"{number}/1.mp4.npz")) for number in numbers]
        return [{int(job.video.name) for job in videos.shard(jobs, index, 4, Path(out))} for index in range(4)]

    whole = names(range(400), "a")
    assert all(70 < len(own) < 130 for own in whole)
    assert names(range(150, 400), "/b/c") == [own - set(range(150)) for own in whole]


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--shard", "3/2", "no shard 3/2"),
        ("--shard", "0/0", "no shard 0/0"),
        ("--shard", "/4", "give I/N"),
        ("--ray", "", "HOST:PORT"),
        ("--ray", "ray://head:10001", "HOST:PORT"),
        ("--ray", "local", "pip install '.[ray]'"),
    ],
)
def test_a_wrong_call_is_explained(clips, monkeypatch, option, value, message):
    monkeypatch.setattr(session, "find_spec", lambda _: None)
    assert message in gaitpipe("extract", "videos", option, value, status=2).stderr
    assert not Path("skeletons").exists()


def test_only_work_goes_to_a_worker_and_a_repeated_video_is_not_cached(clips, node):
    command = ("extract", "videos", "missing.mp4")
    wanted = rows(*command, status=1)
    shutil.rmtree("skeletons/blazepose/ann")
    node.dies = lambda _: len(node.batches) == 1
    assert rows(*command, "--ray", "auto", status=1) == [*wanted[:2], wanted[2] | {"status": "cached"}, wanted[3]]
    assert [row["status"] for row in rows("extract", "videos", "--ray", "auto")] == ["cached"] * 3
    assert node.batches == [[0], [1], [0]]


def test_a_node_that_cannot_see_the_outputs_ends_the_run(clips, node):
    node.before = lambda worker: setattr(worker, "folder", Path("not mounted"))
    result = gaitpipe("extract", Path("videos").absolute(), "--ray", "auto", status=1)
    assert "cannot see" in result.stderr and not result.stdout and not list(Path().rglob("*.npz"))


def test_a_video_that_differs_on_the_node_fails_alone(clips, node):
    node.before = lambda _: Path("videos/ann/2.mp4").write_bytes(b"another")
    found = rows("extract", "videos", "--ray", "auto", status=1)
    assert [row["status"] for row in found] == ["ok", "failed", "ok"] and "different on the node" in found[1]["message"]


def test_a_worker_never_falls_back_to_another_detector(clips, node, monkeypatch):
    real = weights.ModelFile.fetch

    def fetch(self):
        if self == weights.YOLO:
            raise weights.DownloadError("YOLO cannot be downloaded.")
        return real(self)

    node.before = lambda _: monkeypatch.setattr(weights.ModelFile, "fetch", fetch)
    assert "On the node" in gaitpipe("extract", "videos", "--ray", "auto", status=1).stderr
    assert not list(Path().rglob("*.npz"))


def test_a_node_with_another_method_is_refused(clips, node, monkeypatch):
    node.before = lambda _: monkeypatch.setattr("pipeline.extract.REVISION", 0)
    assert "differs from this machine in: revision" in gaitpipe("extract", "videos", "--ray", "auto", status=1).stderr


def test_the_manuals_python(clips, node, capsys):
    [code] = examples("docs/clusters.md", "python")
    exec(code, {})
    assert capsys.readouterr().out.count(" ok\n") == len(list(Path("skeletons/yolo").rglob("*.npz"))) > 0


def test_a_study_gives_the_same_cells_and_a_lost_run_fails_its_own(simulated, node, monkeypatch):
    for name in ("tsne", "scores", "cmc"):
        monkeypatch.setattr(plots, name, lambda *_: b"<svg/>")
    command = ("study", "stages", simulated, "--recipe", "small", "--steps", 2, "--seeds", 1, "--only")
    [wanted] = rows(*command, "stages=4", "--out", "alone")
    node.dies = lambda batch: 3 in batch
    same, lost = rows(*command, "stages=4,1+4", "--ray", "auto", status=1)
    assert same == wanted and "worker died" in lost["failure"]
    assert node.batches == [[0], [1], [2], [3], [3], [3]]
