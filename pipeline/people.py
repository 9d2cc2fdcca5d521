"""People seen in one picture, and the geometry of their boxes. Boxes are xyxy pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from gaitmodels.skeleton import ANKLES, HEAD, HIPS, JOINTS, KNEES, MIRROR, SHOULDERS

# Where joints usually are in a box, as shares of its width and height.
_USUAL = np.full((len(JOINTS), 2), 0.5, np.float32)
_USUAL[HEAD, 1] = 0.08
for _kind, _down in ((SHOULDERS, 0.2), (HIPS, 0.5), (KNEES, 0.72), (ANKLES, 0.92)):
    _USUAL[_kind] = [(0.58, _down), (0.42, _down)]


@dataclass(frozen=True, eq=False)
class People:
    boxes: np.ndarray  # (N, 4)
    scores: np.ndarray  # (N,) how sure the network is that each is a person
    keypoints: np.ndarray  # (N, 17, 3) x, y, confidence; all 0 from a network that finds no joints

    @classmethod
    def join(cls, groups: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([np.empty((0, 4), np.float32), *(group.boxes for group in groups)]),
            np.concatenate([np.empty(0, np.float32), *(group.scores for group in groups)]),
            np.concatenate([np.empty((0, len(JOINTS), 3), np.float32), *(group.keypoints for group in groups)]),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray | list[int]) -> Self:
        return type(self)(self.boxes[rows], self.scores[rows], self.keypoints[rows])

    def moved(self, x: float, y: float) -> Self:
        shift = np.array([x, y, 0], np.float32)
        return type(self)(self.boxes + shift[[0, 1, 0, 1]], self.scores, self.keypoints + shift)

    def joints(self) -> np.ndarray:
        """(N, 17, 2). Those that the network did not find are at their usual place in the box."""
        usual = self.boxes[:, None, :2] + _USUAL * sizes(self.boxes)[:, None]
        return np.where(self.keypoints[..., 2:] > 0, self.keypoints[..., :2], usual)


def pose_distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(N, 17, 2) and (M, 17, 2) -> (N, M) mean pixels between joints, whichever side each calls left."""
    a, b = ((joints + joints[:, MIRROR]) / 2 for joints in (a, b))
    return np.linalg.norm(a[:, None, ::2] - b[:, ::2], axis=-1).mean(-1)


def sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] + boxes[..., :2]) / 2


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of boxes whose leading axes broadcast."""
    shared = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0).prod(-1)
    return shared / np.maximum(sizes(a).prod(-1) + sizes(b).prod(-1) - shared, 1e-6)


def suppress(boxes: np.ndarray, scores: np.ndarray, overlap: float) -> np.ndarray:
    """Rows that survive non-maximum suppression, best first."""
    xywh = np.concatenate([boxes[:, :2], sizes(boxes)], 1)
    return np.asarray(cv2.dnn.NMSBoxes(xywh.tolist(), scores.tolist(), 0, overlap), int).ravel()
