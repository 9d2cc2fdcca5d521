"""Video files, and folders of numbered frames, as upright RGB frames with square pixels and real times."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from gaitmodels.errors import GaitpipeError
from gaitmodels.files import atomic
from gaitmodels.formats.poses import ASSUMED_FPS
from pipeline import pictures

#: Frames wider or taller than this are refused. 8K video fits.
MAX_SIDE = 8192
MAX_RATE = 300  # frames a second, past which the timestamps are probably wrong

#: Each frame's time, and a call that gives its picture, so that a skipped frame costs little.
_Timeline = Iterator[tuple[float, Callable[[], np.ndarray | None]]]

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Frame:
    index: int  # among all the video's frames, from 0
    time: float  # seconds from the first frame
    image: np.ndarray  # (H, W, 3) RGB uint8


class Video:
    """Iterate to decode. Afterwards `size`, `count` and `damage` describe what was read.

    `fps` replaces the file's timestamps with a steady rate. Frames that come faster than `max_fps` are skipped.
    """

    def __init__(self, path: Path, *, fps: float | None = None, max_fps: float = math.inf) -> None:
        self.path, self._fps, self._spacing = path, fps, 1 / max_fps
        self.size = (0, 0)  # upright width and height
        self.count = 0
        self.expected: int | None = None  # the header's frame count: good enough for a progress bar only
        self.damage: str | None = None

    def __iter__(self) -> Iterator[Frame]:
        self.count, self.damage = 0, None
        due, empty = -math.inf, True
        for time, load in self._from_folder() if os.path.isdir(self.path) else self._from_file():  # noqa: PTH112
            # A little early is only jitter.
            if time >= due - 0.3 * self._spacing and (image := load()) is not None:
                due, empty = max(due + self._spacing, time + 0.7 * self._spacing), False
                yield Frame(self.count - 1, time, image)
        if empty:
            raise GaitpipeError(f"{self.path} has no frame that can be decoded: {self.damage or 'it is empty'}.")

    def comment(self) -> str | None:
        with self._open() as container:
            return next((value for key, value in container.metadata.items() if key.lower() == "comment"), None)

    def _from_folder(self) -> _Timeline:
        """A missing number is a gap."""
        frames = pictures.frames(self.path)
        if not self._fps:
            log.warning(
                "%s has no frame rate; %g a second is assumed. If that is wrong, give --fps.", self.path, ASSUMED_FPS
            )
        self.size, self.expected = (0, 0), frames[-1][0] + 1
        for index, file in frames:
            self.count = index + 1
            yield index / (self._fps or ASSUMED_FPS), partial(self._picture, file)

    def _picture(self, file: Path) -> np.ndarray | None:
        if (image := pictures.read(file, self._check_size)) is None:
            self.damage = self.damage or f"{file.name} is damaged"
            return None
        height, width = image.shape[:2]
        if self.size not in ((0, 0), (width, height)):
            raise GaitpipeError(
                f"{file} is {width}x{height}, and the pictures before it are {self.size[0]}x{self.size[1]}. "
                "A video's frames are whole, and of one size."
            )
        self.size = (width, height)
        return image

    def _from_file(self) -> _Timeline:
        with self._open() as container:
            stream = self._stream(container)
            stream.cctx.thread_type = "AUTO"
            self.expected = stream.frames or None
            # A bare stream has no timestamps, and FFmpeg's guess doubles some of the rates that its codec states.
            bare = av.format.Flags.no_timestamps in av.format.Flags(container.format.flags)
            clock = _Clock(self._fps or float((bare and stream.cctx.framerate) or stream.guessed_rate or 25))
            upright = None
            for frame in self._decode(container, stream):
                if upright is None:
                    upright = _Upright(frame, stream.sample_aspect_ratio)
                    self.size = upright.size
                    self._check_size(*self.size)
                # AVI stores no presentation times, and FFmpeg's guesses are out of order around B-frames.
                stamp = frame.dts if container.format.name == "avi" else frame.pts
                time = clock.tick(None if stamp is None or self._fps else float(stamp * (stream.time_base or 0)))
                self.count += 1
                yield time, partial(upright, frame)
        if self.count > 10 and self.count > MAX_RATE * time and not self._fps:
            log.warning("%s runs at %.0f frames a second. If that is wrong, give --fps.", self.path, self.count / time)

    def _open(self) -> InputContainer:
        try:
            # With only the file protocol, neither a name like "http:..." nor a playlist can open a connection.
            options = {"protocol_whitelist": "file"}
            return av.open(f"file:{self.path.absolute()}", options=options)
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise GaitpipeError(f"{self.path} cannot be read: {error.strerror}.") from error
            raise GaitpipeError(
                f"{self.path} is not a video, or it was cut off before its index was written ({error.strerror})."
            ) from error

    def _stream(self, container: InputContainer) -> av.VideoStream:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.disposition & av.stream.Disposition.attached_pic:
            raise GaitpipeError(f"{self.path} has no video stream.")
        if container.format.name == "tty":  # FFmpeg would film it, like a terminal
            raise GaitpipeError(f"{self.path} is text, not a video.")
        if stream.cctx is None:
            raise GaitpipeError(f"{self.path} uses a video codec that FFmpeg cannot decode.")
        self._check_size(stream.cctx.width, stream.cctx.height)
        return stream

    def _check_size(self, width: int, height: int) -> None:
        if max(width, height) > MAX_SIDE:
            raise GaitpipeError(f"{self.path} is {width}x{height}; the limit is {MAX_SIDE} a side. Scale it down.")

    def _decode(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        """Every frame that can be decoded, also after a damaged one."""
        end, position, broken = 0.0, 0, False
        try:
            for packet in container.demux():
                if packet.pts is not None:  # of any stream: the sound may outlast the picture
                    end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                position = max(position, (packet.pos or 0) + packet.size)
                if packet.stream_index != stream.index:
                    continue
                broken |= packet.is_corrupt
                try:
                    frames = stream.decode(packet)
                except av.FFmpegError:
                    broken = True
                    continue
                for frame in frames:
                    broken |= frame.is_corrupt
                    yield frame
        except av.FFmpegError:
            broken = True
        if _cut_short(container, stream, end, position):
            self.damage = "the file is cut short"
        elif broken:
            self.damage = "the file is damaged or cut short"


def _cut_short(container: InputContainer, stream: av.VideoStream, end: float, position: int) -> bool:
    """Most demuxers end quietly at a cut, and frame counts in headers lie, so each container has its own sign.

    `end` is the time, and `position` the byte, at which the last whole packet ends.
    """
    size = container.size or 0
    if container.format.name.startswith(("matroska", "flv")):
        # A file that was written live has no duration, but no index after its last packet either.
        return container.duration / av.time_base - end > 0.25 if container.duration else size - position > 64
    if container.format.name == "mpegts":
        return all(size % packet_size for packet_size in (188, 192, 204))
    index = stream.index_entries
    return len(index) > 0 and index[-1].pos + index[-1].size > size


class _Clock:
    """Timestamps made to start at 0 and to increase, also where they are missing, repeat or start again."""

    def __init__(self, rate: float) -> None:
        self._step = 1 / rate
        self._offset: float | None = None
        self._last: float | None = None

    def tick(self, stamp: float | None) -> float:
        time = steady = 0.0 if self._last is None else self._last + self._step
        if stamp is not None:
            if self._offset is None or stamp + self._offset < steady - 1:
                self._offset = steady - stamp
            time = stamp + self._offset
        if self._last is not None and time <= self._last:
            time = self._last + self._step / 100
        self._last = time
        return time


class _Upright:
    """Turns stored frames into what a player shows. The first frame fixes the size."""

    def __init__(self, frame: av.VideoFrame, aspect: av.AVRational) -> None:
        self._stored = (max(round(frame.width * (aspect or 1)), 1), frame.height)
        self._reformatter = VideoReformatter()
        # The display matrix sends (x, y) to (ax + cy, bx + dy). `frame.rotation` would lose a mirror.
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        flip_x, flip_y = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        self._flip = {(True, True): -1, (True, False): 1, (False, True): 0}.get((flip_x, flip_y))
        self.size = self._stored[::-1] if self._transposed else self._stored

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        image: np.ndarray = self._reformatter.reformat(frame, format="rgb24").to_ndarray()
        if frame.interlaced_frame:  # the two fields show two moments, which combs a moving limb
            image = image[::2]
        if image.shape[1::-1] != self._stored:
            image = cv2.resize(image, self._stored)
        if self._transposed:
            image = cv2.transpose(image)
        return image if self._flip is None else cv2.flip(image, self._flip)


def write_video(path: Path, frames: Iterable[Frame], *, comment: str = "") -> None:
    """Encode as H.264, keeping each frame's time."""
    tick = Fraction(1, 90000)
    with atomic(path) as temporary:
        try:
            with av.open(f"file:{temporary}", "w") as container:
                stream = container.add_stream("libx264", 30, {"crf": "20", "preset": "veryfast"})
                stream.cctx.time_base = tick
                container.metadata["comment"] = comment
                last = -1
                for frame in frames:
                    height, width = (max(side - side % 2, 2) for side in frame.image.shape[:2])  # 4:2:0 needs even
                    if last < 0:
                        stream.cctx.width, stream.cctx.height = width, height
                    picture = av.VideoFrame.from_ndarray(frame.image[:height, :width], format="rgb24")
                    last = max(round(frame.time / tick), last + 1)
                    picture.pts, picture.time_base = last, tick
                    container.mux(stream.encode(picture))
                container.mux(stream.encode())
        except av.FFmpegError as error:
            raise GaitpipeError(f"{path} cannot be written: {error.strerror}.") from error
