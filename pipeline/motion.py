"""Tells where the picture changes, so that no network looks twice at the same pixels."""

import math
from collections import deque

import cv2
import numpy as np

from pipeline.people import sizes

CHANGE = 12  # grey levels in any colour, once a few pixels are averaged
SKETCH = 640  # pixels of a sketch's longer side, at most
PATCH = (24, 48)
THUMBNAIL = 160
MIN_MOTION = 20  # changed pixels of the thumbnail


class Sketch:
    """A frame, small enough to compare quickly and large enough to show anyone whom a detector can find."""

    def __init__(self, image: np.ndarray) -> None:
        height, width = image.shape[:2]
        self.step = min(math.ceil(max(height, width) / SKETCH), height, width)  # OpenCV is quick at whole steps
        height, width = height // self.step, width // self.step
        whole = image[: height * self.step, : width * self.step]
        self._pixels = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)

    def changes(self, other: "Sketch") -> np.ndarray:
        """A mask of the sketch's size, without specks."""
        return cv2.erode(_changed(self._pixels, other._pixels), np.ones((2, 2), np.uint8))


class Spot:
    """What a box of the picture looked like."""

    def __init__(self, image: np.ndarray, box: np.ndarray) -> None:
        height, width = image.shape[:2]
        left, top, right, bottom = box.astype(int).clip(0, (width - 1, height - 1) * 2)
        self._where = np.s_[top : max(top, bottom) + 1, left : max(left, right) + 1]
        self._pixels = self._patch(image)

    def unchanged(self, image: np.ndarray) -> bool:
        return cv2.countNonZero(_changed(self._pixels, self._patch(image))) < 3

    def _patch(self, image: np.ndarray) -> np.ndarray:
        return cv2.resize(image[self._where], PATCH, interpolation=cv2.INTER_AREA)


class Stir:
    """Notices when something starts to move away from the people already known, within the last `frames`.

    Only a rise counts, so rain, leaves or a panning camera do not keep the detector busy.
    """

    def __init__(self, frames: int) -> None:
        self.known = np.empty((0, 4))
        self._frames = frames
        self._last: np.ndarray | None = None
        self._levels: deque[int] = deque(maxlen=30)

    @property
    def unexplained(self) -> bool:
        """Something moves and nobody is known, as when the last scan saw only an entering foot."""
        return not len(self.known) and max(self._levels, default=0) > MIN_MOTION

    def begins(self, image: np.ndarray) -> bool:
        height, width = image.shape[:2]
        scale = min(THUMBNAIL / max(height, width), 1)
        size = (math.ceil(width * scale), math.ceil(height * scale))
        last, self._last = self._last, cv2.cvtColor(cv2.resize(image, size), cv2.COLOR_RGB2GRAY)
        if last is None:
            return False
        changed = cv2.absdiff(last, self._last) > 24
        erase(changed, self.known * scale, (0.6, 0.2))  # how far they get before the next scan
        self._levels.append(int(np.count_nonzero(changed)))
        levels = list(self._levels)
        return max(levels[-self._frames :]) > MIN_MOTION + 3 * max(levels[: -self._frames], default=0)


def erase(mask: np.ndarray, boxes: np.ndarray, margin: tuple[float, float]) -> None:
    """Clear the boxes, each widened by `margin` of its height sideways, and up and down."""
    reach = sizes(boxes)[:, 1:] * np.outer((-1, 1), margin).ravel()
    for left, top, right, bottom in (boxes + reach).clip(0).astype(int):
        mask[top : bottom + 1, left : right + 1] = 0


def _changed(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return cv2.bitwise_not(cv2.inRange(cv2.absdiff(a, b), np.zeros(3), np.full(3, float(CHANGE))))
