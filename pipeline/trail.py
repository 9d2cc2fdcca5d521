"""What the tracker remembers of one person: where they are heading, and what they wear."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from pipeline.motion import Spot
from pipeline.people import People, centres

MEMORY = 0.8  # seconds over which speed is measured: most of a stride, so that swinging limbs cancel
STANDING = 0.1  # body heights a second
MAX_HIDDEN = 2.0  # seconds after which someone who reappears gets a new trail


@dataclass(eq=False)
class Sighting:
    time: float
    box: np.ndarray  # (4,) xyxy
    score: float
    keypoints: np.ndarray  # (17, 3)
    colours: np.ndarray  # (3, 3)
    crowded: bool = False  # someone else covers part of the box, so the colours may be theirs

    def alone(self) -> People:
        return People(self.box[None], np.array([self.score], np.float32), self.keypoints[None])


class Trail:
    """Sightings are added in order of time, forwards or backwards."""

    def __init__(self, first: Sighting, track_id: int = 0) -> None:
        self.id = track_id  # 0 while it is only being followed back
        self.misses = 0
        self.recent = deque([first])
        self.velocity = np.zeros(2)  # pixels a second
        self.height = _height(first.box)
        self.colours = first.colours
        self.resting = False  # the picture has not changed where they stand, so the last sighting holds
        self._spot: Spot | None = None
        self._clear = 0  # sightings that were not crowded

    @property
    def last(self) -> Sighting:
        return self.recent[-1]

    def add(self, sighting: Sighting) -> None:
        blend = 1 - math.exp(-abs(sighting.time - self.last.time) / 0.4)
        self.recent.append(sighting)
        while len(self.recent) > 2 and abs(sighting.time - self.recent[1].time) >= MEMORY:
            self.recent.popleft()
        span = sighting.time - self.recent[0].time
        self.velocity = centres(sighting.box - self.recent[0].box) / math.copysign(max(abs(span), 0.12), span)
        self.height += blend * (_height(sighting.box) - self.height)
        self.misses = 0
        if not sighting.crowded:
            self._clear += 1
            self.colours = self.colours + max(blend, 1 / self._clear) * (sighting.colours - self.colours)

    def watch(self, image: np.ndarray) -> None:
        """Call with each new frame, before looking at it."""
        self._spot = None if self.misses else self._spot  # they may be found again elsewhere
        self.resting = bool(self._spot and self._spot.unchanged(image))

    def remember(self, image: np.ndarray) -> None:
        """Call with the frame of the sighting that was just added."""
        if not self.resting:
            standing = len(self.recent) > 5 and math.hypot(*self.velocity) < STANDING * self.height
            self._spot = Spot(image, self.last.box) if standing else None

    def expect(self, time: float) -> np.ndarray:
        """The box at `time`. It keeps its usual height when the legs are hidden for a moment."""
        box = (self.last.box.reshape(2, 2) + self.velocity * (time - self.last.time)).ravel()
        box[3] = max(box[3], box[1] + 0.9 * self.height)
        return box

    def leaving(self, width: int) -> bool:
        """Whether the person was last seen walking out through a side of the picture."""
        left, _, right, _ = self.last.box
        slack, speed = 0.03 * self.height, self.velocity[0] / self.height
        return bool((left < slack and speed < -0.1) or (right > width - slack and speed > 0.1))


def _height(box: np.ndarray) -> float:
    return max(float(box[3] - box[1]), 1.0)
