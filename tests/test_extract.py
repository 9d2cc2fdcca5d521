import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gaitmodels.formats import native
from gaitmodels.skeleton import body_height
from pipeline import runtime, track, weights
from pipeline.crop import Crop
from pipeline.detect import load_detector
from pipeline.detect.yolo import import_ultralytics
from pipeline.device import choose_device
from pipeline.extract import Extractor
from pipeline.pose import load_estimator
from pipeline.split import cuts
from pipeline.video import write_video
from tests import cast
from tests.cast import actor, encode, gaitpipe, grey, rows, shot

ESTIMATORS = ("blazepose", "yolo")  # whose released weights the tests can get


@pytest.mark.parametrize("detector", ["yolo", "blazepose"])
@pytest.mark.parametrize("pose", ESTIMATORS)
def test_every_frame_gets_the_true_joints(pose, detector):
    filmed = shot(actor("bob", heading=0.5), seconds=1.5)
    write_video(Path("a.mp4"), filmed)
    skeletons = Extractor(pose, detector)("a.mp4")
    [found] = skeletons.tracks
    assert found.frames.tolist() == list(range(filmed.frames)) and skeletons.size == cast.SIZE
    errors = np.linalg.norm(found.keypoints[..., :2] - filmed.joints[0], axis=-1)
    assert np.median(errors / body_height(filmed.joints[0])[:, None]) < 0.035


def test_a_small_walker_in_a_large_picture_is_found_from_the_first_frame(extractor):
    write_video(Path("a.mp4"), shot(actor("ann"), seconds=1.5, size=(1280, 720), focal=330))
    [found] = extractor("a.mp4").tracks
    assert len(found.times) >= 43 and np.median(found.boxes[:, 3] - found.boxes[:, 1]) < 70


@pytest.mark.parametrize("pose", ESTIMATORS)
def test_a_pose_does_not_depend_on_its_batch_mates(pose, ann_frames, ann_skeletons):
    estimator, boxes = load_estimator(pose), ann_skeletons.tracks[0].boxes[:, :4]
    other_video = ann_frames[40][:, :500].copy()
    together = estimator([ann_frames[0], ann_frames[1], other_video], [boxes[[0, 0]], boxes[:0], boxes[[40]]])
    assert together.shape == (3, 17, 3)
    np.testing.assert_allclose(together[2:], estimator([other_video], [boxes[[40]]]), atol=1e-3)
    assert estimator([], []).shape == (0, 17, 3)
    assert estimator(grey(1), [np.float32([[40, 10, 80, 110]])])[..., 2].max() < 0.2


@pytest.mark.parametrize(("precision", "pixels"), [("f32", 0.05), ("auto", 3)])
def test_converted_yolo_agrees_with_ultralytics(ann_frames, precision, pixels):
    detector = load_detector("yolo", choose_device("cpu", precision))
    ours = detector.scan(ann_frames[45], 640)
    [theirs] = import_ultralytics().YOLO(str(weights.YOLO.path)).predict(ann_frames[45][..., ::-1].copy(), device="cpu")
    np.testing.assert_allclose(ours.boxes[0], theirs.boxes.xyxy[0], atol=pixels)
    np.testing.assert_allclose(ours.keypoints[0], theirs.keypoints.data[0], atol=pixels)


def test_a_detector_without_joints_still_tracks(ann_clip, ann_skeletons, monkeypatch):
    from ultralytics.nn.modules import Detect
    from ultralytics.nn.tasks import torch_safe_load

    monkeypatch.setenv("GAITPIPE_CACHE", str(Path("cache").absolute()))
    model = torch_safe_load(str(weights.YOLO.path), safe_only=True)[0]["model"]
    head = model.model[-1]
    head.__class__ = Detect
    del head.cv4, head.kpt_shape
    torch.save({"model": model}, "boxes.pt")
    [found] = Extractor(detector="boxes.pt")(ann_clip).tracks
    np.testing.assert_allclose(found.keypoints, ann_skeletons.tracks[0].keypoints, atol=1)


class Payload:
    def __reduce__(self):
        return os.mkdir, ("pickle-ran",)


def test_a_checkpoint_with_code_is_refused(ann_clip):
    torch.save({"model": Payload()}, "bad.pt")
    assert "bad.pt is not an Ultralytics" in gaitpipe("extract", ann_clip, "--detector", "bad.pt", status=1).stderr
    assert not Path("pickle-ran").exists()


@given(st.floats(60, 140), st.floats(60, 140), st.floats(30, 400))
def test_a_crop_maps_back_to_the_frame(x, y, height):
    rows_, columns = np.indices((200, 200)) + 0.5
    image = np.exp(-((columns - x) ** 2 + (rows_ - y) ** 2) / 18).astype(np.float32)
    crop = Crop.around(np.array([x - 9, y - height / 2, x + 5, y + height / 2]), (96, 160), (3, 1.25))
    patch = crop.cut(image, 0)[0]
    centre = ((np.indices(patch.shape)[::-1] + 0.5) * patch).sum((1, 2)) / patch.sum()
    np.testing.assert_allclose(crop.to_frame(centre), (x, y), atol=0.1)


def test_a_track_is_cut_where_it_changes_person():
    times = np.arange(100) / 25
    box, colours = np.array([0, 0, 40, 100.0]), np.zeros((100, 3, 3))
    straight = box + np.outer(times * 80, (1, 0, 1, 0))
    assert cuts(times, straight, colours) == []
    assert cuts(times, box + np.outer(np.abs(times - 2) * 80, (1, 0, 1, 0)), colours) == [pytest.approx(50, abs=3)]
    assert cuts(times, straight, colours + 0.5 * (times >= 2)[:, None, None]) == [pytest.approx(50, abs=3)]


def test_too_many_people_are_refused(ann_clip, monkeypatch):
    monkeypatch.setattr(track, "MAX_PEOPLE", 0)
    [row] = rows("extract", ann_clip, status=1)
    assert "clip.mp4" in row["message"] and "limit of 0 people" in row["message"]


def test_a_second_extract_runs_no_network(videos, monkeypatch):
    first = rows("extract", videos / "ann")
    assert [(row["status"], row["skeletons"]) for row in first] == [
        ("ok", str(Path(f"skeletons/blazepose/{number}.mp4.npz"))) for number in (1, 2)
    ]
    monkeypatch.setattr(runtime.Network, "__call__", lambda *_: pytest.fail("a network ran"))
    assert rows("extract", videos / "ann") == [{**row, "status": "cached"} for row in first]


def test_the_cache_follows_content_and_settings():
    encode("a.mp4", grey(5))
    gaitpipe("extract", "a.mp4", "--out", "out")
    encode("a.mp4", grey(6))
    assert [(row["status"], row["frames"]) for row in rows("extract", "a.mp4", "--out", "out")] == [("ok", 6)]
    before = Path("out/a.mp4.npz").read_bytes()
    encode("0.mp4", grey(5))
    message = gaitpipe("extract", "0.mp4", "a.mp4", "--out", "out", "--pose", "yolo", status=2).stderr
    assert "pose was blazepose and is yolo" in message and "--force" in message
    assert Path("out/a.mp4.npz").read_bytes() == before and not Path("out/0.mp4.npz").exists()
    gaitpipe("extract", "a.mp4", "--out", "out", "--pose", "yolo", "--force")
    assert native.load("out/a.mp4.npz").pose == "yolo"
    Path("out/a.mp4.npz").write_bytes(before[:100])
    assert "--force" in gaitpipe("extract", "a.mp4", "--out", "out", status=1).stderr
    assert rows("extract", "a.mp4", "--out", "out", "--force")[0]["status"] == "ok"


def test_a_file_of_any_precision_is_current_unless_f32_is_asked_for():
    [row] = rows("extract", encode("a.mp4", grey(2)), "--precision", "f32")
    made = (skeletons := native.load(row["skeletons"])).made
    assert made["precision"] == "f32"
    native.save(replace(skeletons, made=made | {"precision": "f16"}), row["skeletons"])
    assert rows("extract", "a.mp4")[0]["status"] == "cached"
    assert "precision was f16" in gaitpipe("extract", "a.mp4", "--precision", "f32", status=2).stderr


def test_inputs_that_share_an_output_are_refused():
    clips = [encode(f"{folder}/a.mp4", grey(2)) for folder in ("x", "y")]
    assert "would both be written" in gaitpipe("extract", *clips, status=2).stderr
    assert not Path("skeletons").exists()
    assert len(rows("extract", clips[0], clips[0].absolute())) == 1
    assert rows("extract", clips[1])[0]["status"] == "cached"  # a copy
    assert "from another video" in gaitpipe("extract", encode("z/a.mp4", grey(3)), status=2).stderr


def test_no_output_replaces_an_input():
    shutil.copy(encode("a.mp4", grey(2)), "a.mp4.npz")
    assert "both an input" in gaitpipe("extract", "a.mp4", "a.mp4.npz", "--out", ".", "--force", status=2).stderr


def test_unreadable_files_are_named_and_the_others_done():
    whole = encode("in/c.mp4", grey()).read_bytes()
    Path("in/a.mp4").write_bytes(b"not a video")
    Path("in/b.mp4").write_bytes(whole[: len(whole) // 3])
    result = gaitpipe("extract", "in", "missing.mp4", status=1)
    assert "a.mp4 is not a video" in result.stderr and "b.mp4 is not a video, or it was cut off" in result.stderr
    assert "missing.mp4 cannot be read: No such file" in result.stderr
    assert [path.name for path in Path("skeletons/blazepose").iterdir()] == ["c.mp4.npz"]


def test_folders_as_people_keep_them():
    wanted = ["Zoë Å/a b.MP4", "a.avi", "a.mp4", "x:y.mp4", "歩行/%d.mp4"]
    for name in wanted:
        encode(Path("in", name), grey(2))
    for name in (".DS_Store", "._a.mp4", "notes.txt"):
        Path("in", name).write_text("not a video")
    Path("in/loop").symlink_to(Path("in").absolute())
    found = rows("extract", "in", "--out", "out")
    assert [(row["skeletons"], row["status"]) for row in found] == [(f"out/{name}.npz", "ok") for name in wanted]


def test_wrong_calls():
    Path("empty").mkdir()
    encode("a.mp4", grey(2))
    assert [row["status"] for row in rows("extract", "empty", "a.mp4", status=1)] == ["failed", "ok"]
    assert "holds no videos" in gaitpipe("extract", "empty", status=1).stderr
    Path("notes.txt").write_text("notes\n" * 999)
    assert "not a video" in gaitpipe("extract", "notes.txt", status=1).stderr
    assert "blazepose, yolo" in gaitpipe("extract", "a.mp4", "--pose", "other", status=2).stderr
    assert "yolo, blazepose" in gaitpipe("extract", "a.mp4", "--detector", "other", status=2).stderr
    assert "between" in gaitpipe("extract", "a.mp4", "--fps", "nan", status=2).stderr


def test_mot_export_counts_from_one(ann_skeletons):
    native.save(ann_skeletons, "a.npz")
    gaitpipe("export", "a.npz", "--format", "mot", "--out", "a.txt")
    table, [walker] = np.loadtxt("a.txt", delimiter=","), ann_skeletons.tracks
    left, top, right, bottom, score = walker.boxes[0]
    np.testing.assert_allclose(
        table[0], (1, 1, left + 1, top + 1, right - left, bottom - top, score, -1, -1, -1), atol=0.01
    )
    assert table[:, 0].tolist() == (walker.frames + 1).tolist()
    gaitpipe("export", "a.npz", "--format", "mot", "--out", "a.npz", status=2)
