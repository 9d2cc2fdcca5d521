"""Streams from cameras on loopback, through the real networks; and the judging of endless ones, on simulated joints."""

import json
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.formats import native
from pipeline import live
from pipeline.addresses import public
from pipeline.enroll import enroll
from pipeline.gallery import Gallery
from pipeline.identify import Identifier, identify
from pipeline.rows import ROW
from pipeline.stream import Stream
from pipeline.video import Frame
from tests import cast
from tests.cameras import camera
from tests.cast import actor, encode, gaitpipe, grey, images, rows


@pytest.fixture(scope="module")
def films(ann_frames, tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    return encode(folder / "ann.ts", ann_frames), encode(folder / "bob.ts", images(actor("bob"), seed=8))


def test_the_walkers_before_and_after_a_break_are_named(gallery, films):
    """No frame is dropped, however busy the machine is."""
    patient = "from pipeline import cli, stream; stream.MAX_LAG = 1e9; cli.main()"
    with camera("rtsp", films, speed=0.5) as address:
        command = [sys.executable, "-c", patient, "identify", address, "--json", "--seconds", "90"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            answers = [json.loads(process.stdout.readline()) for _ in films]
            process.send_signal(signal.SIGINT)
            rest, messages = process.communicate()
    assert [(one["track"], one["identity"]) for one in answers] == [(1, "ann"), (2, "bob")] and not rest
    assert answers[0]["end"] < answers[1]["start"] and answers[0]["time"] < answers[1]["time"]
    assert process.returncode == 0 and "broke off" in messages and "connected again" in messages
    assert "s3cr" not in f"{answers}{messages}" and b"s3cr" not in gallery.read_bytes()


def test_a_recording_behind_an_address_is_read_whole_and_once(gallery, films):
    with camera("http", films, "recording") as address:
        [answer] = rows("identify", address)
    assert (answer["identity"], answer["start"], answer["video"]) == ("ann", 0, public(address))


@pytest.mark.parametrize("path", ["live", "mjpeg", "live.mp4"])
def test_http_streams_keep_real_time_and_pass_by_a_proxy(path, monkeypatch, caplog):
    caplog.set_level("INFO", "pipeline")
    monkeypatch.setattr("pipeline.stream.MAX_LAG", 1e9)
    film = encode("a.ts", grey(30))
    with socket.create_server(("127.0.0.1", 0)) as proxy, camera("http", [film], path) as address:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "localhost")
        frames = list(next(Stream(address, threading.Event()).connections()))
    assert "connected" in caplog.text  # as a live stream, and not as a recording
    assert len(frames) > 20 and frames[0].image.shape == (120, 160, 3)
    assert (np.diff([frame.time for frame in frames]) > 0).all()


def test_a_playlist_begins_at_its_newest_segment_and_outlasts_the_waits(monkeypatch):
    monkeypatch.setattr("pipeline.stream.READ_TIMEOUT", 0.3)
    films = [encode(f"{n}.ts", [frame // 4 * n for frame in grey(30)], times=n + np.arange(30) / 30) for n in range(4)]
    shades = []
    with camera("http", films, "hls.m3u8") as address:
        for frame in next(Stream(address, threading.Event()).connections()):
            shades.append(round(frame.image.mean() / 32))
            if shades[-1] == 3:
                break
    assert shades == sorted(shades) and shades[0] > 0 and shades[-1] == 3


def test_a_slow_reader_gets_fewer_frames_and_reaches_the_last():
    with camera("http", [encode("a.ts", grey(60))]) as address:
        stream = Stream(address, threading.Event())
        frames = [(time.sleep(0.25), frame)[1] for frame in next(stream.connections())]
    assert stream.taken + stream.dropped == 60 == frames[-1].index + 1 and len(frames) < 30


@pytest.mark.skipif(not shutil.which("openssl"), reason="it makes the certificate")
def test_an_unknown_certificate_is_refused(monkeypatch):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=127.0.0.1"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain("cert.pem", "key.pem")
    with camera("https", [encode("a.ts", grey(5))], wrap=lambda own: context.wrap_socket(own, True)) as address:
        with pytest.raises(GaitpipeError, match="cannot be opened"):
            next(Stream(address, threading.Event()).connections())
        monkeypatch.setenv("SSL_CERT_FILE", str(Path("cert.pem").absolute()))
        assert list(next(Stream(address, threading.Event()).connections()))


def test_wrong_addresses_get_a_message_without_the_password(gallery):
    with camera("rtsp", []) as address:
        wrong = address.replace("%23", "")
        for arguments, status, cause in (
            (["identify", wrong], 1, "401"),
            (["identify", address.replace("%23", "#")], 2, "%23"),
            (["identify", address.replace("rtsp", "ftp")], 2, "starts with rtsp://"),
            (["identify", address.removeprefix("rtsp://")], 2, "starts with rtsp://"),
            (["identify", address, "--render", "a.mp4"], 2, "--render"),
            (["identify", "127.0.0.1/video.cgi?user=a&pwd=s3cr"], 2, "starts with rtsp://"),
            (["extract", "admin:s3cr@127.0.0.1"], 2, "Only `gaitpipe identify`"),
            (["extract", address], 2, "Only `gaitpipe identify`"),
            (["enroll", "--name", "ann", address], 2, "Only `gaitpipe identify`"),
        ):
            output = gaitpipe(*arguments, status=status).output
            assert cause in output and "s3cr" not in output
    assert "camera:99 cannot be opened" in gaitpipe("identify", "camera:99", status=1).stderr
    with pytest.raises(CallError, match=r"^rtsp://127\S* is a stream"):
        identify(address)


@given(st.text("/?#@:;=&% ", max_size=4), st.text("/?#@:;=&% ", max_size=4))
def test_no_part_of_a_password_is_shown(one, other):
    password = f"Q{one}Z{other}X"
    for address in (
        f"rtsp://me:{password}@door:554/a",
        f"http://door/a?u=me&pwd={password}",
        f"http://door?u=me&pwd={password}@Z",
        f"rtsp://door/pw={password}",
    ):
        assert not set("QZX") & set(public(address))
    assert public("rtsp://me:x@door:554/a/1?b=c") == "rtsp://door:554/a/1"


@pytest.fixture
def inquiry():
    """Of a gallery of Ann and Bob, from true joints."""
    for name in ("ann", "bob"):
        native.save(cast.ideal(cast.ideal_track(name, seconds=6, seed=1)), f"people/{name}/1.npz")
    enroll("people")
    return live.Inquiry(Identifier(), "door")


def play(inquiry, *tracks):
    """Each track is a trail. Returns the answers, each with the time at which it came."""
    table = np.zeros(sum(len(track.times) for track in tracks), ROW)
    table["trail"] = np.repeat(np.arange(len(tracks)), [len(track.times) for track in tracks])
    for name in ("frames", "times", "keypoints", "boxes"):
        table[name] = np.concatenate([getattr(track, name) for track in tracks])
    table, picture = np.sort(table, order="times"), np.empty((1000, 1000, 0))
    parts = np.split(table, np.flatnonzero(np.diff(table["times"] // 0.2)) + 1)
    moments = [(float(part["times"][-1]), part) for part in parts]
    return [(now, answer) for now, part in moments for answer in inquiry.add(Frame(0, now, picture), part)]


def later(track, seconds):
    return replace(track, times=track.times + seconds)


def test_a_name_comes_early_and_once(inquiry):
    [(now, answer)] = play(inquiry, cast.ideal_track("ann", seconds=7))
    assert answer.identity == "ann" and now < 3 and not list(inquiry.end())


def test_the_looks_at_a_stranger_share_the_rate(inquiry, monkeypatch):
    shares, judge = [], Identifier.judge
    monkeypatch.setattr(Identifier, "judge", lambda *given: (shares.append(given[3]), judge(*given))[1])
    for seconds, looks in ((1.6, 1), (4, 2), (14, 3)):
        shares.clear()
        answers = [answer for _, answer in play(inquiry, cast.ideal_track("cat", seconds=seconds))] + list(
            inquiry.end()
        )
        assert [answer.identity for answer in answers] == [None] and "nobody matches" in answers[0].reason
        assert (len(shares), sum(shares)) == (looks, pytest.approx(1))


@pytest.mark.parametrize(("delay", "names"), [(0, []), (3, ["ann"]), (7, ["ann", "ann"])])
def test_two_in_view_together_never_share_a_name(inquiry, delay, names):
    ann = cast.ideal_track("ann", seconds=6)
    answers = [answer for _, answer in play(inquiry, ann, later(ann, delay))] + list(inquiry.end())
    assert len(answers) == 2 and [answer.identity for answer in answers if answer.identity] == names


def test_a_name_stays_taken_when_its_track_passes_to_someone_else(inquiry):
    first = cast.ideal_track("ann", seconds=5)
    boxes = first.boxes.copy()
    boxes[first.times > 4, 3] += 3 * (boxes[0, 3] - boxes[0, 1])
    second = later(cast.ideal_track("ann", seconds=7), 3.5)
    answers = [answer for _, answer in play(inquiry, replace(first, boxes=boxes), second)] + list(inquiry.end())
    assert [answer.identity for answer in answers if answer.identity] == ["ann"]
    assert any("in view" in str(answer.reason) for answer in answers)


def test_little_is_held_of_those_who_left_and_of_one_who_stands(inquiry):
    ann, steps = cast.ideal_track("ann"), np.arange(2500)
    rooted = {name: getattr(ann, name)[[30] * len(steps)] for name in ("keypoints", "boxes")}
    stands = replace(ann, frames=steps, times=steps / 25, **rooted)
    answers = play(inquiry, stands, *(later(ann, 10 * turn) for turn in range(9)))
    assert [answer.identity for _, answer in answers] == ["ann"] * 9
    [case] = inquiry._cases.values()
    assert len(case.rows) <= 25 * (live.WINDOW + 1) and "not walking" in next(inquiry.end()).reason


def test_someone_who_waits_and_then_walks_is_still_named(inquiry):
    ann, steps = cast.ideal_track("ann", seconds=6), np.arange(720 + 150)
    rows = (steps - 720).clip(0)
    late = replace(ann, frames=steps, times=steps / 25, keypoints=ann.keypoints[rows], boxes=ann.boxes[rows])
    assert [answer.identity for _, answer in play(inquiry, late)][-1:] == ["ann"]


def test_someone_who_is_forgotten_is_no_longer_named(inquiry):
    assert play(inquiry, cast.ideal_track("ann"))[0][1].identity == "ann" and not list(inquiry.end())
    Gallery().forget("ann")
    [answer] = [*(answer for _, answer in play(inquiry, later(cast.ideal_track("ann"), 10))), *inquiry.end()]
    assert [candidate.name for candidate in answer.candidates] == ["bob"] and not answer.identity
    Gallery().forget("bob")
    [answer] = [*(answer for _, answer in play(inquiry, later(cast.ideal_track("bob"), 20))), *inquiry.end()]
    assert not answer.identity and "has nobody in it" in answer.reason
