import os
import shutil
import sqlite3
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.formats import native
from pipeline import embed
from pipeline.enroll import enroll
from pipeline.gallery import Gallery
from pipeline.identify import Candidate, Identification, Identifier, _doubt, _one_place_at_a_time, identify
from pipeline.video import Video
from tests.cast import gaitpipe, ideal, ideal_track, names, rows

WALK = ideal_track()


def save(path, *tracks, **options):
    native.save(ideal(*tracks, **options), path)
    return Path(path)


def later(track, seconds, **changes):
    return replace(track, times=track.times + seconds, **changes)


def smaller(track, share):
    return replace(track, keypoints=track.keypoints * np.float32([share, share, 1]), boxes=track.boxes * share)


@pytest.fixture
def people():
    """Ann and Bob, enrolled from skeleton files."""
    for name in ("ann", "bob"):
        save(f"people/{name}/1.npz", ideal_track(name))
    gaitpipe("enroll", "people")
    return Path("gallery.db")


def test_the_table_and_the_json(gallery, ann_clip):
    [row] = rows("identify", f"{ann_clip.parent}/./{ann_clip.name}")
    assert list(row) == ["video", "track", "start", "end", "identity", "reason", "candidates"]
    assert (row["video"], row["identity"], row["reason"]) == (f"{ann_clip.parent}/./{ann_clip.name}", "ann", None)
    first, second = row["candidates"]
    result = gaitpipe("identify", ann_clip)
    assert result.stdout.splitlines()[2].split() == [
        "1", "0.0-3.0", "ann", f"{first['score']:.2f}", "bob", f"{second['score']:.2f}",
    ]  # fmt: skip
    assert "blazepose poses, shipped encoder" in result.stderr


def test_identify_stores_nothing(gallery, ann_clip):
    before = gallery.read_bytes()
    assert [answer.identity for answer in identify(ann_clip)] == ["ann"]
    assert list(Path().iterdir()) == [Path("gallery.db")] and gallery.read_bytes() == before


def test_render_draws_on_every_frame(gallery, ann_clip):
    gaitpipe("identify", ann_clip, "--render", "out/named.mp4")
    drawn, original = list(Video(Path("out/named.mp4"))), list(Video(ann_clip))
    np.testing.assert_allclose([frame.time for frame in drawn], [frame.time for frame in original], atol=1e-3)
    assert all((np.abs(frame.image - np.array([0, 200, 255])).max(-1) < 40).sum() > 500 for frame in drawn)
    gaitpipe("identify", ann_clip, "--render", "out/named.mp4")
    for precious in (ann_clip, shutil.copy(ann_clip, "monday.mp4"), gallery):
        assert "would be lost" in gaitpipe("identify", ann_clip, "--render", precious, status=2).stderr
    assert "one video" in gaitpipe("identify", ann_clip, ann_clip, "--render", "a.mp4", status=2).stderr


def test_a_bad_clip_does_not_stop_the_others(people):
    Path("bad.npz").write_text("junk")
    save("other.npz", ideal_track(), pose="yolo")
    result = gaitpipe("identify", "bad.npz", "other.npz", save("ann.npz", ideal_track(seed=1)), status=1)
    assert "bad.npz is damaged" in result.stderr and "cannot be compared" in result.stderr
    assert result.stdout.startswith("ann.npz")
    assert [row["status"] for row in rows("enroll", "--name", "ann", "other.npz", "ann.npz", status=1)] == [
        "failed",
        "ok",
    ]


def test_one_name_is_not_given_to_two_people_at_once(people):
    walk = ideal_track(seed=1)
    assert names(save("apart.npz", walk, later(walk, 10))) == ["ann", "ann"]
    assert names(save("together.npz", walk, later(walk, 1))) == [None, None]


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from("ab"), st.floats(0.6, 0.9)), max_size=8))
def test_no_two_tracks_in_view_together_keep_one_name(sightings):
    answers = {
        later(WALK, start): Identification("", number, start, start + 3, name, None, (Candidate(name, score),))
        for number, (start, name, score) in enumerate(sightings)
    }
    named = [(track, own) for track, own in zip(answers, _one_place_at_a_time(answers), strict=True) if own.identity]
    assert not any(
        a.overlap(b) > 0 and one.identity == other.identity for (a, one), (b, other) in combinations(named, 2)
    )
    assert len(named) == 1 or len(sightings) != 1


def test_two_equal_matches_give_no_name():
    assert "about equally" in _doubt((Candidate("ann", 0.99), Candidate("bob", 0.98)), 0.5)
    assert _doubt((Candidate("ann", 0.99), Candidate("bob", 0.9)), 0.5) is None


def test_the_false_match_rate_sets_the_threshold(people):
    clip = save("ann.npz", ideal_track(seed=1))
    strict, usual, lax = (Identifier(false_match_rate=rate).threshold for rate in (1e-4, 0.01, 0.1))
    assert strict > usual > lax and Identifier().threshold == usual
    for typed in ("0.0001", "0.01%", " 1e-4"):
        told = gaitpipe("identify", clip, "--false-match-rate", typed).stderr
        assert f"needs {strict:.2f}, for a false match rate of 0.01%" in told
    for typed in ("1", "0", "-0.01", "nan", "50%", "0,01", "%"):
        assert "0.0" in gaitpipe("identify", clip, "--false-match-rate", typed, status=2).stderr


def test_another_estimator_asks_for_more(people):
    gaitpipe("enroll", "--name", "ann", save("a.npz", ideal_track(), pose="hrnet"), "--gallery", "other.db")
    gaitpipe("enroll", "--name", "ann", "people/ann", "--gallery", "own.db")
    assert Identifier("other.db").threshold > Identifier("own.db").threshold
    assert "unverified" in gaitpipe("identify", "a.npz", "--gallery", "other.db").stderr


def test_every_pass_of_the_one_walker_is_enrolled():
    there, back = ideal_track(), later(ideal_track(heading=np.pi, seed=1), 5)
    [row] = rows("enroll", "--name", "ann", save("a.npz", there, smaller(ideal_track("bob"), 0.4), back))
    assert row["walks"] == 2


@pytest.mark.parametrize(("first", "second", "pose"), [("ann", "bob", "simulated"), ("bob", "cat", "vitpose")])
def test_two_people_one_after_the_other_are_not_one_walker(first, second, pose):
    clip = save("a.npz", ideal_track(first), later(ideal_track(second), 5, outfit=1), pose=pose)
    assert "seem to be different people" in gaitpipe("enroll", "--name", "ann", clip, status=1).stderr
    assert not Path("gallery.db").exists()


def test_a_bystander_is_not_enrolled_when_the_subject_stands_still():
    walk = ideal_track()
    standing = replace(walk, keypoints=walk.keypoints[[30] * 75], boxes=walk.boxes[[30] * 75])
    clip = save("a.npz", standing, smaller(ideal_track("bob"), 0.4))
    assert "the walker a bystander" in gaitpipe("enroll", "--name", "ann", clip, status=1).stderr
    assert "no usable track 1" in gaitpipe("enroll", "--name", "ann", clip, "--track", 1, status=1).stderr


def test_someone_cut_off_may_be_the_subject_but_someone_standing_by_is_not():
    walk, other = ideal_track(), ideal_track("bob")
    hidden = replace(other, keypoints=other.keypoints * np.float32([1, 1, 0.1]))
    assert "track 2 cannot be used" in gaitpipe("enroll", "--name", "a", save("a.npz", walk, hidden), status=1).stderr
    standing = replace(other, keypoints=other.keypoints[[30] * 75], boxes=other.boxes[[30] * 75])
    assert rows("enroll", "--name", "a", save("b.npz", walk, standing))[0]["walks"] == 1


def test_an_estimators_folder_is_not_a_person():
    save("skeletons/blazepose/ann/a.npz", ideal_track())
    assert "skeletons/blazepose is an estimator's" in gaitpipe("enroll", "skeletons", status=2).stderr


def test_forget_lists_every_copy_that_was_enrolled(people):
    gaitpipe("enroll", shutil.copytree("people", "backup"))
    assert len(gaitpipe("gallery", "forget", "ann", "--yes", "--purge").stdout.splitlines()) == 2
    assert [path.parent.name for path in Path().rglob("*.npz")] == ["bob", "bob"]


def test_two_in_view_together_do_not_get_one_name_in_two_calls():
    beside = ideal_track("bob")
    clip = save("two.npz", WALK, replace(beside, boxes=beside.boxes + np.float32([0, 900, 0, 900, 0])))
    native.save(replace(native.load(clip), source={"sha256": "ab" * 32}), clip)
    gaitpipe("enroll", "--name", "ann", clip, "--track", 1)
    assert "beside track 1" in gaitpipe("enroll", "--name", "ann", clip, "--track", 2, status=1).stderr
    gaitpipe("enroll", "--name", "bob", clip, "--track", 2)
    assert [person.walks for person in Gallery().people()] == [1, 1]


def test_a_folder_lists_what_it_leaves_out():
    save("people/ann/day/1.npz", ideal_track())
    save("people/ann/two.npz", ideal_track(seed=1), ideal_track("bob"))
    save("people/loose.npz", ideal_track("cat"))
    assert [(row["name"], row["status"]) for row in rows("enroll", "people")] == [
        ("ann", "ok"), ("ann", "left out"), (None, "left out"),
    ]  # fmt: skip
    assert "--name" in gaitpipe("enroll", "people/loose.npz", status=2).stderr


def test_a_walk_counts_once_and_has_one_owner(people):
    assert [row["status"] for row in rows("enroll", "people")] == ["duplicate"] * 2
    assert "enrolled as ann" in gaitpipe("enroll", "--name", "cat", "people/ann", status=1).stderr
    assert [(row["name"], row["walks"]) for row in rows("gallery", "list")] == [("ann", 1), ("bob", 1)]


def test_enrolments_at_the_same_time_all_land():
    clips = {name: save(f"{name}.npz", ideal_track(name)) for name in ("ann", "bob", "cat")}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: enroll(clips[name], name=name), clips))
    assert [person.name for person in Gallery().people()] == list(clips)


def test_names_stay_text(people):
    name = 'Zoë "O\'Hara"; DROP TABLE people; -- 歩'
    gaitpipe("gallery", "rename", "ann", unicodedata.normalize("NFD", f" {name} "))
    assert names(save("a.npz", ideal_track(seed=1))) == [name]
    assert "already has" in gaitpipe("gallery", "rename", "bob", name, status=1).stderr
    assert "Did you mean bob" in gaitpipe("gallery", "rename", "bobb", "x", status=1).stderr
    for bad in ("", " ", "a\x1b[2J"):
        gaitpipe("gallery", "rename", "bob", bad, status=2)


def test_forget_leaves_no_trace(people):
    gaitpipe("enroll", "--name", "Wilhelmina", save("Wilhelmina/a.npz", ideal_track("cat")))
    with closing(sqlite3.connect(people)) as db:
        blobs = db.execute("SELECT data, embedding FROM skeletons JOIN walks ON walk = id ORDER BY id").fetchall()[-1]
    traces = [b"Wilhelmina", blobs[0][5000:5040], blobs[1][:40]]
    gaitpipe("gallery", "forget", "Wilhelmina", input="n\n", status=1)
    assert all(trace in people.read_bytes() for trace in traces)
    result = gaitpipe("gallery", "forget", "Wilhelmina", "--yes")
    assert Path(result.stdout.strip()).samefile("Wilhelmina/a.npz")
    assert not any(trace in people.read_bytes() for trace in traces)
    assert list(Path().glob("gallery.db*")) == [people] and len(Gallery().people()) == 2


def test_purge_deletes_skeleton_files_but_no_video_and_nobody_elses(videos):
    Path("videos").mkdir()
    Path("videos/ann").symlink_to(videos / "ann")
    gaitpipe("extract", "videos")
    gaitpipe("enroll", "videos")
    save("skeletons/blazepose/ann/2.mp4.npz", ideal_track("bob"))
    assert "skeletons/blazepose/ann." in gaitpipe("gallery", "forget", "ann", "--yes", "--purge").stderr
    assert [path.name for path in Path("skeletons/blazepose/ann").iterdir()] == ["2.mp4.npz"]
    assert len(list((videos / "ann").iterdir())) == 2
    assert "nobody in it" in gaitpipe("identify", videos / "ann", status=1).stderr


def test_forget_finds_skeleton_files_that_were_made_later(gallery, videos):
    gaitpipe("extract", videos / "ann" / "1.mp4", videos / "bob" / "2.mp4", "--pose", "yolo")
    gaitpipe("gallery", "forget", "ann", "--yes", "--purge")
    assert [path.name for path in Path("skeletons/yolo").iterdir()] == ["2.mp4.npz"]


def test_reindex_keeps_walks_that_an_encoder_cannot_use(people):
    encoder = Bundle.load().module()
    encoder.spec = replace(encoder.spec, cleaning=replace(encoder.spec.cleaning, min_seconds=5.0))
    Path("strict.safetensors").write_bytes(Bundle.pack(encoder, Bundle.load().calibration, "strict").data)
    assert (
        "ann: this encoder cannot use 1 walk"
        in gaitpipe("gallery", "reindex", "--encoder", "strict.safetensors").stderr
    )
    gaitpipe("gallery", "reindex")
    assert names(save("a.npz", ideal_track(seed=1))) == ["ann"]


def test_a_gallery_outlives_the_shipped_encoder(people, monkeypatch):
    before = rows("identify", clip := save("a.npz", ideal_track(seed=1)))
    monkeypatch.setattr(Bundle, "load", None)
    assert rows("identify", clip) == before and rows("enroll", "--name", "ann", clip)[0]["status"] == "ok"


def test_each_pass_is_cleaned_and_embedded_once(monkeypatch):
    clip = save("a.npz", ideal_track(), later(ideal_track(heading=np.pi, seed=1), 5))
    for step in ("clean", "embed"):
        monkeypatch.setattr(embed, step, Mock(wraps=getattr(embed, step)))
    assert rows("enroll", "--name", "ann", clip)[0]["walks"] == embed.clean.call_count == embed.embed.call_count == 2


def test_a_missing_foreign_newer_or_damaged_gallery_is_named(people):
    assert "no gallery at none.db" in gaitpipe("gallery", "list", "--gallery", "none.db", status=1).stderr
    with closing(sqlite3.connect("other.db")) as db:
        db.execute("CREATE TABLE mine (a)")
    before = Path("other.db").read_bytes()
    assert "not a gaitpipe gallery" in gaitpipe("enroll", "people", "--gallery", "other.db", status=1).stderr
    assert Path("other.db").read_bytes() == before and not Path("none.db").exists()
    with closing(sqlite3.connect(people)) as db:
        db.execute("PRAGMA user_version = 2")
    assert "Upgrade" in gaitpipe("gallery", "list", status=1).stderr
    people.write_bytes(people.read_bytes()[:5000])
    assert "gallery.db is damaged" in gaitpipe("gallery", "list", status=1).stderr


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_biometric_files_are_private(people):
    assert {path.stat().st_mode & 0o777 for path in (people, Path("people/ann/1.npz"))} == {0o600}


def test_a_pass_counts_once_whichever_detector_saw_it(gallery, videos):
    again = (videos / "ann" / "1.mp4", "--detector", "blazepose")
    assert rows("enroll", "--name", "ann", *again)[0]["status"] == "duplicate"
    assert "enrolled as ann" in rows("enroll", "--name", "bob", *again, status=1)[0]["message"]


def test_folders_that_bear_peoples_names_are_private():
    save("people/ann/1.npz", WALK)
    assert {Path(folder).stat().st_mode & 0o777 for folder in ("people", "people/ann")} == {0o700}


def test_a_moved_video_is_neither_trained_on_nor_enrolled_and_forget_names_the_run():
    for number, file in enumerate(("ann/1", "ann/2", "ann/3", "bob/1", "bob/2")):
        walk = ideal(ideal_track(file[:3], seed=number))
        native.save(replace(walk, source={"sha256": str(number) * 64}), f"people/{file}.npz")
    for original, copy in (("ann/3", "bob/moved"), ("bob/1", "bob/renamed")):
        shutil.copy(f"people/{original}.npz", f"people/{copy}.npz")
    told = gaitpipe("train", "--data", "people", "--recipe", "small", "--model", "strider").stderr
    assert "filed as ann/3.npz and bob/moved.npz" in told and "another file has the same video" in told
    assert [person.walks for person in Gallery().people()] == [2, 2]
    gaitpipe("gallery", "rename", "ann", "anne")
    assert "runs/strider-1" in gaitpipe("gallery", "forget", "anne", "--yes").stderr


def test_purge_leaves_no_folder_of_theirs_and_names_the_reports_that_have_them():
    for file in ("ann/monday/1", "ann/2", "bob/1", "bob/2"):
        save(f"skeletons/simulated/{file}.npz", ideal_track(file[:3], seed=int(file[-1])))
    gaitpipe("enroll", "skeletons/simulated")
    Path("reports/one").mkdir(parents=True)
    Path("reports/one/report.json").write_text('{"left_out": {"ann/3": "joanna"}}')
    assert "reports/one" in gaitpipe("gallery", "forget", "ann", "--yes", "--purge").stderr
    gaitpipe("gallery", "rename", "bob", "anna")
    assert "reports" not in gaitpipe("gallery", "forget", "anna", "--yes", "--purge").stderr
    assert not Path("skeletons").exists()


def test_purge_never_removes_the_working_folder(tmp_path, monkeypatch):
    native.save(replace(ideal(WALK), source={"sha256": "unknown"}), "ann/walks/1.npz")
    monkeypatch.chdir("ann/walks")
    gaitpipe("enroll", "--name", "ann", "1.npz", "--gallery", tmp_path / "g.db")
    gaitpipe("gallery", "forget", "ann", "--yes", "--purge", "--gallery", tmp_path / "g.db")
    assert not list((tmp_path / "ann/walks").iterdir()) and not Gallery(tmp_path / "g.db").people()


def test_a_gallery_starts_as_a_copy_only_where_none_has_been_started(people):
    assert Gallery("new.db").start_as(Gallery()) and Gallery("new.db").people() == Gallery().people()
    Gallery("new.db").forget("ann")
    assert not Gallery("new.db").start_as(Gallery()) and [one.name for one in Gallery("new.db").people()] == ["bob"]
