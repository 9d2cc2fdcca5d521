"""The part of a frame that a heatmap network sees of each person, placed as in its training."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from pipeline.people import centres, sizes

MARGIN = 1.25


@dataclass(frozen=True, eq=False)
class Windows:
    """Rectangles of a frame, each seen at `size`. They may reach past its edges, where the picture is black.

    Unlike `Crop`, these put whole coordinates at pixel centres and never smooth, because the makers' code does so.
    """

    corners: np.ndarray  # (N, 2) left and top
    spans: np.ndarray  # (N, 2) width and height
    steps: np.ndarray  # (N, 2) frame pixels per crop pixel
    size: tuple[int, int]  # width, height

    @classmethod
    def around(cls, boxes: np.ndarray, size: tuple[int, int], *, udp: bool) -> Self:
        """For (N, 4) xyxy boxes. With `udp` (Huang et al., 2020) the last pixel lies on the far edge."""
        spans = (sizes(boxes).clip(1) * MARGIN / size).max(1, keepdims=True) * size
        return cls(centres(boxes) - spans / 2, spans, spans / np.subtract(size, udp), size)

    def to_frame(self, joints: np.ndarray) -> np.ndarray:
        """(N, J, 3) x and y as shares of the window, and confidence -> the same in the frame's pixels."""
        points = self.corners[:, None] + joints[..., :2] * self.spans[:, None]
        return np.concatenate([points, joints[..., 2:]], -1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class View:
    """One of the windows, and the (H, W, 3) frame that it lies on."""

    image: np.ndarray
    windows: Windows
    row: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (1, *self.windows.size[::-1], 3)

    def cut(self) -> np.ndarray:
        to_frame = np.column_stack([np.diag(self.windows.steps[self.row]), self.windows.corners[self.row]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self.image, to_frame, self.windows.size, flags=flags)[None]
