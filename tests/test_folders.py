"""Folders as people keep them, for each command that takes one."""

import errno
import os
import shutil
import unicodedata
from pathlib import Path

import pytest

from gaitmodels.formats import native
from pipeline import datasets, inputs
from pipeline.enroll import find_clips
from pipeline.evaluate import evaluate
from pipeline.inputs import VIDEO_SUFFIXES, find
from pipeline.train import train
from tests import others
from tests.cast import encode, gaitpipe, grey, ideal, ideal_track, rows
from tests.others import save, walker
from tests.trainee import recipe

ZOE, LI = "Zoë de la Cruz", "李 [1]"
APART = unicodedata.normalize("NFD", ZOE)  # as macOS stores it


def kept(make, suffix, other=None):
    """Two people with two clips each, read-only and among clutter. Only `make`'s four files can be read."""
    files = [
        f"{APART}/día 1{suffix.upper()}",
        f"{APART}/-2{suffix}",
        f"{LI}/a{suffix}",
        f"{LI}/a{other or f'.1{suffix}'}",
    ]
    for number, file in enumerate(files):
        make(Path("elsewhere" if number else "my people", file), number)
    Path("my people", files[1]).symlink_to(Path("elsewhere", files[1]).absolute())
    Path("my people", LI).symlink_to(Path("elsewhere", LI).absolute())
    for folder in (Path("my people"), Path("my people", APART)):
        copies = ("._a", "__MACOSX/ann/a", f"@eaDir/a{suffix}/SYNOPHOTO_FILM_M", "#recycle/a", "$RECYCLE.BIN/S-1/a")
        for name in (
            ".DS_Store",
            "Thumbs.db",
            "desktop.ini",
            "notes.txt",
            "consent.csv",
            *(n + suffix for n in copies),
        ):
            save(folder / name, b"\0")
        (folder / "up").symlink_to(Path.cwd())
        (folder / "unplugged").symlink_to("/nowhere")
        (folder / f"loop{suffix}").symlink_to(f"loop{suffix}")
    for path in (*Path("my people").rglob("*"), *Path("elsewhere").rglob("*"), Path("my people")):
        if not path.is_symlink():
            path.chmod(0o555)
    return Path("my people")


def contents():
    return sorted((top, sorted(names)) for folder in ("my people", "elsewhere") for top, _, names in os.walk(folder))


def skeleton_file(path, number):
    native.save(ideal(ideal_track(("ann", "bob")[number // 2], seed=number, heading=0.1 * number)), path)


def test_extract():
    folder = kept(lambda path, number: encode(path, grey(2 + number)), ".mp4", ".avi")
    before, found = contents(), rows("extract", folder)
    assert [(row["status"], row["frames"]) for row in found] == [("ok", 3), ("ok", 2), ("ok", 5), ("ok", 4)]
    assert {own.subject for own in datasets.listing(folder).labels} == {ZOE, LI} and contents() == before


def test_enroll_identify_train_evaluate_and_export():
    folder = kept(skeleton_file, ".npz")
    before = contents()
    assert [row["status"] for row in rows("enroll", folder)] == ["ok"] * 4
    assert [row["identity"] for row in rows("identify", folder)] == [ZOE, ZOE, LI, LI]
    result = evaluate(folder)
    assert (result.walks, result.faults, set(result.sample.people)) == (4, [], {ZOE, LI})
    quick = recipe(schedule={"steps": 1}, validation={"people": 0, "walks": 0}, trial={"people": 2, "whiten": False})
    run = train(folder, recipe=quick, no_enroll=True).folder
    assert f"test people: {ZOE}, {LI}." in gaitpipe("evaluate", run, "--data", folder, status=2).stderr
    assert "4 files" in gaitpipe("export", folder, "--format", "csv", "--out", "tables").stdout
    assert contents() == before


def test_import():
    folder = kept(lambda path, number: save(path, others.results(walker(seed=number)[:4, None])), ".json")
    before, result = contents(), gaitpipe("import", "coco", folder, "--out", "out")
    assert "4 skeleton files with 4 tracks" in result.stdout and "unplugged is passed over" in result.stderr
    assert {path.name for path in Path("out").iterdir()} == {APART, LI} and contents() == before


def test_a_link_to_a_missing_clip_fails_alone(simulated):
    shutil.copytree(simulated, "people", ignore=shutil.ignore_patterns("person-[3-6]"))
    Path("people/person-1/gone.npz").symlink_to("/nowhere")
    assert [row["status"] for row in rows("enroll", "people", status=1)][:2] == ["failed", "ok"]
    [fault] = evaluate("people").faults
    assert "gone.npz" in fault


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no pipes here")
def test_a_pipe_is_not_waited_for():
    os.mkfifo(save("in/a.mp4", b"").with_name("b.mp4"))
    assert find(Path("in"), VIDEO_SUFFIXES) == [(Path("in/a.mp4"), Path("a.mp4"))]
    assert "is a pipe" in gaitpipe("extract", "in/b.mp4", status=1).output


def test_a_name_that_is_too_long_for_its_output_fails_alone():
    for name in ("a", "b" * 250):
        encode(f"videos/{name}.mp4", grey(2))
    assert [row["status"] for row in rows("extract", "videos", status=1)] == ["ok", "failed"]


def test_a_persons_folder_that_cannot_be_listed_fails(simulated, monkeypatch):
    def listed(folder, plain=inputs._list):
        if folder.name == "person-2":
            raise PermissionError(errno.EACCES, "Permission denied", str(folder))
        return plain(folder)

    monkeypatch.setattr(inputs, "_list", listed)
    assert [clip.name for clip in find_clips([simulated]) if clip.path.is_dir()] == ["person-2"]


def test_what_was_extracted_inside_the_folder_is_nobodys(monkeypatch):
    for number, name in enumerate(("ann", "zoe")):
        encode(f"videos/{name}/a.mp4", grey(2 + number))
    monkeypatch.chdir("videos")
    gaitpipe("extract", ".")
    assert [row["name"] for row in rows("enroll", ".", status=1)] == ["ann", "zoe"]
    assert [own.subject for own in datasets.listing(".").labels] == ["ann", "zoe"]
