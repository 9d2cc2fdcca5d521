"""One video in, its skeleton tracks out: decoding, scanning, following and pose estimation, all at once."""

import threading
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from gaitmodels.data.clean import Cleaning
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.files import place, sha256
from gaitmodels.formats.native import Skeletons
from pipeline import runtime
from pipeline.decoding import LostMark
from pipeline.detect import load_detector
from pipeline.device import Device, choose_device
from pipeline.keyframes import scan_key_frames
from pipeline.pose import DEFAULT_POSE, load_estimator
from pipeline.pose.choice import Choice
from pipeline.pose.yolo import YoloPose
from pipeline.posing import Poser
from pipeline.progress import Progress, Seam
from pipeline.rows import Rows
from pipeline.threads import ahead, give_memory_back
from pipeline.track import LOOK_BACK, TooCrowded, Tracker
from pipeline.video import Frame, Video

T = TypeVar("T")

#: Raise this when a change to the method changes the tracks, so that cached files are made again.
REVISION = 2

MAX_FPS = 30.0
BATCH = 8  # frames per call of the estimator, and per queue between stages
BATCH_BYTES = 48 << 20  # frames above 1080p come in smaller batches
GPU_BATCH = 32  # frames per call of the estimator on a GPU
MAX_VIDEOS = 4  # at once: enough to feed a GPU, and as much as Python keeps up with


class Extractor:
    """Holds the models, so make one and call it on many videos. Nothing carries over between them.

    `fps` is the videos' true frame rate, for files whose timestamps are wrong or missing. `device` is the best
    there is, unless it is named, and `precision` is `auto` or `f32`. Several threads may call one extractor at once.
    """

    def __init__(
        self,
        pose: str | Path | Choice = DEFAULT_POSE,
        detector: str | Path | None = None,
        *,
        fps: float | None = None,
        max_fps: float = MAX_FPS,
        device: str | Device | None = None,
        precision: str = "auto",
    ) -> None:
        for name, rate in (("fps", fps), ("max_fps", max_fps)):
            if rate is not None and not 0.1 <= rate <= 10_000:
                raise CallError(f"{name} must be between 0.1 and 10000, not {rate}.")
        self.fps, self.max_fps, self.precision = fps, max_fps, precision
        self.device = choose_device(device, precision)
        self.estimator = load_estimator(pose, self.device)
        # A box that is off by a rounding error can move another network's joints five times as far.
        self.detector = load_detector(detector, self.device, exact=not isinstance(self.estimator, YoloPose))

    @property
    def settings(self) -> dict[str, Any]:
        """Everything but the video that decides the tracks."""
        return {
            "pose": self.estimator.name,
            "pose_weights": self.estimator.weights,
            "detector": self.detector.name,
            "detector_weights": self.detector.weights,
            "fps": self.fps,
            "max_fps": self.max_fps,
            "precision": self.device.precision,
            "revision": REVISION,
        }

    @property
    def at_once(self) -> int:
        """How many videos keep the machine busy. One leaves cores idle as it starts and ends."""
        return MAX_VIDEOS if self.device.batched else min(runtime.cores(), MAX_VIDEOS)

    def __call__(
        self,
        path: Path | str,
        cancel: threading.Event | None = None,
        *,
        keep: Path | None = None,
        cleaning: Cleaning | None = None,
        digest: str | None = None,
    ) -> Skeletons:
        """Another thread may set `cancel`, and this then raises `CancelledError`.

        The file `keep` holds the progress of a long video, and a later call goes on from it; the caller removes it.
        With `cleaning`, whoever that would drop keeps the detector's joints, so the tracks are fit only to be judged.
        `digest` is the video's SHA-256, if that is known.
        """
        path = Path(path)
        # Hashed first: a file that is still growing must not pass for one that was read to its end.
        source = {"name": path.name, "sha256": digest or video_digest(path, cancel), "place": place(path)}
        with closing(Progress(keep, self.settings | {"sha256": source["sha256"]})) as progress:
            try:
                rows, video = self._read(path, *progress.resume(), progress, cleaning, cancel)
            except LostMark:
                progress.discard()
                rows, video = self._read(path, Rows(), None, progress, cleaning, cancel)
        return Skeletons(rows.finish(video.size), self.settings, video.size, video.count, source, damage=video.damage)

    def rows(
        self,
        frames: Iterable[Frame],
        cleaning: Cleaning | None = None,
        *,
        memory: float = LOOK_BACK,
        depth: int = BATCH,
    ) -> Generator[tuple[Frame, np.ndarray], None, None]:
        """For each few frames: the last of them, and a `ROW` for each person in each. Close it to stop early.

        They come `memory` seconds late, and `depth` sets how many frames may wait between two stages.
        """
        with ExitStack() as stack:
            stack.callback(give_memory_back)
            stop, pose = threading.Event(), Poser(self.estimator, self.detector, cleaning)

            def stage(items: Iterable[T], waiting: int = depth) -> Iterator[T]:
                return stack.enter_context(closing(ahead(items, waiting, stop)))

            tracker = Tracker(self.detector, memory, glancing=pose.estimates)
            # The tracker needs frames to go on with during a fine scan, which takes as long as following twenty.
            scenes = stage(tracker(stage(scan_key_frames(stage(frames), self.detector), 3 * depth)))
            while batch := list(islice(scenes, depth * (GPU_BATCH // BATCH if self.device.batched else 1))):
                yield batch[-1].frame, pose(batch)

    def _read(
        self,
        path: Path,
        rows: Rows,
        seam: Seam | None,
        progress: Progress,
        cleaning: Cleaning | None,
        cancel: threading.Event | None,
    ) -> tuple[Rows, Video]:
        video = Video(path, fps=self.fps, max_fps=self.max_fps, start=seam.start if seam else None)
        first = next(frames := iter(video))
        depth = min(max(BATCH_BYTES // first.image.nbytes, 2), BATCH)
        bar = tqdm(desc=path.name, unit="frame", initial=seam.start.frame if seam else 0, leave=False, disable=None)
        with bar, closing(self.rows(chain([first], frames), cleaning, depth=depth)) as batches:
            try:
                for frame, new in batches:
                    if cancel and cancel.is_set():
                        raise CancelledError
                    new = seam(new) if seam else new
                    rows.add(new)
                    progress.add(frame, new, video.damage)
                    bar.total = video.expected
                    bar.update(frame.index + 1 - bar.n)
            except TooCrowded as error:
                raise TooCrowded(f"{path}: {error}") from None
        return rows, video


def video_digest(path: Path, cancel: threading.Event | None = None) -> str:
    try:
        if path.is_fifo() or path.is_char_device():
            raise GaitpipeError(f"{path} is a pipe or a device, which cannot be read twice. Save the video as a file.")
        return sha256(path, cancel)
    except OSError as error:
        raise GaitpipeError(f"{path} cannot be read: {error.strerror}.") from error
