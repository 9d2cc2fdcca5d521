import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from pipeline.enroll import enroll
from pipeline.extract import Extractor
from pipeline.video import write_video
from tests import cast
from tools import models

os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the tests' tolerances are the CPU's
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _models():
    models.prepare()


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real clips are not beside the project")
    return folder


@pytest.fixture(scope="session")
def extractor():
    return Extractor()


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """videos/ann and videos/bob, with two walks each. Read only."""
    folder = tmp_path_factory.mktemp("videos")
    for name in ("ann", "bob"):
        for number in (1, 2):
            write_video(folder / name / f"{number}.mp4", cast.shot(cast.actor(name, back=number == 2), seed=number))
    return folder


@pytest.fixture(scope="session")
def _enrolled(videos, tmp_path_factory):
    path = tmp_path_factory.mktemp("gallery") / "gallery.db"
    assert [result.status for result in enroll(videos, path)] == ["ok"] * 4
    return path


@pytest.fixture
def gallery(_enrolled, tmp_path):
    """Ann and Bob, in the test's own gallery.db."""
    return Path(shutil.copy(_enrolled, tmp_path / "gallery.db"))


@pytest.fixture(scope="session")
def ann_frames():
    """A new walk of Ann, at 30 frames a second."""
    return [frame.image for frame in cast.shot(cast.actor("ann"), seed=9)]


@pytest.fixture(scope="session")
def ann_clip(ann_frames, tmp_path_factory):
    return cast.encode(tmp_path_factory.mktemp("probe") / "clip.mp4", ann_frames)


@pytest.fixture(scope="session")
def ann_skeletons(extractor, ann_clip):
    return extractor(ann_clip)


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """Skeleton files of six people, with four walks each. Read only."""
    folder = tmp_path_factory.mktemp("simulated")
    cast.gaitpipe("simulate", "--people", 6, "--out", folder)
    return folder
