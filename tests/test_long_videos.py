"""What makes hours of footage cheap: looking only at what changes, and going on after a stop."""

import sqlite3
import stat
import threading
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitmodels.data.clean import Cleaning, clean
from gaitmodels.formats import native
from pipeline import cache, glances, keyframes, progress
from pipeline.decoding import Decoder
from pipeline.extract import Extractor
from pipeline.posing import Poser
from pipeline.rows import ROW, Rows
from pipeline.threads import in_order
from pipeline.video import Start, Video
from tests.cast import actor, encode, gaitpipe, images, rows


def counting(monkeypatch, owner, name, size=lambda *_: 1):
    sizes, plain = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: (sizes.append(size(*given)), plain(*given))[1])
    return sizes


def test_an_empty_scene_is_scanned_once_and_a_small_walker_still_found(extractor, monkeypatch):
    view = {"size": (1280, 720), "focal": 300, "fps": 10}
    empty = images(actor("ann", offset=500), seconds=0.1, **view)
    encode("a.mp4", empty * 53 + images(actor("ann"), seconds=1.5, **view) + empty * 5, rate=10)
    areas = counting(monkeypatch, extractor.detector, "scan", lambda image, side: side**2)
    [found] = extractor("a.mp4").tracks
    assert found.frames.tolist() == list(range(53, 68))
    assert len(areas) < 9 and sum(areas) < 1920**2 / 2


def test_someone_who_does_not_move_costs_nothing_until_they_do(extractor, ann_frames, ann_skeletons, monkeypatch):
    encode("a.mp4", [ann_frames[45]] * 60 + ann_frames[46:60])
    crops = counting(monkeypatch, extractor.detector, "follow", len)
    poses = counting(monkeypatch, extractor.estimator, "look", len)
    [found] = extractor("a.mp4").tracks
    assert len(found.times) == 74 and sum(crops) < 35 and sum(poses) < 35
    assert np.median(np.abs(found.keypoints[59:] - ann_skeletons.tracks[0].keypoints[45:60])[..., :2]) < 1.5


def test_a_lone_walker_is_looked_at_in_few_frames_and_has_the_same_joints(extractor, ann_frames, monkeypatch):
    crops = counting(monkeypatch, extractor.detector, "follow", len)
    [glanced] = extractor(encode("a.mp4", ann_frames[20:70])).tracks
    assert sum(crops) < 30
    monkeypatch.setattr(glances, "LONGEST", 0)
    [watched] = extractor("a.mp4").tracks
    assert glanced.frames.tolist() == watched.frames.tolist() == list(range(50))
    assert np.median(np.abs(glanced.keypoints - watched.keypoints)[..., :2]) < 0.5


def test_identify_estimates_no_pose_that_cleaning_would_drop(extractor, ann_frames, monkeypatch):
    encode("a.mp4", [frame[:, 250:] for frame in ann_frames[20:]])
    poses = counting(monkeypatch, extractor.estimator, "look", len)
    whole, all_poses = extractor("a.mp4"), sum(poses)
    spared = extractor("a.mp4", cleaning=Cleaning())
    walks = [clean(own.tracks[0], own.size, Cleaning()) for own in (whole, spared)]
    np.testing.assert_array_equal(walks[0].stretches[0], walks[1].stretches[0])
    assert sum(poses) - all_poses < all_poses - 5
    poses.clear()
    assert extractor("a.mp4", cleaning=Cleaning(min_height=500)).tracks and not poses


def test_tracks_keep_their_numbers_where_the_estimator_is_spared(extractor, shared):
    """In a crowd, where it draws some people in place of those behind them."""
    frames = [frame.image for frame in islice(Video(shared / "tracking/TUD-Campus.mp4"), 30)]
    whole, spared = (extractor(encode("a.mp4", frames), cleaning=own).tracks for own in (None, Cleaning()))
    assert [own.frames.tolist() for own in whole] == [own.frames.tolist() for own in spared]
    assert any(not joints.any() for own in whole for joints in own.keypoints)


@given(st.integers(0, 999), st.sampled_from([(1280, 720), (400, 300), (300, 1900)]))
def test_the_scanned_parts_cover_every_change(seed, size):
    rng, step = np.random.default_rng(seed), -(-max(size) // 640)
    changed = np.uint8(rng.random((size[1] // step, size[0] // step)) < 3e-5)
    covered = np.zeros(size[::-1], bool)
    for left, top, right, bottom in keyframes._parts(changed, step, size, min(2, 1920 / max(size))):
        assert 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]
        covered[top:bottom, left:right] = True
    assert covered[tuple(np.argwhere(changed).T * step)].all()


def walking(trail, start, seconds, *, left=0.0, speed=80, shade=0.2):
    table = np.zeros(round(25 * seconds), ROW)
    table["trail"], table["frames"], table["colours"] = trail, round(25 * start) + np.arange(len(table)), shade
    table["times"] = table["frames"] / 25
    table["boxes"] = np.array([100 + left, 50, 140 + left, 150, 0.9]) + np.outer(
        speed * table["times"], (1, 0, 1, 0, 0)
    )
    return table


@pytest.mark.parametrize(
    ("after", "tracks"),
    [
        ([walking(2, 4.5, 2)], 1),
        ([walking(2, 5.5, 2)], 2),
        ([walking(2, 4.5, 2, shade=0.5)], 2),
        ([walking(2, 4.5, 2, left=-150)], 2),
        ([walking(2, 4.5, 2, left=720, speed=-80)], 2),
        ([walking(2, 4.5, 2, left=-9), walking(3, 4.5, 2, left=9)], 3),
    ],
)
def test_a_gap_is_closed_with_hindsight_only_beyond_doubt(after, tracks):
    (gathered := Rows()).add(np.concatenate([walking(1, 0, 2), *after]))
    assert len(gathered.finish((2000, 500))) == tracks


def test_a_track_that_ends_on_someone_elses_path_loses_those_rows():
    slides = np.concatenate([walking(2, 0, 1.6, left=320, speed=-80), walking(2, 1.8, 0.32)])
    (gathered := Rows()).add(np.concatenate([walking(1, 0, 1.8), slides, walking(1, 2.12, 2)]))
    assert [round(track.end, 2) for track in gathered.finish((2000, 500))] == [4.08, 1.56]


def test_boxes_are_steadied_without_lagging_or_leaving_the_edge():
    true = walking(1, 0, 3, left=-130)
    shaky = true.copy()
    shaky["boxes"][:, :4] += np.random.default_rng(0).normal(0, 2, (75, 4))
    (gathered := Rows()).add(shaky)
    [track] = gathered.finish((2000, 500))
    assert np.abs(track.boxes - true["boxes"])[15:, :3].mean() < 0.8
    assert ((track.boxes[:, 0] < 0.5) == (shaky["boxes"][:, 0] < 0.5)).all()


@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("a.mp4", "libx264", {}),
        ("a.mkv", "libx264", {"x264-params": "open-gop=1"}),
        ("a.avi", "libx264", {}),
        ("a.h264", "libx264", {}),
        ("a.ts", "mpeg2video", {"bf": "2"}),
        ("a.avi", "mjpeg", {"strict": "-1"}),
    ],
)
def test_decoding_goes_on_from_any_frame_without_the_ones_before(name, codec, settings, ann_frames, monkeypatch):
    def prepare(stream):
        stream.cctx.gop_size = 12
        stream.cctx.options = stream.cctx.options | settings

    path = encode(name, [frame[::4, ::4] for frame in ann_frames], codec=codec, prepare=prepare)
    whole, decoded, plain = list(Video(path)), [], Decoder._decode
    monkeypatch.setattr(Decoder, "_decode", lambda own: (decoded.append(frame) or frame for frame in plain(own)))
    for first in (0, 5, 12, 13, 61, 89):
        decoded.clear()
        again = list(video := Video(path, start=Start(first, whole[first].mark)))
        assert [frame.index for frame in again] == list(range(first, 90)) and video.damage is None
        assert [frame.time for frame in again] == pytest.approx([frame.time for frame in whole[first:]])
        assert all((a.image == b.image).all() for a, b in zip(again, whole[first:], strict=True))
        assert len(decoded) < 90 - first + 20


@pytest.fixture
def stopped(ann_frames, monkeypatch):
    """`extract a.mp4`, stopped after 40 of its 60 frames. Returns the hidden file."""
    encode("a.mp4", ann_frames[:60], prepare=lambda stream: setattr(stream.cctx, "gop_size", 15))
    plain = Poser.__call__
    with monkeypatch.context() as patch:
        patch.setattr(progress, "SAVE_EVERY", 0)
        patch.setattr(
            Poser, "__call__", lambda own, scenes: plain(own, scenes) if scenes[0].frame.index < 40 else 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            gaitpipe("extract", "a.mp4", "--pose", "yolo")
    [file] = Path("skeletons/yolo").iterdir()
    return file


def finished(monkeypatch):
    """The tracks of `extract a.mp4`, and how many frames it looked at."""
    frames = counting(monkeypatch, Poser, "__call__", lambda _, scenes: len(scenes))
    [row] = rows("extract", "a.mp4", "--pose", "yolo")
    assert [str(file) for file in Path("skeletons/yolo").iterdir()] == [row["skeletons"]] and row["status"] == "ok"
    return native.load(row["skeletons"]).tracks, sum(frames)


def test_a_stopped_video_goes_on_with_its_tracks_whole(stopped, monkeypatch):
    assert stat.S_IMODE(stopped.stat().st_mode) == 0o600
    [track], frames = finished(monkeypatch)
    [plain] = Extractor("yolo")("a.mp4").tracks
    assert frames == 21 and track.frames.tolist() == list(range(60)) and track.times == pytest.approx(plain.times)
    assert np.median(np.abs(track.keypoints - plain.keypoints)[40:, :, :2]) < 1


def test_forgetting_someone_purges_the_progress_of_their_video(stopped):
    gaitpipe("enroll", "--name", "ann", "a.mp4", "--pose", "yolo")
    assert stopped.exists() and stopped.name in gaitpipe("gallery", "forget", "ann", "--yes", "--purge").stdout
    assert not stopped.exists()


@pytest.mark.parametrize("fault", ["other video", "damaged", "lost mark", "in use"])
def test_progress_that_cannot_be_trusted_is_not_used(stopped, fault, ann_frames, monkeypatch):
    with closing(sqlite3.connect(stopped, isolation_level=None)) as db:
        if fault == "other video":
            encode("a.mp4", ann_frames[30:])
        elif fault == "damaged":
            db.execute("UPDATE parts SET rows = substr(rows, 1, 99) WHERE rowid = 2")
        elif fault == "lost mark":
            db.execute("""UPDATE parts SET state = replace(state, '"pts": ', '"pts": 9')""")
        else:
            db.execute("BEGIN EXCLUSIVE")
        [track], frames = finished(monkeypatch)
    assert frames == len(track.times) == 60


def test_videos_that_run_at_once_give_what_each_gives_alone(extractor, ann_frames, monkeypatch):
    paths = [encode(f"{start}.mp4", ann_frames[start : start + 10]) for start in (10, 40, 70)]
    monkeypatch.setattr(Extractor, "at_once", 3)
    for path, result in zip(paths, cache.run(cache.plan(paths, extractor), extractor), strict=True):
        [alone], [together] = extractor(path).tracks, native.load(result.skeletons).tracks
        np.testing.assert_array_equal(alone.keypoints, together.keypoints)


def test_closing_the_results_stops_the_work():
    began, ended = threading.Event(), threading.Semaphore(0)

    def work(item, cancel):
        if item:
            began.set()
            assert cancel.wait(60)
            ended.release()
        assert began.wait(60)
        return item

    with closing(in_order(work, range(10**9), 2)) as results:
        assert [own.result() for own in islice(results, 1)] == [0]
    assert ended.acquire(blocking=False)
