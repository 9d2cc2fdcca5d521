"""Spares the detector most frames of someone who walks alone, by drawing their box between two looks."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pipeline.people import iou
from pipeline.trail import Sighting, Trail
from pipeline.video import Frame

LONGEST = 0.075  # seconds after a look, up to which frames are spared
TALL = 150  # pixels; anyone smaller has fragile poses, and gets every look
SURE = 0.7  # the detector's score
ROOM = 0.3  # body heights to the next person, or to a side of the picture

#: A scene's people, by track id.
Crowd = dict[int, Sighting]


class Glances:
    """For one tracker, which plans a frame before it has judged the one before."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._looked: dict[Trail, float] = {}  # when the latest look is planned for
        self._spared: dict[Frame, list[Trail]] = {}
        self._guesses: dict[Trail, tuple[Sighting, list[Crowd]]] = {}  # the last look, and the scenes since

    def spare(self, trails: Sequence[Trail], frame: Frame, *, key: bool) -> list[Trail]:
        """Who needs no look in this frame. On a `key` frame everyone does."""
        if not (self._enabled and trails):
            return []
        boxes = np.array([trail.expect(frame.time) for trail in trails])
        rooms = boxes + np.outer([trail.height for trail in trails], (-ROOM, 0, ROOM, 0))
        alone = (
            ((iou(rooms[:, None], boxes) > 0).sum(1) == 1) & (rooms[:, 0] > 0) & (rooms[:, 2] < frame.image.shape[1])
        )
        self._spared[frame] = spared = [
            trail
            for trail, own in zip(trails, alone, strict=True)
            if own and not key and _steady(trail) and frame.time - self._looked.get(trail, -math.inf) < LONGEST
        ]
        self._looked = {trail: self._looked[trail] if trail in spared else frame.time for trail in trails}
        return spared

    def guess(self, frame: Frame, crowd: Crowd) -> list[Trail]:
        """Put whoever was spared where they are heading, for now. Returns who that is."""
        trails = [trail for trail in self._spared.pop(frame, ()) if not trail.misses]
        for trail in trails:
            last, crowds = self._guesses.setdefault(trail, (trail.last, []))
            crowd[trail.id] = _at(last, frame.time, last.box + np.tile(trail.velocity * (frame.time - last.time), 2))
            crowds.append(crowd)
        return trails

    def settle(self, looked: Sequence[Trail]) -> dict[Trail, int]:
        """After a look, the guesses before it move onto the line to it. Returns how many go, where it found nobody."""
        gone = {}
        for trail in looked:
            before, crowds = self._guesses.pop(trail, (trail.last, []))
            for crowd in crowds:
                time, after = crowd.pop(trail.id).time, trail.last
                if trail.misses:
                    gone[trail] = len(crowds)
                else:
                    share = (time - before.time) / (after.time - before.time)
                    crowd[trail.id] = _at(before, time, before.box + share * (after.box - before.box))
        return gone


def _steady(trail: Trail) -> bool:
    clear = trail.height >= TALL and trail.last.score > SURE
    return clear and len(trail.recent) > 3 and not (trail.misses or trail.resting)


def _at(seen: Sighting, time: float, box: np.ndarray) -> Sighting:
    shift = np.append((box - seen.box).reshape(2, 2).mean(0), 0)
    return replace(seen, time=time, box=box.astype(np.float32), keypoints=(seen.keypoints + shift).astype(np.float32))
