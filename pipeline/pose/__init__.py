"""Pose estimators: pictures and boxes in, COCO-17 joints out."""

from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

import lap
import numpy as np

from gaitmodels.skeleton import JOINTS
from pipeline.device import CPU, Device
from pipeline.people import People, iou, sizes
from pipeline.pose.choice import Choice, choose

DEFAULT_POSE = "blazepose"
MIN_OVERLAP = 0.2  # of a box and a person from a whole frame, for them to be the same


class PoseEstimator(Protocol):
    name: str
    weights: str  # SHA-256
    input: str  # what its network sees, for reports

    def __call__(self, images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> np.ndarray:
        """(H, W, 3) RGB uint8 images, each with its (n, 4) xyxy boxes -> (sum of n, 17, 3), in the order given.

        The images may come from any moments of any videos, and no state is kept between calls. A top-down
        network batches all the crops. A whole-frame one runs once per image and deals its people out to the
        boxes. Joints are x and y in the image's pixels, then a confidence; 0 where the box holds nobody.
        """


def load_estimator(pose: str | Path | Choice, device: Device = CPU) -> PoseEstimator:
    """`pose` is as `--pose` takes it. A family is imported on use, as each needs its own libraries."""
    choice = pose if isinstance(pose, Choice) else choose(str(pose))
    maker = choice.model.maker or f"{choice.model.family}:load"
    factory: Callable[[Choice, Device], PoseEstimator] = resolve_name(f"{__name__}.{maker}")
    return factory(choice, device)


def pairs(images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    """One (image, box) per person, for estimators that crop."""
    return [(image, box) for image, own in zip(images, boxes, strict=True) for box in own]


def deal(people: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(M, 17, 3) people of a whole frame -> (N, 17, 3), the one whose joints best fill each of the (N, 4) boxes.

    Nobody goes to two boxes.
    """
    dealt = np.zeros((len(boxes), len(JOINTS), 3), np.float32)
    people = people[(people[..., 2] > 0).any(1)]
    if len(people) and len(boxes):
        found, points = people[..., 2:] > 0, people[..., :2]
        extents = np.hstack([np.where(found, points, np.inf).min(1), np.where(found, points, -np.inf).max(1)])
        # Seen from the side, the joints may stand in one line. The flesh gives them a width.
        extents += sizes(extents)[:, 1:] * (-0.08, -0.08, 0.08, 0.08)
        _, choices, _ = lap.lapjv(1.0 - iou(boxes[:, None], extents), extend_cost=True, cost_limit=1 - MIN_OVERLAP)
        dealt[choices >= 0] = people[choices[choices >= 0]]
    return place_missing(dealt, boxes)


def place_missing(people: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Put joints of confidence 0 at their usual place in the box, so that they do not pull a pose to the corner."""
    joints = People(boxes, np.ones(len(boxes)), people).joints()
    return np.concatenate([joints, people[..., 2:]], -1, dtype=np.float32)
