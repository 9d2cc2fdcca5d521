"""A live stream or a camera as frames. It drops frames rather than fall behind, and connects again after a break."""

import logging
import math
import os
import ssl
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import av
import certifi
from av.container import InputContainer

from gaitmodels.errors import CallError, GaitpipeError
from pipeline.addresses import CAMERA, public
from pipeline.decoding import Decoder, Pace, Picture
from pipeline.video import Frame

SCHEMES = ("rtsp", "rtsps", "http", "https")
OPEN_TIMEOUT, READ_TIMEOUT = 15.0, 5.0  # seconds
SEGMENT_TIMEOUT = 30.0  # a playlist is silent between its segments
PLAYLISTS = ("hls", "dash")
MAX_DRIFT = 60.0  # seconds between a stream's clock and ours, past which it is opened again
FIRST_WAIT, LONGEST_WAIT = 0.25, 5.0  # seconds before connecting again; it doubles
MAX_LAG = 0.5  # seconds; a frame that has waited longer is dropped
BACKLOG_BYTES = 512 << 20
REPORT_AFTER, REPORT_EVERY = 10.0, 600.0  # seconds before the first report of dropped frames, and between two

Frames = Generator[Frame, None, None]

log = logging.getLogger(__name__)


class Stream:
    """Times are seconds since `began`, and frames are numbered as they arrive. Setting `stop` ends it.

    An address that turns out to hold a recording is read once, and whole.
    """

    def __init__(
        self, address: str, stop: threading.Event, *, fps: float | None = None, max_fps: float = math.inf
    ) -> None:
        self.name, self.began = public(address), time.time()
        self.taken = self.dropped = 0  # frames
        self._target, self._stop, self._fps, self._max_fps = _target(address.strip(), self.name), stop, fps, max_fps
        self._zero, self._patience = time.monotonic(), READ_TIMEOUT
        self._report_at, self._reported = self._zero + REPORT_AFTER, (0, 0)

    def connections(self) -> Iterator[Frames]:
        """The frames of each connection. Only the first must succeed, since a wrong address never would."""
        wait, connected = FIRST_WAIT, False
        while not self._stop.is_set():
            try:
                container, decoder = self._open()
            except GaitpipeError:
                if not connected:
                    raise
            else:
                if not connected and _is_recording(container):
                    yield self._recorded(container, decoder)
                    return
                log.info("%s: connected%s.", self.name, " again" * connected)
                connected, before = True, self.taken
                yield self._live(container, decoder)
                if not self._stop.is_set():
                    log.warning("%s: the stream broke off. Trying again until it is back.", self.name)
                wait = FIRST_WAIT if self.taken > before else wait
            self._stop.wait(wait)
            wait = min(2 * wait, LONGEST_WAIT)

    def _open(self) -> tuple[InputContainer, Decoder]:
        try:
            container = av.open(**self._target, mode="r", timeout=(OPEN_TIMEOUT, self._patience))
        except av.FFmpegError as error:  # its text has the password
            cause = "it did not answer in time" if isinstance(error, av.ExitError) else error.strerror
            if "format" in self._target and isinstance(error, FileNotFoundError):
                cause = "this machine has no such camera. They are counted from camera:0"
            raise GaitpipeError(f"{self.name} cannot be opened: {cause}.") from None
        if container.format.name in PLAYLISTS and self._patience != SEGMENT_TIMEOUT:
            container.close()
            self._patience = SEGMENT_TIMEOUT
            return self._open()
        try:
            decoder = Decoder(container, self.name, self._fps)
        except GaitpipeError:
            container.close()
            raise
        for stream in container.streams:
            if stream.index != decoder.stream.index:  # sound must not keep a frozen picture from timing out
                stream.discard = av.stream.Discard.all
        return container, decoder

    def _recorded(self, container: InputContainer, decoder: Decoder) -> Frames:
        due = Pace(self._max_fps)
        with container:
            for index, moment, picture in decoder.frames():
                if self._stop.is_set():
                    return
                if due(moment) and (image := picture()) is not None:
                    self.taken += 1
                    yield Frame(index, moment, image)
            if decoder.broken or decoder.cut_short():
                log.warning("%s is damaged or was cut short; its readable frames were used.", self.name)

    def _live(self, container: InputContainer, decoder: Decoder) -> Frames:
        backlog = _Backlog()
        reader = threading.Thread(target=self._receive, args=(container, decoder, backlog), daemon=True)
        reader.start()
        try:
            while not self._stop.is_set() and (reader.is_alive() or backlog.waiting):
                item = backlog.take()
                self.dropped += backlog.count_dropped()
                self._report()
                if item and (image := item[1]()) is not None:
                    self.taken += 1
                    yield Frame(self.taken + self.dropped - 1, item[0], image)
        finally:
            backlog.closed = True
            reader.join(1)

    def _report(self) -> None:
        taken, dropped = self.taken - self._reported[0], self.dropped - self._reported[1]
        if time.monotonic() > self._report_at and dropped > taken > 0:
            log.warning(
                "%s: only %.0f%% of the frames can be kept up with.", self.name, 100 * taken / (taken + dropped)
            )
            self._report_at = time.monotonic() + REPORT_EVERY
        if taken + dropped > 300:
            self._reported = (self.taken, self.dropped)

    def _receive(self, container: InputContainer, decoder: Decoder, backlog: "_Backlog") -> None:
        due, offset = Pace(self._max_fps), None
        with suppress(av.FFmpegError), container:
            try:
                for _, moment, picture in decoder.frames():
                    now = time.monotonic() - self._zero
                    offset = now if offset is None else offset
                    # Motion JPEG and other bare streams have no timestamps.
                    moment = now if decoder.bare and not self._fps else moment + offset
                    if backlog.closed or abs(moment - now) > MAX_DRIFT:
                        return
                    if due(moment):
                        backlog.put(moment, picture, 3 * math.prod(decoder.size))
            except GaitpipeError as error:
                log.warning("%s", error)


class _Backlog:
    """Decoded frames that wait for their turn. Some streams send seconds at once, so each is due as it would play."""

    def __init__(self) -> None:
        self.waiting: deque[tuple[float, float, Picture]] = deque()
        self.closed = False
        self._changed = threading.Condition()
        self._last = (-math.inf, 0.0)  # when the last frame is due, and its time
        self._dropped = 0

    def put(self, moment: float, picture: Picture, size: int) -> None:
        # A little faster than playing, and past no gap, so that neither a fast clock nor a jump builds up a delay.
        due = max(time.monotonic(), self._last[0] + 0.9 * min(moment - self._last[1], 0.2))
        self._last = (due, moment)
        with self._changed:
            while len(self.waiting) * size > BACKLOG_BYTES and not self.closed:
                if self._late():
                    self._drop()
                else:
                    self._changed.wait(0.05)
            self.waiting.append((due, moment, picture))
            self._changed.notify()

    def take(self) -> tuple[float, Picture] | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self.waiting, 0.1):
                return None
            while len(self.waiting) > 1 and self._late():
                self._drop()
            return self.waiting.popleft()[1:]

    def count_dropped(self) -> int:
        """Since the last call."""
        with self._changed:
            count, self._dropped = self._dropped, 0
        return count

    def _late(self) -> bool:
        return self.waiting[0][0] < time.monotonic() - MAX_LAG

    def _drop(self) -> None:
        self.waiting.popleft()
        self._dropped += 1


def _is_recording(container: InputContainer) -> bool:
    """A live MP4 has a duration too: that of its first fragment."""
    return bool(container.duration if container.format.name in (*PLAYLISTS, "rtsp") else container.size)


def _target(address: str, name: str) -> dict[str, Any]:
    """The arguments with which FFmpeg opens it."""
    if camera := CAMERA.fullmatch(address):
        return _camera(int(camera[1] or camera[2] or 0), name)
    try:
        parts = urlsplit(address)
        whole = bool(parts.hostname) and parts.port != 0
    except ValueError:
        whole = False
    scheme, _, rest = address.partition("://")
    if scheme.lower() not in SCHEMES:
        raise CallError(
            f"{name} is no file. A stream's address starts with {', '.join(f'{own}://' for own in SCHEMES)}."
        )
    if not whole:
        raise CallError(f"{name} is not a whole address. In a password, write / as %2F, ? as %3F and # as %23.")
    # A proxy would see the pictures and the password. Only this variable also reaches a playlist's segments.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = ",".join(filter(None, [direct, parts.hostname]))
    warnings.filterwarnings("ignore", "The demuxer did not use", module=__name__)  # each scheme uses some of these
    options = {
        "protocol_whitelist": "http,https,rtp,tcp,tls,crypto",  # so a playlist cannot read local files
        "tls_verify": "1",
        "ca_file": ssl.get_default_verify_paths().cafile or certifi.where(),
        "rtsp_transport": "tcp",  # lost packets smear limbs, and UDP would open ports
        "live_start_index": "-1",  # or each connection would play a playlist's last three segments again
        "analyzeduration": "500000",
    }
    return {"file": f"{scheme.lower()}://{rest}", "container_options": options}


def _camera(number: int, name: str) -> dict[str, Any]:
    if sys.platform == "darwin":
        return {"file": f"{number}:none", "format": "avfoundation", "container_options": {"framerate": "30"}}
    if sys.platform == "win32":
        cameras = [device for device in av.enumerate_input_devices("dshow") if "video" in device.media_types]
        if number >= len(cameras):
            raise GaitpipeError(f"{name} cannot be opened: there are {len(cameras)} cameras, counted from 0.")
        return {"file": f"video={cameras[number].name}", "format": "dshow"}
    return {"file": f"/dev/video{number}", "format": "v4l2"}
