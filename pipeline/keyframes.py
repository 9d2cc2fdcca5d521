"""Chooses which frames the detector scans, which parts of them, and at what scale."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from pipeline.detect import Detector
from pipeline.motion import Sketch, Stir, erase
from pipeline.people import People, sizes, suppress
from pipeline.video import Frame

SCAN_EVERY = 1.0  # seconds
FINE_EVERY = 2.0  # seconds in which scans at the finest scale may cover one frame's area
MIN_GAP = 4  # frames; nobody in view for longer falls between two scans that motion calls for
PERSON_PIXELS = 72  # the detector is reliable on people this tall in its input
MIN_SIDE, MAX_SIDE, SIDE_STEP = 480, 1920, 160
MAX_ZOOM = 2
SURE = 0.4
#: The sides that a part of a frame may have in the detector's input. They are few, as each new shape is slow once.
PART_SIDES = (256, 512, 1024, MAX_SIDE)
PART_MARGIN = 32  # pixels of that input around what changed


def scan_key_frames(frames: Iterable[Frame], detector: Detector) -> Iterator[tuple[Frame, People | None]]:
    """Each frame, with the people found in it if it is a key frame."""
    scanner, stir = _Scanner(detector), Stir(MIN_GAP)
    last_scan, since_scan, scans = -math.inf, MIN_GAP, 0
    for frame in frames:
        since_scan += 1
        stirred = stir.begins(frame.image)
        # The first scan has no changes to go by, so small people wait for the second.
        wait = SCAN_EVERY / 3 if stir.unexplained or scans == 1 else SCAN_EVERY
        people = None
        if since_scan > MIN_GAP and (stirred or frame.time - last_scan >= wait):
            last_scan, since_scan, scans = frame.time, 0, scans + 1
            if (people := scanner(frame)) is not None:
                stir.known = people.boxes[people.scores > SURE]
        yield frame, people


class _Scanner:
    """Scans a frame as coarsely as the people seen lately allow, and finely where they do not explain a change."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._heights: deque[tuple[float, float]] = deque()  # when, and the smallest person then
        self._last: Sketch | None = None
        self._searched: tuple[Sketch, np.ndarray] | None = None  # the frame of the last fine scan, and its people
        self._last_fine = -math.inf

    def __call__(self, frame: Frame) -> People | None:
        """None where nothing has changed since the last scan."""
        sketch = Sketch(frame.image)
        if self._last and not sketch.changes(self._last).any():
            return None
        self._last = sketch
        while self._heights and self._heights[0][0] < frame.time - 2 * FINE_EVERY:
            self._heights.popleft()
        long_side = max(frame.image.shape[:2])
        finest = min(MAX_ZOOM * long_side, MAX_SIDE)
        wanted = long_side * PERSON_PIXELS / min((height for _, height in self._heights), default=math.inf)
        side = min(finest, max(MIN_SIDE, math.ceil(wanted / SIDE_STEP) * SIDE_STEP))
        people = self._detector.scan(frame.image, side)
        if side < finest:
            people = self._with_small_ones(people, frame, sketch, finest / long_side)
        if (sure := people.scores > SURE).any():
            self._heights.append((frame.time, max(float(sizes(people.boxes[sure])[:, 1].min()), 1)))
        return people

    def _with_small_ones(self, people: People, frame: Frame, sketch: Sketch, zoom: float) -> People:
        known = people.boxes[people.scores > SURE]
        before, known_before = self._searched = self._searched or (sketch, known)
        changed = sketch.changes(before)
        erase(changed, np.concatenate([known, known_before]) / sketch.step, (0.1, 0.1))
        size = frame.image.shape[1::-1]
        parts = _parts(changed, sketch.step, size, zoom)
        if sizes(parts).prod(1).sum() / math.prod(size) * (FINE_EVERY - SCAN_EVERY / 2) > frame.time - self._last_fine:
            return people
        self._searched = (sketch, known)
        if not len(parts):
            return people
        self._last_fine = frame.time
        people = People.join([people, *(self._scan_part(frame.image, part, zoom) for part in parts)])
        return people[suppress(people.boxes, people.scores, 0.6)]

    def _scan_part(self, image: np.ndarray, part: np.ndarray, zoom: float) -> People:
        left, top, right, bottom = part
        found = self._detector.scan(image[top:bottom, left:right], round(sizes(part).max() * zoom))
        found = found.moved(left, top)
        inner = part != (0, 0, *image.shape[1::-1])
        return found[~(inner & ((found.boxes - part) * (1, 1, -1, -1) < 3 / zoom)).any(1)]  # those are cut in two


def _parts(changed: np.ndarray, step: int, size: tuple[int, int], zoom: float) -> np.ndarray:
    """(N, 4) boxes of whole pixels that cover a sketch's mask; or the whole frame, where that costs little more."""
    reach = math.ceil(PART_MARGIN / zoom / step)
    blobs = cv2.connectedComponentsWithStats(cv2.dilate(changed, np.ones((2 * reach + 1,) * 2, np.uint8)))[2][1:]
    sides = np.floor(np.array(PART_SIDES) / zoom).astype(int)
    parts = np.empty((0, 4), int)
    for corner, extent in blobs[np.argsort(-blobs[:, 4]), :4].reshape(-1, 2, 2) * step:
        if not ((parts[:, :2] <= corner) & (parts[:, 2:] >= corner + extent)).all(1).any():
            own = np.minimum(sides[sides.searchsorted(extent).clip(max=len(sides) - 1)], size)
            start = (corner + (extent - own) // 2).clip(0, size - own)
            parts = np.vstack([parts, [*start, *(start + own)]])
    return parts if sizes(parts).prod(1).sum() < 0.7 * math.prod(size) else np.array([[0, 0, *size]])
