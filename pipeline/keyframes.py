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
FINE_EVERY = 1.5  # seconds in which scans at the finest scale may cover one frame's area
RECENT = 4.0  # seconds for which someone small keeps the scans fine enough for them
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
    last_scan, since_scan = -math.inf, MIN_GAP
    for frame in frames:
        since_scan += 1
        stirred = stir.begins(frame.image)
        wait = SCAN_EVERY / 3 if stir.unexplained or scanner.owes else SCAN_EVERY
        people = None
        if since_scan > MIN_GAP and (stirred or frame.time - last_scan >= wait):
            last_scan, since_scan = frame.time, 0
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
        self.owes = False  # the first scan has no changes to go by, so small people wait for the second

    def __call__(self, frame: Frame) -> People | None:
        """None where nothing has changed since the last scan."""
        sketch, self.owes = Sketch(frame.image), False
        changed = sketch.changes(self._last) if self._last else None
        if changed is not None and not changed.any():
            return None
        self._last = sketch
        while self._heights and self._heights[0][0] < frame.time - RECENT:
            self._heights.popleft()
        image, size = frame.image, frame.image.shape[1::-1]
        finest = min(MAX_ZOOM * max(size), MAX_SIDE)
        wanted = max(size) * PERSON_PIXELS / min((height for _, height in self._heights), default=math.inf)
        side = min(finest, max(MIN_SIDE, math.ceil(wanted / SIDE_STEP) * SIDE_STEP))
        zoom = side / max(size)
        parts = _parts(changed, sketch.step, size, zoom) if changed is not None and side > 2 * MIN_SIDE else None
        if parts is not None and _share(parts, size) < 1:
            people = self._with_parts(self._detector.scan(image, MIN_SIDE), image, parts, zoom)
        else:
            people = self._detector.scan(image, side)
        if side < finest:
            people = self._with_small_ones(people, frame, sketch, finest / max(size))
        if (sure := people.scores > SURE).any():
            self._heights.append((frame.time, max(float(sizes(people.boxes[sure])[:, 1].min()), 1)))
        return people

    def _with_small_ones(self, people: People, frame: Frame, sketch: Sketch, zoom: float) -> People:
        known, size = people.boxes[people.scores > SURE], frame.image.shape[1::-1]
        self.owes = not self._searched
        before, known_before = self._searched or (sketch, known)
        changed = sketch.changes(before)
        erase(changed, np.concatenate([known, known_before]) / sketch.step, (0.1, 0.1))
        parts = _parts(changed, sketch.step, size, zoom)
        if _share(parts, size) * FINE_EVERY > frame.time - self._last_fine:
            return people
        self._searched = (sketch, known)
        if not len(parts):
            return people
        self._last_fine = frame.time
        return self._with_parts(people, frame.image, parts, zoom)

    def _with_parts(self, people: People, image: np.ndarray, parts: np.ndarray, zoom: float) -> People:
        people = People.join([people, *(self._scan_part(image, part, zoom) for part in parts)])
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
    return parts if _share(parts, size) < 0.7 else np.array([[0, 0, *size]])


def _share(parts: np.ndarray, size: tuple[int, int]) -> float:
    return float(sizes(parts).prod(1).sum() / math.prod(size))
