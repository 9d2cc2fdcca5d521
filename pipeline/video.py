"""Video files, and folders of numbered frames, as upright RGB frames with square pixels and real times."""

import logging
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from gaitmodels.errors import GaitpipeError
from gaitmodels.files import atomic
from gaitmodels.formats.poses import ASSUMED_FPS
from pipeline import pictures
from pipeline.decoding import Decoder, Mark, Pace, Picture, check_size

MAX_RATE = 300  # frames a second, past which the timestamps are probably wrong
DAMAGED = "the file is damaged or cut short"

_Timeline = Iterator[tuple[float, Picture, Mark | None]]

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Frame:
    index: int  # among all the video's frames, from 0
    time: float  # seconds from the first frame
    image: np.ndarray  # (H, W, 3) RGB uint8
    mark: Mark | None = None  # from where it can be decoded again


@dataclass(frozen=True)
class Start:
    """Where to go on in a video."""

    frame: int = 0
    mark: Mark | None = None  # that frame's
    damage: str | None = None  # that was met before it


class Video:
    """Iterate to decode. Afterwards `size`, `count` and `damage` describe what was read.

    `fps` replaces the file's timestamps with a steady rate. Frames that come faster than `max_fps` are skipped.
    """

    def __init__(
        self, path: Path, *, fps: float | None = None, max_fps: float = math.inf, start: Start | None = None
    ) -> None:
        self.path, self._fps, self._max_fps, self._start = path, fps, max_fps, start or Start()
        self.size = (0, 0)  # upright width and height
        self.count = 0
        self.expected: int | None = None  # the header's frame count: good enough for a progress bar only
        self.damage: str | None = None

    def __iter__(self) -> Iterator[Frame]:
        self.count, self.damage = 0, self._start.damage
        due, empty = Pace(self._max_fps), True
        for time, load, mark in self._from_folder() if os.path.isdir(self.path) else self._from_file():  # noqa: PTH112
            if self.count > self._start.frame and due(time) and (image := load()) is not None:
                empty = False
                yield Frame(self.count - 1, time, image, mark)
        if empty:
            raise GaitpipeError(f"{self.path} has no frame that can be decoded: {self.damage or 'it is empty'}.")

    def comment(self) -> str | None:
        with self._open() as container:
            return next((value for key, value in container.metadata.items() if key.lower() == "comment"), None)

    def _from_folder(self) -> _Timeline:
        """A missing number is a gap."""
        frames = pictures.frames(self.path)
        self._assume(ASSUMED_FPS)
        self.size, self.expected = (0, 0), frames[-1][0] + 1
        for index, file in frames:
            self.count = index + 1
            yield index / (self._fps or ASSUMED_FPS), partial(self._picture, file), None

    def _assume(self, rate: float) -> None:
        if not self._fps:
            log.warning("%s has no frame rate; %g a second is assumed. If that is wrong, give --fps.", self.path, rate)

    def _picture(self, file: Path) -> np.ndarray | None:
        if (image := pictures.read(file, partial(check_size, str(self.path)))) is None:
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
            decoder = Decoder(container, str(self.path), self._fps)
            self.expected = decoder.stream.frames or None
            if decoder.bare and not decoder.stream.cctx.framerate:
                self._assume(decoder.rate)
            for index, time, picture in decoder.frames(self._start.mark):
                self.size, self.count = decoder.size, index + 1
                self.damage = DAMAGED if decoder.broken else self.damage
                yield time, picture, decoder.mark
            self.damage = "the file is cut short" if decoder.cut_short() else DAMAGED if decoder.broken else self.damage
            if decoder.joined():
                self.damage = "part of the file is another recording, or has no picture"
        if self.count > 10 and self.count > MAX_RATE * time and not self._fps:
            log.warning("%s runs at %.0f frames a second. If that is wrong, give --fps.", self.path, self.count / time)

    def _open(self) -> InputContainer:
        try:
            # With only the file protocol, neither a name like "http:..." nor a playlist can open a connection.
            options = {"protocol_whitelist": "file"}
            container = av.open(f"file:{self.path.absolute()}", options=options)
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise GaitpipeError(f"{self.path} cannot be read: {error.strerror}.") from error
            raise GaitpipeError(
                f"{self.path} is not a video, or it was cut off before its index was written ({error.strerror})."
            ) from error
        if container.format.name == "hls" and not container.duration:  # FFmpeg would wait for more
            container.close()
            raise GaitpipeError(f"{self.path} is a playlist that has not ended. Add the line #EXT-X-ENDLIST to it.")
        return container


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
