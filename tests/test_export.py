import csv
import json
import pickle
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaitmodels.formats import native
from gaitmodels.skeleton import Track
from pipeline import datasets
from pipeline.exporting import FORMATS, export
from pipeline.importing import import_poses
from tests import others
from tests.cast import gaitpipe, ideal, ideal_track, rows

WITH_JOINTS = [name for name in FORMATS if name != "mot"]


@st.composite
def files(draw):
    """Tracks with any ids, gaps, missing joints and uneven times."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    clock = rng.uniform(0.01, 0.1, 12).cumsum()
    tracks = []
    for number in sorted(draw(st.sets(st.integers(0, 50), min_size=1, max_size=3))):
        frames = np.array(sorted(draw(st.sets(st.integers(0, 11), min_size=1))))
        keypoints = rng.random((len(frames), 17, 3)) * (640, 480, 1) * draw(st.sampled_from([1, 0.001]))
        keypoints *= rng.random((len(frames), 17, 1)) < draw(st.sampled_from([1, 0.5, 0.02]))
        boxes = rng.random((len(frames), 5), "f") * np.float32([300, 200, 640, 480, 1])
        tracks.append(Track(number, frames, clock[frames], keypoints.astype("f"), boxes, draw(st.integers(0, 2))))
    pose = draw(st.sampled_from(["blazepose", '=a "b", c', "'é"]))
    return native.Skeletons(tuple(tracks), {"pose": pose}, draw(st.none() | st.just((640, 480))), 12)


def assert_same(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        for field in fields(Track):
            np.testing.assert_array_equal(getattr(one, field.name), getattr(other, field.name))


@pytest.mark.parametrize("name", WITH_JOINTS)
@settings(max_examples=15)
@given(files())
def test_export_then_import_gives_the_same_tracks(name, skeletons):
    with TemporaryDirectory() as folder:
        native.save(skeletons, Path(folder, "a.mp4.npz"))
        export(Path(folder, "a.mp4.npz"), name, Path(folder, "exported"))
        results = import_poses(name, Path(folder, "exported"), Path(folder, "back"))
        assert {(result.status, result.fps) for result in results} == {("ok", None)}
        back = [native.load(result.skeletons) for result in results]
    assert {(own.pose, own.size) for own in back} == {(skeletons.pose, skeletons.size)}
    assert_same(sorted((track for own in back for track in own.tracks), key=lambda track: track.id), skeletons.tracks)


def test_a_walker_is_known_after_the_round_trip(gallery, ann_skeletons):
    native.save(ann_skeletons, "clips/clip.mp4.npz")
    for name in WITH_JOINTS:
        gaitpipe("export", "clips/clip.mp4.npz", "--format", name, "--out", name)
        gaitpipe("import", name, name, "--out", f"clips/{name}")
    answers = rows("identify", "clips")
    assert [(row["identity"], row["candidates"]) for row in answers] == [("ann", answers[0]["candidates"])] * 5


@pytest.fixture
def track():
    """In a.mp4.npz, with no row for frame 2 and no left ear in frame 0."""
    whole = ideal_track(seconds=0.2)
    kept = {name: getattr(whole, name)[[0, 1, 3]] for name in ("frames", "times", "keypoints", "boxes")}
    kept["keypoints"][0, 3, 2] = 0
    native.save(replace(ideal(replace(whole, **kept), pose="=1+1"), frames=5), "a.mp4.npz")
    return native.load("a.mp4.npz").tracks[0]


def test_openpose_has_a_file_for_every_frame(track):
    export("a.mp4.npz", "openpose", "json")
    frames = [json.loads(Path(f"json/a_{number:012}_keypoints.json").read_text())["people"] for number in range(5)]
    assert list(map(len, frames)) == [1, 1, 0, 1, 0] and frames[0][0]["person_id"] == [1]
    wanted = others.laid_out(track.keypoints[0], 18)
    wanted[others.NAMES[18].index("left_ear")] = 0
    np.testing.assert_allclose(frames[0][0]["pose_keypoints_2d"], wanted.ravel(), rtol=1e-6)


def test_coco_has_the_keys_that_scorers_read(track):
    export("a.mp4.npz", "coco", "a.json")
    entries = json.loads(Path("a.json").read_text())
    assert [(e["image_id"], e["category_id"], e["track_id"], e["score"]) for e in entries] == [
        (frame, 1, 1, 1) for frame in (0, 1, 3)
    ]
    np.testing.assert_array_equal(np.float32(entries[2]["keypoints"]), track.keypoints[2].ravel())
    left, top, right, bottom, _ = track.boxes[2]
    np.testing.assert_allclose(entries[2]["bbox"], (left, top, right - left, bottom - top), atol=1e-3)


def test_csv_names_its_columns_and_holds_no_formula(track):
    export("a.mp4.npz", "csv", "a.csv")
    last = list(csv.DictReader(Path("a.csv").read_text().splitlines()))[-1]
    assert (last["frame"], last["time"], last["track"], last["pose"]) == ("3", "0.12", "1", "'=1+1")
    assert np.float32(last["right_knee_y"]) == track.keypoints[2, 14, 1]


def test_opengait_pickles_are_plain_arrays_for_any_numpy(track):
    labels = {"subject": "../001", "condition": "nm-01", "view": "090"}
    native.save(replace(native.load("a.mp4.npz"), labels=labels), "a.mp4.npz")
    export("a.mp4.npz", "opengait", "tree")
    data = Path("tree/_._001/nm-01/090/090.pkl").read_bytes()
    np.testing.assert_array_equal(array := pickle.loads(data), track.keypoints, strict=True)
    assert array.flags.writeable and b"core" not in data


def test_opengait_gives_no_name_to_a_bystander():
    ann, bob = ideal_track("ann"), ideal_track("bob")
    far = replace(bob, keypoints=bob.keypoints * (0.4, 0.4, 1), boxes=bob.boxes * (0.4, 0.4, 0.4, 0.4, 1))
    for name, tracks in {"alone": [ann], "monday/far": [far, ann], "two": [ann, bob]}.items():
        native.save(ideal(*tracks), f"skeletons/ann/{name}.mp4.npz")
    assert (
        "2 of its 2 tracks may not be ann"
        in gaitpipe("export", "skeletons", "--format", "opengait", "--out", "t").stderr
    )
    assert sorted(path.relative_to("t").as_posix() for path in Path("t").glob("*/*")) == [
        "ann/alone",
        "ann/monday-far",
        "unnamed-ann-monday-far-1/monday-far",
        "unnamed-ann-two-1/two",
        "unnamed-ann-two-2/two",
    ]


def test_a_stray_track_does_not_come_back_as_the_subject():
    labels = {"subject": "075", "condition": "nm-01", "view": "090"}
    walk = ideal(ideal_track(), ideal_track("bob", seconds=0.2))
    native.save(replace(walk, labels=labels), "in/075/075-nm-01-090.npz")
    gaitpipe("export", "in", "--format", "opengait", "--out", "tree")
    gaitpipe("import", "opengait", "tree", "--out", "again")
    found = datasets.listing("again", "casia-b")
    assert [own.name for own in found.labels] == ["075/nm-01/090"] and found.strays == 1
    assert len(native.load("again" / found.files[0]).tracks[0].times) == len(walk.tracks[0].times)


def test_a_folder_keeps_its_subfolders_and_a_bad_file_stops_no_other():
    for name in ("ann/a.mp4.npz", "ann/a.avi.npz", "bob/a.npz"):
        native.save(ideal(ideal_track(seconds=0.2, seed=len(name) + ("avi" in name))), Path("skeletons", name))
    others.save("skeletons/ann/0.npz", b"damaged")
    assert "0.npz is damaged" in gaitpipe("export", "skeletons", "--format", "csv", "--out", "out", status=1).stderr
    written = sorted(path.as_posix() for path in Path("out").glob("*/*"))
    assert written == ["out/ann/a.avi.csv", "out/ann/a.mp4.csv", "out/bob/a.csv"]


@pytest.mark.parametrize("name", FORMATS)
def test_an_export_replaces_nothing_unasked(name, track):
    def run(*more, status=0):
        gaitpipe("export", "a.mp4.npz", "--format", name, "--out", "out", *more, status=status)
        return {path: path.read_bytes() for path in [Path("out"), *Path("out").rglob("*")] if path.is_file()}

    before = run()
    assert run() == before
    native.save(ideal(ideal_track("bob", seconds=0.4)), "a.mp4.npz")
    assert run(status=2) == before
    if Path("out").is_file():
        assert run("--force") != before
    else:
        assert run("--force", status=2) == before
    gaitpipe("export", "a.mp4.npz", "--format", name, "--out", "a.mp4.npz", "--force", status=2)
    assert len(native.load("a.mp4.npz").tracks[0].frames) == 10


def test_walks_with_the_same_labels_both_reach_a_tree():
    for seed in (1, 2):
        walk = replace(ideal(ideal_track(seed=seed)), labels={"subject": "ann", "condition": "nm", "view": "090"})
        native.save(walk, f"walks/ann/{seed}.npz")
    for _ in range(2):
        gaitpipe("export", "walks", "--format", "opengait", "--out", "tree")
    assert sorted(file.parts[2] for file in Path("tree").rglob("*.pkl")) == ["nm", "nm-2"]
