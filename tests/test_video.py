import csv
import socket
import threading
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gaitmodels.errors import GaitpipeError
from pipeline import decoding
from pipeline.inputs import VIDEO_SUFFIXES, find_footage
from pipeline.threads import ahead
from pipeline.video import Frame, Video, write_video
from tests.cast import encode, grey, names, rows


def times(path, **options):
    return np.array([frame.time for frame in Video(Path(path), **options)])


def test_awkward_files_match_their_manifest(shared):
    with (shared / "awkward" / "manifest.csv").open() as file:
        for row in csv.DictReader(file):
            video = Video(shared / "awkward" / row["file"])
            if row["frames"] == "0":
                with pytest.raises(GaitpipeError, match="no video stream"):
                    list(video)
                continue
            size = (int(row["display_width"]), int(row["display_height"]))
            assert {frame.image.shape[1::-1] for frame in video} == {size}, row["file"]
            assert (video.size, video.count, video.damage) == (size, int(row["frames"]), None), row["file"]


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.ts", "a.h264", "a.flv"])
def test_times_start_at_zero_and_follow_the_rate(name, ann_frames):
    np.testing.assert_allclose(times(encode(name, ann_frames[:20], rate=12)), np.arange(20) / 12, atol=2e-3)


@pytest.mark.parametrize(("rate", "kept"), [(25, 50), (30, 60), (50, 60), (60, 60), (240, 60)])
def test_at_most_thirty_frames_a_second(rate, kept):
    assert len(times(encode("a.mp4", grey(2 * rate), rate=rate), max_fps=30)) == pytest.approx(kept, abs=1)


@pytest.mark.parametrize(("name", "options"), [("a.flv", None), ("a.mkv", {"live": "1"})])
def test_a_cut_shows_in_streaming_containers(name, options, ann_frames):
    video = Video(encode(name, ann_frames, options=options))
    assert list(video) and video.damage is None
    video.path.write_bytes(video.path.read_bytes()[: video.path.stat().st_size * 7 // 10])
    assert list(video) and "cut short" in video.damage


def test_an_unlikely_rate_is_pointed_out(caplog):
    times(encode("a.avi", grey(), rate=1000, codec="mpeg4"))
    assert "give --fps" in caplog.text


def test_fps_replaces_the_timestamps():
    np.testing.assert_allclose(times(encode("a.mp4", grey(14), rate=10), fps=7), np.arange(14) / 7)


def test_pixels_become_square():
    path = encode("a.mp4", grey(2), prepare=lambda s: setattr(s.codec_context, "sample_aspect_ratio", Fraction(3, 2)))
    assert next(iter(Video(path))).image.shape == (120, 240, 3)


@given(st.lists(st.none() | st.floats(-1e5, 1e5), min_size=1, max_size=30))
def test_the_clock_only_goes_forward(stamps):
    clock = decoding.Clock(25)
    ticks = [clock.tick(stamp) for stamp in stamps]
    assert ticks[0] == 0 and (np.diff(ticks) > 0).all()


def test_an_oversized_frame_is_refused(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_SIDE", 100)
    with pytest.raises(GaitpipeError, match="160x120; the limit is 100"):
        times(encode("a.mp4", grey(2)))


def test_a_playlist_opens_no_connection():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        Path("a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n")
        for name in ("a.m3u8", url):
            with pytest.raises(GaitpipeError):
                times(name)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_playlist_that_has_not_ended_is_not_waited_for():
    text = f"#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\n{encode('a.ts', grey(240, (32, 32))).name}\n"
    Path("a.m3u8").write_text(text)
    with pytest.raises(GaitpipeError, match="has not ended"):
        times("a.m3u8")
    Path("a.m3u8").write_text(f"{text}#EXT-X-ENDLIST\n")
    assert len(times("a.m3u8")) == 240


def test_a_file_of_two_recorders_streams_is_partial():
    noise = np.random.default_rng(0).integers(0, 255, (20, 96, 96, 3), np.uint8)
    for name, stream_id in (("a.ts", "256"), ("b.ts", "300")):
        with av.open(name, "w", options={"mpegts_start_pid": stream_id}) as container:
            stream = container.add_stream("libx264", 30, {"crf": "5"}, width=96, height=96)
            for image in (*noise, None):
                container.mux(stream.encode(None if image is None else av.VideoFrame.from_ndarray(image, "rgb24")))
    for other, count in (("a.ts", 40), ("b.ts", 20)):
        Path("both.ts").write_bytes(Path("a.ts").read_bytes() + Path(other).read_bytes())
        assert len(list(video := Video(Path("both.ts")))) == count
        assert ("another recording" in str(video.damage)) == (count == 20)


def test_a_bare_stream_says_when_its_rate_is_assumed(caplog):
    Path("a.mjpeg").write_bytes(b"".join(cv2.imencode(".jpg", image)[1].tobytes() for image in grey(12)))
    assert times(encode("a.h264", grey(3), rate=10)) == pytest.approx([0, 0.1, 0.2]) and not caplog.text
    assert len(times("a.mjpeg")) == 12 and "25 a second is assumed" in caplog.text


def test_written_video_keeps_its_times_and_takes_odd_sizes():
    wanted = [0, 0.04, 0.1, 0.5]
    write_video(Path("a.mp4"), [Frame(i, time, np.zeros((51, 71, 3), np.uint8)) for i, time in enumerate(wanted)])
    np.testing.assert_allclose(times("a.mp4"), wanted, atol=1e-3)


def test_a_stage_passes_on_its_error_and_stops_when_closed():
    def failing():
        yield 1
        raise KeyError("stage")

    with pytest.raises(KeyError, match="stage"):
        list(ahead(failing(), 2))
    before = set(threading.enumerate())
    endless = ahead(iter(int, 1), 2)
    assert next(endless) == 0
    [worker] = set(threading.enumerate()) - before
    endless.close()
    worker.join(30)
    assert not worker.is_alive()


def pictures(folder, numbers, name="f{}.png"):
    """Each is as red as its number's last two digits."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number in numbers:
        Image.new("RGB", (32, 24), (number % 100, 0, 200)).save(Path(folder, name.format(number)))
    return Path(folder)


@pytest.mark.parametrize("name", ["f{}.png", "{:06}.PNG", "cam2 é_{}_v1.bmp", "100%d {}.tif"])
def test_frames_sort_as_numbers_and_a_missing_one_is_a_gap(name):
    numbers = [9997, 9998, 9999, 10000, 10002, 10003]
    folder = pictures("walk", numbers, name)
    for stray in ("notes.txt", "mean_1.png", "._" + name.format(9997)):
        (folder / stray).write_text("no picture")
    video = Video(folder, fps=10)
    seen = [(frame.index, frame.time, *frame.image[0, 0]) for frame in video]
    assert seen == [(number - 9997, (number - 9997) / 10, number % 100, 0, 200) for number in numbers]
    assert (video.size, video.count, video.damage) == ((32, 24), 7, None)


def test_a_folder_says_which_rate_it_assumes(caplog):
    folder = pictures("walk", range(1, 13))
    assert len(times(folder, fps=60, max_fps=30)) == 7 and not caplog.text
    np.testing.assert_allclose(times(folder), np.arange(12) / 25)
    assert "25 a second is assumed" in caplog.text and "--fps" in caplog.text


def test_frames_come_upright_and_in_eight_bits():
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn
    for folder in ("turned", "deep"):
        Path(folder).mkdir()
    for number in range(5):
        Image.new("RGB", (32, 24)).save(f"turned/{number}.jpg", exif=exif)
        cv2.imwrite(f"deep/{number}.png", np.full((24, 32), 128 << 8, np.uint16))
    assert {frame.image.shape for frame in Video(Path("turned"))} == {(32, 24, 3)}
    assert all(frame.image.shape == (24, 32, 3) and (frame.image == 128).all() for frame in Video(Path("deep")))


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("share", [0, 0.7])
def test_a_damaged_frame_is_a_gap(suffix, share):
    Path("walk").mkdir()
    data = cv2.imencode(suffix, np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))[1].tobytes()
    for number in range(6):
        Path(f"walk/{number}{suffix}").write_bytes(data[: int(len(data) * share)] if number == 2 else data)
    video = Video(Path("walk"))
    assert [frame.index for frame in video] == [0, 1, 3, 4, 5] and video.damage == f"2{suffix} is damaged"


def test_pictures_that_are_not_one_video_are_refused(monkeypatch):
    pictures(pictures("two", range(5), "left_{}.png"), range(5), "right_{}.png")
    pictures(pictures("twice", range(5), "{}.png"), [3], "{:03}.png")
    Image.new("RGB", (20, 24)).save(pictures("crops", range(5)) / "f3.png")
    pictures("photos", [139, 2556, 3441, 8532, 8703, 10931])
    for folder, message in {
        "two": "several videos, such as left_0.png and right_0.png",
        "twice": "003.png and 3.png",
        "crops": "f3.png is 20x24, and the pictures before it are 32x24",
        "photos": "holds no videos",
    }.items():
        with pytest.raises(GaitpipeError, match=message):
            times(folder)
    monkeypatch.setattr(decoding, "MAX_SIDE", 30)
    with pytest.raises(GaitpipeError, match="32x24; the limit is 30"):
        times("crops")


def test_frame_folders_are_found_beside_videos(caplog, monkeypatch):
    pictures("videos/ann/monday", range(5))
    pictures("videos/ann/photos", [1, 2])
    (pictures("videos/bob", range(5), "thumbnail{}.jpg") / "a.mp4").touch()
    found = find_footage(Path("videos"), VIDEO_SUFFIXES)
    assert found == [(Path("videos", below), Path(below)) for below in ("ann/monday", "bob/a.mp4")]
    assert "pictures beside" in caplog.text
    monkeypatch.chdir("videos/ann/monday")
    assert find_footage(Path(), VIDEO_SUFFIXES) == [(Path(), Path("monday"))]


def test_a_folder_of_frames_is_extracted_cached_and_identified(gallery, ann_frames):
    (folder := Path("videos/ann/monday")).mkdir(parents=True)
    for number, image in enumerate(ann_frames[::2], 1):
        Image.fromarray(image).save(folder / f"{number}.jpg", quality=95)

    def extract():
        [row] = rows("extract", "videos", "--fps", 15)
        return row["status"], row["frames"], row["tracks"], Path(row["skeletons"]).as_posix()

    assert extract() == ("ok", 45, 1, "skeletons/blazepose/ann/monday.npz")
    assert extract()[0] == "cached"
    (folder / "45.jpg").unlink()
    assert extract()[:2] == ("ok", 44)
    assert names(folder, "--fps", 15, "--render", "named.mp4") == ["ann"] and len(times("named.mp4")) == 44
    assert [(row["name"], row["walks"]) for row in rows("enroll", "videos", "--fps", 15)] == [("ann", 1)]
