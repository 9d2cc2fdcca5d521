"""Kills, full disks, and commands that run at once. `python -m tools.faults` tries many more."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

if sys.platform != "linux":
    pytest.skip("the faults are Linux's", allow_module_level=True)

from gaitmodels.files import atomic, sweep
from pipeline.gallery import Gallery
from tools import faults

KILLED = """
import os, pathlib, sys, gaitmodels.files
with gaitmodels.files.atomic(pathlib.Path(sys.argv[1])):
    os.kill(os.getpid(), 9)
"""


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    made = {}
    return lambda name: made.get(name) or made.setdefault(name, faults.Trials(name, tmp_path_factory.mktemp(name)))


def at_once(folder, *commands):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda command: faults.run(command.split(), folder), commands))


@pytest.mark.parametrize("command", faults.COMMANDS)
def test_the_same_command_finishes_the_job_after_a_kill_and_after_a_full_disk(trials, command):
    own = trials(command)
    for fault in (lambda: own.kill(1), lambda: own.fill("limit")):
        fault()
        assert faults.state_of(own.folder) == own.after


def test_the_trials_notice_a_walk_that_was_reported_and_lost(trials):
    (own := trials("enroll")).fresh()
    with pytest.raises(faults.Broken):
        own.recover(own.words, own.whole)


def test_two_enrolments_into_a_new_gallery_both_land_and_count_a_clip_once(trials):
    folder = (own := trials("enroll")).fresh()
    outcomes = at_once(folder, "enroll people", "enroll --name person-3 people/person-3")
    assert [outcome.status for outcome in outcomes] == [0, 0] and faults.state_of(folder) == own.after
    added = sum(outcome.out.count("1 walk of") for outcome in outcomes)
    assert added == sum(person.walks for person in Gallery(folder / "gallery.db").people())


def test_two_extractions_of_one_folder_do_no_harm(trials):
    folder = (own := trials("extract")).fresh()
    assert [outcome.status for outcome in at_once(folder, *["extract videos"] * 2)] == [0, 0]
    assert faults.state_of(folder) == own.after and not list(folder.rglob(".writing-*"))


def test_a_killed_writers_temporary_goes_and_a_live_ones_stays():
    with atomic(Path("a")) as live:
        subprocess.run([sys.executable, "-c", KILLED, Path("b").absolute()], cwd=Path(__file__).parents[1])
        assert len(list(Path().iterdir())) == 2
        sweep(Path())
        assert list(Path().iterdir()) == [Path(live.name)]
