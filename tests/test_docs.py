"""The manual's examples run as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.cast import gaitpipe

ROOT = Path(__file__).resolve().parent.parent


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


@pytest.fixture(autouse=True)
def _footage(_own_folder, videos, ann_clip):
    shutil.copytree(videos, "videos", ignore=shutil.ignore_patterns("2.mp4"))
    shutil.copy(ann_clip, "clip.mp4")


def test_the_commands():
    for line in "".join(examples("docs/usage.md", "sh")).splitlines():
        gaitpipe(*shlex.split(line)[1:])
    assert gaitpipe("gallery", "list").stdout.splitlines()[1].split()[:2] == ["ann", "2"]
    assert Path("named.mp4").exists() and Path("ann.txt").exists()


def test_the_python(capsys):
    for code in examples("docs/python.md", "python"):
        exec(code, {})
    assert capsys.readouterr().out.startswith("1 ann (Candidate(name='ann'")
