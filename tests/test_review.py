"""What `enroll` and `gallery check` say of the user's own people."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import ANY

import pytest

from gaitmodels.formats import native
from pipeline.gallery import Gallery
from pipeline.traces import files_of
from tests.cast import NAMES, gaitpipe, ideal, ideal_track, rows


def clip(path, name, *seeds, seconds=3):
    walks = (ideal_track(name, seed=seed, seconds=seconds) for seed in seeds)
    native.save(ideal(*(replace(walk, times=walk.times + 20 * turn) for turn, walk in enumerate(walks))), path)
    return path


@pytest.fixture
def people():
    for name in NAMES:
        for seed in (0, 1):
            clip(f"people/{name}/{seed}.npz", name, seed)
    return gaitpipe("enroll", "people")


def test_enroll_says_who_needs_more(people):
    assert "ann 2 2 6.0 4 s more of walking" in " ".join(people.stderr.split())
    assert "looks more like" not in people.stderr
    told = gaitpipe("enroll", "--name", "ann", clip("long.npz", "ann", 2, seconds=5)).stderr
    assert "ann 3 3 11.0 nothing more" in " ".join(told.split()) and "bob" not in told


def test_many_passes_of_one_clip_are_not_enough():
    gaitpipe("enroll", "--name", "ann", clip("a.npz", "ann", 0, 1, 2, 3))
    [row] = rows("gallery", "list")
    assert (row["walks"], row["clips"], row["needs"]) == (4, 1, "a clip from another day")
    assert "One person cannot be confused" in gaitpipe("gallery", "check").stderr


def test_the_passes_of_a_video_are_one_clip(gallery):
    assert [(person.walks, person.clips) for person in Gallery(gallery).people()] == [(2, 2), (2, 2)]
    assert files_of(Gallery(gallery), "ann") == []


@pytest.mark.parametrize("name", ["ann", "robert"])
def test_enroll_says_when_a_clip_looks_like_someone_else(people, name):
    told = gaitpipe("enroll", "--name", name, clip("odd.npz", "bob", 5)).stderr
    assert f"odd.npz looks more like bob than like {name}" in told
    assert "looks more like" not in gaitpipe("enroll", "--name", "cat", clip("more.npz", "cat", 5)).stderr
    [row] = (row for row in rows("gallery", "check") if row["name"] == name)
    assert row["confused_with"] == [{"name": "bob", "walks": 1}] and row["mistaken"]


def test_the_order_of_a_folder_does_not_hide_a_wrong_clip():
    for number, (folder, name) in enumerate([("ann", "cat"), ("ann", "ann"), ("ann", "ann"), *[("cat", "cat")] * 2]):
        clip(f"people/{folder}/{number}.npz", name, number)
    told = gaitpipe("enroll", "people").stderr
    assert f"{Path('ann/0.npz')} looks more like cat" in told and told.count("looks more like") == 1


def test_check_scores_each_clip_against_the_others(people):
    before = Path("gallery.db").read_bytes()
    counts = {"walks": 2, "scored": 2, "first": 2, "named": 2, "misnamed": 0, "mistaken": ANY, "confused_with": []}
    assert rows("gallery", "check") == [{"name": name, **counts} for name in NAMES]
    result = gaitpipe("gallery", "check")
    assert "right for 6 of 6 walks" in result.stderr and "Chance is 33%" in result.stderr
    assert result.stdout.splitlines()[1].split() == ["ann", "2", "2", "2", "2", "0", "-"]
    assert Path("gallery.db").read_bytes() == before


def test_check_never_scores_a_clip_against_its_own_passes():
    for name in ("ann", "bob"):
        clip(f"people/{name}/1.npz", name, 0, 1)
    gaitpipe("enroll", "people")
    assert [(row["walks"], row["scored"]) for row in rows("gallery", "check")] == [(2, 0), (2, 0)]
    assert "2 of 2 people have one clip" in gaitpipe("gallery", "check").stderr


def test_check_never_scores_a_clip_against_its_trimmed_copy():
    for name in ("ann", "bob"):
        whole = ideal_track(name, seconds=5)
        part = replace(whole, **{key: getattr(whole, key)[8:] for key in ("frames", "times", "keypoints", "boxes")})
        for number, track in enumerate((whole, part)):
            native.save(ideal(track), f"people/{name}/{number}.npz")
    gaitpipe("enroll", "people")
    assert [row["scored"] for row in rows("gallery", "check")] == [0, 0]


def test_clips_are_told_apart_by_content_and_names_as_they_are_stored():
    for seed in range(2):
        told = gaitpipe("enroll", Path(clip("people/Zoe\u0308  B/today.npz", "ann", seed)).parent.parent).stderr
    assert "Zoë B 2 2 6.0" in " ".join(told.split())


def test_check_needs_a_gallery():
    assert "no gallery" in gaitpipe("gallery", "check", status=1).stderr
