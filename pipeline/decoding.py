"""From FFmpeg's packets to upright pictures with times that increase, for files and live streams alike."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from gaitmodels.errors import GaitpipeError

#: Frames wider or taller than this are refused. 8K video fits.
MAX_SIDE = 8192

#: Gives a frame's picture, or None if it is damaged. A frame that is skipped then costs little.
Picture = Callable[[], np.ndarray | None]


@dataclass(frozen=True)
class Mark:
    """A key frame, from which decoding can start again."""

    packet: int  # among the stream's packets
    pts: int
    index: int  # among its frames
    time: float


class LostMark(GaitpipeError):
    """The video does not decode as it did when the mark was made."""


class Decoder:
    """Reads a container's video stream. `name` is for messages, and `fps` replaces the timestamps."""

    def __init__(self, container: InputContainer, name: str, fps: float | None = None) -> None:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.disposition & av.stream.Disposition.attached_pic:
            raise GaitpipeError(f"{name} has no video stream.")
        if container.format.name == "tty":  # FFmpeg would film it, like a terminal
            raise GaitpipeError(f"{name} is text, not a video.")
        if stream.cctx is None:
            raise GaitpipeError(f"{name} uses a video codec that FFmpeg cannot decode.")
        check_size(name, stream.cctx.width, stream.cctx.height)
        stream.cctx.thread_type = "AUTO"
        self._container, self.stream, self._name, self._fps = container, stream, name, fps
        self.bare = av.format.Flags.no_timestamps in av.format.Flags(container.format.flags)
        # A bare stream has no timestamps, and FFmpeg's guess doubles some of the rates that its codec states.
        self.rate = fps or float((self.bare and stream.cctx.framerate) or stream.guessed_rate or 25)
        self.size = (0, 0)  # upright width and height
        self.mark: Mark | None = None  # the latest
        self.broken = False
        self._end, self._position = 0.0, 0  # the time and the byte at which the last whole packet ends
        self._first, self._last = math.inf, 0  # the bytes between which the video's own packets lie
        self._keys: deque[tuple[int, int | None]] = deque(maxlen=64)  # the last key packets, and their pts
        self._skip_to = 0

    def frames(self, start: Mark | None = None) -> Iterator[tuple[int, float, Picture]]:
        """Each frame's index, time and picture."""
        clock, index, upright = Clock(self.rate), 0, None
        for frame in self._decode():
            if upright is None:  # always by the first frame
                upright = Upright(frame, self.stream.sample_aspect_ratio)
                self.size = upright.size
                check_size(self._name, *self.size)
                if start and start.index:
                    self._skip_to = start.packet
                    continue
            if start:
                if not frame.key_frame or (frame.pts != start.pts and self._skip_to):
                    continue
                clock, index, start, self.broken = Clock(self.rate, start.time), start.index, None, False
            # AVI stores no presentation times, and FFmpeg's guesses are out of order around B-frames.
            stamp = frame.dts if self._container.format.name == "avi" else frame.pts
            unknown = self._fps or self.bare
            time = clock.tick(None if stamp is None or unknown else float(stamp * (self.stream.time_base or 0)))
            packets = [number for number, pts in self._keys if pts == frame.pts] if frame.key_frame else []
            if len(packets) == 1 and frame.pts is not None:
                self.mark = Mark(packets[0], frame.pts, index, time)
            yield index, time, partial(upright, frame)
            index += 1
        if start:
            raise LostMark(f"{self._name} cannot be decoded from its frame {start.index}.")

    def _decode(self) -> Iterator[av.VideoFrame]:
        """Every frame that can be decoded, also after a damaged one."""
        number, skipped = -1, False
        try:
            for packet in self._container.demux():
                if packet.pts is not None:  # of any stream: the sound may outlast the picture
                    self._end = max(self._end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                self._position = max(self._position, (packet.pos or 0) + packet.size)
                if packet.stream_index != self.stream.index:
                    continue
                if packet.pos is not None:
                    self._first, self._last = min(self._first, packet.pos), packet.pos + packet.size
                # Reading packets is as quick as the disk, and unlike seeking it is exact in every container.
                if (number := number + 1) < self._skip_to:
                    skipped = True
                    continue
                if skipped:
                    self.stream.cctx.flush_buffers()
                    skipped = False
                if self.bare:
                    packet.pts = number
                if packet.is_keyframe:
                    self._keys.append((number, packet.pts))
                self.broken |= packet.is_corrupt
                try:
                    frames = self.stream.decode(packet)
                except av.FFmpegError:
                    self.broken = True
                    continue
                for frame in frames:
                    self.broken |= frame.is_corrupt
                    yield frame
        except av.FFmpegError:
            self.broken = True
            with suppress(av.FFmpegError):
                yield from self.stream.decode(None)  # those that the decoder still holds

    def cut_short(self) -> bool:
        """Most demuxers end quietly at a cut, and frame counts in headers lie, so each container has its own sign."""
        container, size = self._container, self._container.size or 0
        if container.format.name.startswith(("matroska", "flv")):
            if container.duration:
                return container.duration / av.time_base - self._end > 0.25
            return size - self._position > 64  # a file that was written live has no index after its last packet
        if container.format.name == "mpegts":
            return all(size % packet_size for packet_size in (188, 192, 204))
        index = self.stream.index_entries
        return len(index) > 0 and index[-1].pos + index[-1].size > size

    def joined(self) -> bool:
        """Whether much of a transport stream lies before or after its video, as when two recorders' are joined."""
        inside, size = self._last - self._first, self._container.size or 0
        return self._container.format.name == "mpegts" and 0 < inside < 0.9 * size - (64 << 10)


def check_size(name: str, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise GaitpipeError(f"{name} is {width}x{height}; the limit is {MAX_SIDE} a side. Scale it down.")


class Pace:
    """Lets through at most `rate` frames a second."""

    def __init__(self, rate: float) -> None:
        self._spacing, self._due = 1 / rate, -math.inf

    def __call__(self, time: float) -> bool:
        if time < self._due - 0.3 * self._spacing:  # a little early is only jitter
            return False
        self._due = max(self._due + self._spacing, time + 0.7 * self._spacing)
        return True


class Clock:
    """Timestamps made to begin at `start` and to increase, also where they are missing, repeat or start again."""

    def __init__(self, rate: float, start: float = 0.0) -> None:
        self._step, self._start = 1 / rate, start
        self._offset: float | None = None
        self._last: float | None = None

    def tick(self, stamp: float | None) -> float:
        time = steady = self._start if self._last is None else self._last + self._step
        if stamp is not None:
            if self._offset is None or stamp + self._offset < steady - 1:
                self._offset = steady - stamp
            time = stamp + self._offset
        if self._last is not None and time <= self._last:
            time = self._last + self._step / 100
        self._last = time
        return time


class Upright:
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
