"""Faults that users of other pose and tracking tools have met, each through the real networks or an import."""

import pickle
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest

from gaitmodels.data.clean import Cleaning, clean
from gaitmodels.formats import native
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.tracks import as_track
from gaitmodels.skeleton import LEFT_SHOULDER, LEGS, MIRROR, RIGHT_SHOULDER
from pipeline.extract import Extractor
from pipeline.video import Video, write_video
from tests import cast, others
from tests.cast import actor, encode, gaitpipe, images, names, rows, shot
from tests.others import imported, walker

BOTH_DETECTORS = pytest.mark.parametrize("detector", ["yolo", "blazepose"])


@BOTH_DETECTORS
def test_grey_frames_have_nobody(gallery, detector):
    encode("grey.mp4", cast.grey())
    [row] = rows("extract", "grey.mp4", "--detector", detector)
    assert (row["status"], row["frames"], row["tracks"]) == ("ok", 30, 0)
    assert "nobody was found" in row["message"]
    result = gaitpipe("identify", "grey.mp4", "--detector", detector)
    assert result.stdout == "" and "nobody was found" in result.stderr


@pytest.mark.parametrize("pixels", [20, 32])
def test_a_tiny_walker_is_too_small(gallery, pixels):
    encode("tiny.mp4", images(actor("ann"), size=(320, 240), focal=pixels * 9 / 1.7))
    result = gaitpipe("identify", "tiny.mp4")
    assert "too small" in result.output and "40" in result.output
    assert "too small" in rows("extract", "tiny.mp4")[0]["message"]
    assert not any(names("tiny.mp4"))


@pytest.mark.parametrize("start", [3, 17, 22])
def test_five_frames_are_too_brief(gallery, ann_frames, start):
    empty = images(actor("ann", offset=50), seconds=0.1, seed=9)[:1]
    encode("brief.mp4", empty * start + ann_frames[40:45] + empty * 20)
    [row] = rows("identify", "brief.mp4")
    assert row["identity"] is None and row["candidates"] == []
    assert "too brief" in row["reason"] and "1 s of" in row["reason"]


def test_someone_standing_gets_no_name(gallery, ann_frames):
    rng = np.random.default_rng(0)
    still = [(ann_frames[45] + rng.normal(0, 4, ann_frames[45].shape)).clip(0, 255).astype(np.uint8) for _ in range(75)]
    [row] = rows("identify", encode("still.mp4", still))
    assert row["identity"] is None and "not walking" in row["reason"]


@pytest.mark.parametrize("hide", ["edge", "wall"])
def test_someone_cut_off_at_the_knees_gets_no_name(gallery, ann_frames, hide):
    knees = 196
    frames = [frame[:knees] for frame in ann_frames]
    if hide == "wall":
        frames = [np.pad(frame, ((0, 92), (0, 0), (0, 0)), constant_values=110) for frame in frames]
    answers = rows("identify", encode("cut.mp4", frames))
    assert answers and all(row["identity"] is None and "cut off" in row["reason"] for row in answers)


def test_acrobats_get_a_reason_and_the_walker_beside_them_is_judged(gallery, shared):
    answers = rows("identify", shared / "sports2d" / "demo.mp4")
    assert all(row["reason"] and not row["identity"] for row in answers) and "not walking" in answers[0]["reason"]
    assert [round(row["start"]) for row in answers if row["candidates"]] == [1]


@pytest.mark.parametrize("pace", [0, 4])
def test_phantoms_get_no_name(gallery, pace):
    """Skeletons that an estimator draws on a coat stand or a shadow, before a fixed camera or a moving one."""
    dice, track = Dice(pace), cast.ideal_track(heading=1.2)
    wobble = dice.log_uniform(1, 12, 40, 1, 1, 1) * (dice.drift(3, 40, 75, 17, 2) + 0.5 * dice.normal(40, 75, 17, 2))
    joints = track.keypoints[30, :, :2] + wobble.numpy() + np.arange(75)[:, None, None] * np.float32([pace, 0])
    native.save(cast.ideal(*(as_track(own, 25) for own in joints), pose="blazepose"), "phantoms.npz")
    assert all(row["reason"] and not row["identity"] for row in rows("identify", "phantoms.npz"))


def test_a_third_person_is_unknown(gallery, ann_clip):
    [row] = rows("identify", encode("cat.mp4", images(actor("cat"))))
    assert row["identity"] is None and "nobody matches" in row["reason"]
    assert {candidate["name"] for candidate in row["candidates"]} == {"ann", "bob"}
    assert names(ann_clip) == ["ann"]


def test_enrolling_two_walkers_asks_which(gallery):
    encode("two.mp4", images(actor("cat", offset=1), actor("bob", offset=-1)))
    message = gaitpipe("enroll", "--name", "cat", "two.mp4", status=1).stderr
    assert "--track" in message and "track 1:" in message and "track 2:" in message
    assert [row["name"] for row in rows("gallery", "list")] == ["ann", "bob"]
    [bob] = [row["track"] for row in rows("identify", "two.mp4") if row["identity"] == "bob"]
    gaitpipe("enroll", "--name", "cat", "two.mp4", "--track", 3 - bob)
    assert names(encode("cat.mp4", images(actor("cat"), seed=5))) == ["cat"]


def test_a_far_off_bystander_does_not_stop_enrolment(gallery):
    encode("far.mp4", images(actor("cat", offset=1), actor("bob", distance=24, offset=-3)))
    assert len(rows("identify", "far.mp4")) == 2
    [row] = rows("enroll", "--name", "cat", "far.mp4")
    assert (row["status"], row["walks"]) == ("ok", 1)
    assert names(encode("cat.mp4", images(actor("cat"), seed=5))) == ["cat"]


@BOTH_DETECTORS
@pytest.mark.parametrize("same_clothes", [False, True])
def test_crossing_walkers_stay_apart(detector, same_clothes):
    ann, bob = actor("ann"), actor("bob", back=True, distance=9.7)
    filmed = shot(ann, replace(bob, look=ann.look) if same_clothes else bob)
    write_video(Path("cross.mp4"), filmed)
    # A flicker of a few frames can appear between them. It is far too brief to be judged or enrolled.
    tracks = [track for track in Extractor(detector=detector)("cross.mp4").tracks if track.end - track.start > 0.2]
    people = [set(cast.who(track, filmed).tolist()) - {-1} for track in tracks]
    assert all(len(own) <= 1 for own in people) and set().union(*people) == {0, 1}


def test_one_leaves_and_another_enters(extractor):
    stays = actor("ann", offset=-1.5, speed=0.1)
    leaves, enters = actor("bob", offset=4.3, speed=1.3), actor("cat", back=True, offset=4.0, speed=1.3)
    filmed = shot(stays, leaves, enters, seconds=5)
    write_video(Path("three.mp4"), filmed)
    tracks = extractor("three.mp4").tracks
    assert sorted(tuple(set(cast.who(track, filmed).tolist()) - {-1}) for track in tracks) == [(0,), (1,), (2,)]
    assert max(len(track.times) for track in tracks) == filmed.frames


@BOTH_DETECTORS
def test_half_a_second_hidden_is_a_gap_in_one_track(ann_frames, detector):
    empty = images(actor("ann", offset=50), seconds=0.1, seed=9)[:1]
    [track] = Extractor(detector=detector)(encode("gap.mp4", ann_frames[:40] + empty * 15 + ann_frames[55:])).tracks
    assert track.frames.tolist() == [*range(40), *range(55, 90)]


def test_nothing_carries_over_between_videos(videos):
    first, second = videos / "ann" / "1.mp4", videos / "bob" / "2.mp4"
    gaitpipe("extract", first, second, "--out", "together")
    gaitpipe("extract", second, "--out", "alone")
    together, alone = (np.load(Path(folder, "2.mp4.npz")) for folder in ("together", "alone"))
    assert len(alone["times"]) > 60
    for key in alone:
        np.testing.assert_array_equal(together[key], alone[key])


def test_exchanged_legs_are_repaired(gallery, ann_skeletons):
    [track] = ann_skeletons.tracks
    widest = 10 + np.abs(track.keypoints[10:-10, LEGS[-1], 0] - track.keypoints[10:-10, LEGS[-2], 0]).argmax()
    keypoints = track.keypoints.copy()
    keypoints[widest - 1 : widest + 2, LEGS] = keypoints[widest - 1 : widest + 2, [MIRROR[joint] for joint in LEGS]]
    broken = replace(track, keypoints=keypoints)
    [mended], [original] = (clean(one, ann_skeletons.size, Cleaning()).stretches for one in (broken, track))
    np.testing.assert_array_equal(mended, original)
    native.save(replace(ann_skeletons, tracks=(broken,)), "swapped.npz")
    assert names("swapped.npz") == ["ann"]


def test_degenerate_skeletons_give_no_nan(gallery, ann_skeletons):
    [track] = ann_skeletons.tracks
    flat = track.keypoints.copy()
    flat[:, LEFT_SHOULDER] = flat[:, RIGHT_SHOULDER]
    confident_zeros = np.zeros_like(flat) + np.float32([0, 0, 1])
    variants = (flat, np.zeros_like(flat), confident_zeros, np.full_like(flat, np.nan))
    tracks = tuple(replace(track, id=i, keypoints=keypoints) for i, keypoints in enumerate(variants))
    native.save(replace(ann_skeletons, tracks=tracks), "odd.npz")
    side_view, *empty = rows("identify", "odd.npz")
    assert side_view["candidates"][0]["name"] == "ann" and np.isfinite(side_view["candidates"][0]["score"])
    assert all(row["reason"] == "no joints were found" for row in empty)


@pytest.mark.parametrize(("degrees", "mirror"), [(90, False), (180, False), (270, False), (0, True), (90, True)])
def test_rotation_and_mirror_tags(gallery, ann_frames, ann_skeletons, degrees, mirror):
    # A player turns the stored picture anticlockwise by the tag's angle, and then mirrors it.
    stored = [np.rot90(frame[:, ::-1] if mirror else frame, -degrees // 90) for frame in ann_frames]
    path = encode("phone.mp4", stored, prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirror))
    assert np.abs(next(iter(Video(path))).image - ann_frames[0].astype(float)).mean() < 3
    native.save(ann_skeletons, "upright.npz")
    [tagged], [upright] = rows("identify", path), rows("identify", "upright.npz")
    assert tagged["identity"] == upright["identity"] == "ann"
    assert tagged["candidates"][0]["score"] == pytest.approx(upright["candidates"][0]["score"], abs=0.08)


@pytest.mark.parametrize(("suffix", "claimed"), [(".mp4", 30), (".mkv", 1000)])
def test_times_come_from_timestamps(gallery, extractor, ann_frames, suffix, claimed):
    kept = [*range(44), *range(44, 90, 2)]
    path = encode(f"vfr{suffix}", [ann_frames[i] for i in kept], times=[i / 30 for i in kept], rate=claimed)
    with av.open(str(path)) as container:
        assert claimed == 30 or container.streams.video[0].average_rate == claimed
    [track] = extractor(path).tracks
    np.testing.assert_allclose(track.times, np.array(kept) / 30, atol=1e-3)
    assert names(path) == ["ann"]


@pytest.mark.parametrize("claimed", [10, 500])
def test_a_wrong_frame_count_loses_no_frames(ann_frames, claimed):
    path = encode("count.avi", ann_frames[:40], codec="mpeg4")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"avih") + 24, claimed)
    struct.pack_into("<I", data, data.index(b"strh") + 40, claimed)
    path.write_bytes(data)
    with av.open(str(path)) as container:
        assert container.streams.video[0].frames == claimed
    [row] = rows("extract", path)
    assert (row["status"], row["frames"]) == ("ok", 40)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts"])
def test_a_cut_file_is_partial(ann_frames, suffix):
    path = encode(f"cut{suffix}", ann_frames, options={"movflags": "faststart"} if suffix == ".mp4" else None)
    assert rows("extract", path)[0]["status"] == "ok"
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10 | 1])
    [row] = rows("extract", path)
    assert row["status"] == "partial" and "cut short" in row["message"]
    assert 30 < row["frames"] < 80 and len(native.load(row["skeletons"]).tracks[0].times) > 30


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_does_not_grow_with_length(ann_frames, ann_skeletons):
    def peak(repeats):
        path = encode(f"{repeats}.mp4", ann_frames * repeats)
        code = (
            f"from pipeline.extract import Extractor as E; E('yolo')('{path}'); print(open('/proc/self/status').read())"
        )
        status = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
        return int(status.partition("VmHWM:")[2].split()[0])

    assert peak(10) < 1.15 * peak(2)


@pytest.mark.parametrize("ghost", [None, "empty", "passing", "lasting"])
def test_openpose_people_are_tracked_by_position(ghost):
    ann, bob = walker("ann"), walker("bob", back=True, shift=(0, 8))  # they cross
    faint = np.zeros((17, 3))
    if ghost != "empty":
        faint[[0, 5, 6]] = [(100, 100, 0.1), (90, 120, 0.2), (110, 120, 0.1)]
    rng = np.random.default_rng(0)
    frames = [list(rng.permutation(people)) for people in zip(ann, bob, strict=True)]
    for people in frames[: {None: 0, "passing": 2}.get(ghost, len(frames))]:
        people.insert(0, faint)
    tracks = imported("openpose", others.openpose("json", frames))["walk"].tracks
    assert len(tracks) == 2 + (ghost == "lasting")
    assert all(any(np.array_equal(track.keypoints, truth) for track in tracks) for truth in (ann, bob))


@pytest.mark.parametrize("idx", [0, 0.0, [0.0], [[0.0], [0.0]]])
@pytest.mark.parametrize("together", [True, False])
def test_alphapose_without_tracking_is_tracked_by_us(idx, together):
    ann, bob = walker("ann", shift=(0, -250)), walker("bob", shift=(0, 250))
    frames = list(zip(ann, bob, strict=True)) if together else [[joints] for joints in (*ann, *bob)]
    source = others.save("alphapose-results.json", others.results(frames, idx=lambda _: idx))
    tracks = imported("alphapose", source)["alphapose-results"].tracks
    np.testing.assert_array_equal([track.keypoints for track in tracks], [ann, bob])


@pytest.mark.parametrize("numbers", [(0, 1, 3), (9998, 9999, 10000, 10002), (9999, 10000)])
@pytest.mark.parametrize("name", ["openpose", "alphapose", "coco", "mmpose"])
def test_a_gap_stays_a_gap_and_frames_sort_as_numbers(name, numbers):
    truth = walker()[np.subtract(numbers, numbers[0])]
    frames = {number: [joints] for number, joints in sorted(zip(numbers, truth, strict=True), key=lambda p: str(p[0]))}
    if name == "openpose":
        others.openpose("in", frames, name="f{}_keypoints.json")
    elif name == "mmpose":
        for number, people in frames.items():
            others.save(f"in/f{number}.json", others.instances(people))
    else:
        others.save("in/f.json", others.results(frames, image="f{}.jpg" if name == "alphapose" else None))
    [track] = imported(name, "in", "--fps", 20)["f"].tracks
    assert track.frames.tolist() == list(numbers)
    np.testing.assert_allclose(track.times, np.divide(numbers, 20))
    np.testing.assert_array_equal(track.keypoints, truth)


@pytest.mark.parametrize("order", ["coco18", "coco17+neck"])
def test_18_joints_are_converted_once_their_order_is_known(order):
    array = others.laid_out(walker(), 18 if order == "coco18" else 26)[:, :18]
    np.save("walk.npy", array)
    message = others.refusal("numpy", "walk.npy")
    assert "walk.npy" in message and "18 joints" in message and f"--joints {order}" in message
    [track] = imported("numpy", "walk.npy", "--joints", order)["walk"].tracks
    np.testing.assert_array_equal(track.keypoints, walker())
    others.opengait("tree", "00001/00/015", array)
    if order == "coco18":  # as in OUMVLP
        [track] = imported("opengait", "tree", out="oumvlp")["00001/00/015"].tracks
        np.testing.assert_array_equal(track.keypoints, walker())
    else:
        assert f"--joints {order}" in others.refusal("opengait", "tree")


@pytest.mark.parametrize("name", ["opengait", "numpy"])
@pytest.mark.parametrize("shape", [(30, 64, 64), (30, 64, 44), (30, 2, 64, 64)])
def test_silhouettes_are_refused_by_name(name, shape):
    path = others.save("tree/001/nm-01/090/090.pkl", pickle.dumps(np.zeros(shape, np.uint8)))
    message = others.refusal(name, "tree")
    assert str(path) in message and "silhouettes" in message and "(frames, joints, " in message


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("openpose", "<video>_<frame>_keypoints.json"),
        ("alphapose", "alphapose-results.json"),
        ("coco", '"image_id"'),
        ("mmpose", '"instances"'),
        ("gaitgraph", "image_name,nose_x"),
        ("opengait", "<subject>/<type>/<view>/<view>.pkl"),
        ("numpy", "(frames, joints, 2 or 3)"),
        ("csv", "frame,nose_x"),
    ],
)
def test_an_import_without_sequences_shows_the_layout(name, layout):
    others.save("in/001/notes.txt", b"nothing yet")
    if name == "gaitgraph":
        others.lines("in/header.csv", others.gaitgraph({}))
    message = others.refusal(name, "in")
    assert f"in holds no {name} sequences" in message and layout in message
