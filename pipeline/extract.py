"""One video in, its skeleton tracks out: decoding, scanning, following and pose estimation, all at once."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from gaitmodels.errors import CallError
from gaitmodels.files import place, sha256
from gaitmodels.formats.native import Skeletons
from gaitmodels.skeleton import Track
from pipeline import appearance
from pipeline.detect import load_detector
from pipeline.device import Device, choose_device
from pipeline.keyframes import scan_key_frames
from pipeline.people import pose_distance
from pipeline.pose import DEFAULT_POSE, load_estimator
from pipeline.pose.choice import Choice
from pipeline.split import cuts
from pipeline.threads import ahead
from pipeline.track import Scene, TooCrowded, Tracker
from pipeline.video import Video

T = TypeVar("T")

#: Raise this when a change to the method changes the tracks, so that cached files are made again.
REVISION = 1

MAX_FPS = 30.0
MIN_FRAMES = 3  # anything briefer is a false alarm
BATCH = 8  # frames per call of the estimator, and per queue between stages
GPU_BATCH = 32  # frames per call of the estimator on a GPU

#: One person in one frame.
_ROW = np.dtype(
    [("frames", "i8"), ("times", "f8"), ("keypoints", "f4", (17, 3)), ("boxes", "f4", 5), ("colours", "f2", (3, 3))]
)


class Extractor:
    """Holds the models, so make one and call it on many videos. Nothing carries over between them.

    `fps` is the videos' true frame rate, for files whose timestamps are wrong or missing. `device` is the best
    there is, unless it is named. Several threads may call one extractor at once.
    """

    def __init__(
        self,
        pose: str | Path | Choice = DEFAULT_POSE,
        detector: str | Path | None = None,
        *,
        fps: float | None = None,
        max_fps: float = MAX_FPS,
        device: str | Device | None = None,
    ) -> None:
        for name, rate in (("fps", fps), ("max_fps", max_fps)):
            if rate is not None and not 0.1 <= rate <= 10_000:
                raise CallError(f"{name} must be between 0.1 and 10000, not {rate}.")
        self.fps, self.max_fps = fps, max_fps
        self.device = choose_device(device)
        self.estimator = load_estimator(pose, self.device)
        self.detector = load_detector(detector, self.device)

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

    def __call__(self, path: Path | str, cancel: threading.Event | None = None) -> Skeletons:
        """Another thread may set `cancel`, and this then raises `CancelledError`."""
        video = Video(Path(path), fps=self.fps, max_fps=self.max_fps)
        rows: dict[int, bytearray] = defaultdict(bytearray)  # packed, as an hour of video has millions
        with ExitStack() as stack:
            progress = stack.enter_context(tqdm(desc=video.path.name, unit="frame", leave=False, disable=None))
            stop = threading.Event()

            def stage(items: Iterable[T]) -> Iterator[T]:
                return stack.enter_context(closing(ahead(items, BATCH, stop)))

            scenes = stage(Tracker(self.detector)(stage(scan_key_frames(stage(video), self.detector))))
            try:
                for batch in _batches(scenes, GPU_BATCH if self.device.batched else BATCH):
                    if cancel and cancel.is_set():
                        raise CancelledError
                    for scene, track_id, keypoints in self._poses(batch):
                        frame, seen = scene.frame, scene.people[track_id]
                        row = (frame.index, frame.time, keypoints, (*seen.box, seen.score), seen.colours)
                        rows[track_id] += np.array(row, _ROW).tobytes()
                    progress.total = video.expected
                    progress.update(batch[-1].frame.index + 1 - progress.n)
            except TooCrowded as error:
                raise TooCrowded(f"{video.path}: {error}") from None
        return Skeletons(
            tracks=_tracks(rows.values(), video.size),
            made=self.settings,
            size=video.size,
            frames=video.count,
            source={"name": video.path.name, "sha256": sha256(video.path), "place": place(video.path)},
            damage=video.damage,
        )

    def _poses(self, batch: list[Scene]) -> Iterator[tuple[Scene, int, np.ndarray]]:
        """Each person in each scene: their track id and their joints."""
        if self.estimator.weights == self.detector.pose_weights:
            yield from ((scene, id_, seen.keypoints) for scene in batch for id_, seen in scene.people.items())
            return
        scenes = [scene for scene in batch if scene.people]
        crowds = [scene.crowd() for scene in scenes]
        poses = self.estimator([scene.frame.image for scene in scenes], [crowd.boxes for crowd in crowds])
        for scene, crowd in zip(scenes, crowds, strict=True):
            own, poses = poses[: len(crowd)], poses[len(crowd) :]
            # Given the box of someone half hidden, an estimator may draw the person in front.
            nearest = pose_distance(own[..., :2], crowd.joints()).argmin(1)
            for row, track_id in enumerate(scene.people):
                if nearest[row] == row:
                    yield scene, track_id, own[row]


def _batches(scenes: Iterator[Scene], size: int) -> Iterator[list[Scene]]:
    while batch := list(islice(scenes, size)):
        yield batch


def _tracks(rows: Iterable[bytearray], size: tuple[int, int]) -> tuple[Track, ...]:
    """Numbered from 1 in order of appearance."""
    pieces = []
    for packed in rows:
        table = np.frombuffer(packed, _ROW)
        table["boxes"][:, :4] = table["boxes"][:, :4].clip(0, size * 2)
        pieces += np.split(table, cuts(table["times"], table["boxes"][:, :4], table["colours"]))
    pieces = sorted((piece for piece in pieces if len(piece) >= MIN_FRAMES), key=lambda piece: piece["times"][0])
    outfits = appearance.outfits([np.median(piece["colours"], 0) for piece in pieces])
    return tuple(
        Track(number, outfit=outfit, **{name: piece[name].copy() for name in ("frames", "times", "keypoints", "boxes")})
        for number, (piece, outfit) in enumerate(zip(pieces, outfits, strict=True), 1)
    )
