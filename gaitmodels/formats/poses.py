"""What every importer gives: another tool's poses, as COCO-17 rows that may not be tracks yet."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np

from gaitmodels.formats.joints import MAX_PIXELS, to_coco17
from gaitmodels.formats.notes import NOTE_VERSION
from gaitmodels.skeleton import JOINTS

#: Frames a second, where neither a file nor the user gives a rate. It is CASIA-B's and OUMVLP's.
ASSUMED_FPS = 25.0
MAX_FRAME = 10**13
#: What parsing a damaged file, or one of another shape, raises.
MISFITS = (
    ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError, MemoryError, EOFError,
    SyntaxError, TokenError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


class Unclear(ValueError):
    """The file is in the right format, but cannot be imported as it is. The message says what to do."""


@dataclass(frozen=True)
class Hints:
    """What the user knows and the files do not say."""

    joints: str | None = None  # see `joints.order`
    size: tuple[int, int] | None = None  # the picture's width and height
    crops: bool = False  # each picture is one person's crop


class Source(NamedTuple):
    path: Path
    below: Path  # the folder that the user gave; just its name if they gave the file

    @property
    def name(self) -> Path:
        return self.below.with_suffix("")


@dataclass(frozen=True, eq=False)
class Poses:
    """One sequence, with a row per person and frame, in any order. None stands for what the files do not hold."""

    name: Path  # where it belongs below the output folder, without a suffix
    frames: np.ndarray  # (R,) from 0
    keypoints: np.ndarray  # (R, 17, 3)
    ids: np.ndarray | None = None  # (R,)
    boxes: np.ndarray | None = None  # (R, 5) left, top, right, bottom, confidence
    times: np.ndarray | None = None  # (R,) seconds
    outfits: np.ndarray | None = None  # (R,)
    count: int | None = None  # of the video's frames
    pose: str | None = None  # the estimator's name
    size: tuple[int, int] | None = None
    labels: dict[str, str] = field(default_factory=dict)
    damage: str | None = None  # what could not be read
    remark: str | None = None  # what was left out on purpose

    def __post_init__(self) -> None:
        rows = len(self.frames)
        for name, shape in {
            "keypoints": (len(JOINTS), 3),
            "ids": (),
            "boxes": (5,),
            "times": (),
            "outfits": (),
        }.items():
            if (column := getattr(self, name)) is not None and column.shape != (rows, *shape):
                raise ValueError(f"its {name} have shape {column.shape}, not {(rows, *shape)}")
        if self.boxes is not None and not (np.abs(self.boxes) <= MAX_PIXELS).all():
            raise ValueError("a box is not made of pixels")
        if self.times is not None:
            order = np.argsort(self.frames)
            steps = np.diff(self.times[order])
            if not (np.isfinite(self.times).all() and (np.sign(steps) == np.sign(np.diff(self.frames[order]))).all()):
                raise ValueError("its times do not increase with its frames")

    @property
    def tracked(self) -> bool:
        """Whether the ids follow people. Without a tracker, tools write -1 or give everyone the same id."""
        if self.ids is None or (self.ids < 0).any():
            return False
        order = np.lexsort((self.frames, self.ids))
        return bool((np.diff(self.ids[order]) | np.diff(self.frames[order])).all())


class Person(NamedTuple):
    """One person in one picture, as a JSON file has them."""

    joints: np.ndarray  # (K, 2 or 3)
    id: float | None = None
    box: Sequence[float] | None = None  # as in `Poses`
    note: dict[str, Any] | None = None


def check_size(path: Path, limit: int) -> None:
    if path.stat().st_size > limit:
        words = f"{limit >> 30} GiB. Split it" if limit >> 30 else f"{limit >> 20} MiB"
        raise Unclear(f"it is larger than the limit of {words}")


def gather(name: Path, seen: Sequence[tuple[int, Person]], hints: Hints, usual: tuple[str, ...]) -> Poses:
    """People with their frame numbers, as one sequence. A column is kept only if every row has it."""
    if not seen:
        return Poses(name, np.empty(0, np.int64), np.empty((0, len(JOINTS), 3), np.float32))
    frames, people = zip(*seen, strict=True)
    joints, ids, boxes, notes = zip(*people, strict=True)
    if len(counts := {len(own) for own in joints}) > 1:
        raise ValueError(f"some people have {min(counts)} joints and some {max(counts)}")
    poses = Poses(
        name,
        whole(frames, "frame number"),
        to_coco17(np.array(joints), hints.joints, usual),
        ids=None if None in ids else whole(ids, "id", -MAX_FRAME),
        boxes=None if None in boxes else np.array(boxes, np.float32),
    )
    if None in notes:
        return poses
    return noted(poses, notes[0] | {key: [note[key] for note in notes] for key in ("time", "box", "outfit")})


def whole(values: Any, what: str, least: int = 0) -> np.ndarray:
    numbers = np.array(values, float)
    if (wrong := ~((numbers >= least) & (numbers <= MAX_FRAME) & (numbers == numbers.round()))).any():
        raise ValueError(f"{numbers[wrong][0]:g} is no {what}: that is a whole number from {least:g} to {MAX_FRAME:g}")
    return numbers.astype(np.int64)


def triples(numbers: Any) -> np.ndarray:
    """A flat x, y, confidence list -> (K, 3)."""
    array = np.asarray(numbers, np.float32)
    if array.ndim == 2 and array.shape[1] == 3:
        return array
    if array.ndim != 1 or len(array) % 3:
        raise ValueError(f"a person's joints have shape {array.shape}, and are not x, y, confidence in turn")
    return array.reshape(-1, 3)


def in_pixels(poses: Poses, hints: Hints, *, centred: bool = False) -> Poses:
    """Scale joints that are shares of the picture, from 0 to 1 or, if they may be `centred`, from -1 to 1.

    Their boxes may be in either unit, and are dropped. An export of ours, which has a name and boxes, stays as it is.
    """
    points = poses.keypoints[..., :2][poses.keypoints[..., 2] > 0]
    if (poses.pose and poses.boxes is not None) or not len(points) or np.abs(points).max() > 2:
        return poses
    low = -1 if (points < 0).mean() > 0.05 else 0  # a few may lie outside the picture
    if low and not centred:
        return poses
    if not hints.size:
        raise Unclear(
            f"its joints run from {low} to 1, and not in pixels. Give the picture's size with --size, "
            "or a square such as 1000x1000 if x and y are in one unit"
        )
    keypoints = poses.keypoints.copy()
    keypoints[..., :2] = (keypoints[..., :2] - low) / (1 - low) * hints.size * (keypoints[..., 2:] > 0)
    return replace(poses, keypoints=keypoints, boxes=None)


def noted(poses: Poses, own: dict[str, Any]) -> Poses:
    """With what `notes.note` kept."""
    if own["version"] > NOTE_VERSION:
        raise Unclear("a newer gaitpipe exported it. Upgrade gaitpipe")
    return replace(
        poses,
        times=np.array(own["time"], float),
        boxes=np.array(own["box"], np.float32),
        outfits=whole(own["outfit"], "outfit"),
        pose=str(own["pose"]),
        size=picture_size(own["size"]) if own["size"] else None,
    )


def picture_size(values: Any) -> tuple[int, int]:
    width, height = whole(values, "width or height", 1).tolist()
    return width, height
