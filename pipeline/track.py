"""Follows people from frame to frame by crops, and keeps their ids.

A track that joins two people poisons a gallery, while a split one costs little. So every doubt ends a track.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count, islice
from typing import TypeVar

import numpy as np

from gaitmodels.errors import GaitpipeError
from pipeline import appearance
from pipeline.detect import Detector
from pipeline.glances import Glances
from pipeline.people import People, centres, iou, pose_distance, sizes
from pipeline.rejoin import rejoin
from pipeline.trail import MAX_HIDDEN, Sighting, Trail
from pipeline.video import Frame

T = TypeVar("T")

START_SCORE = 0.5
KEEP_SCORE = 0.25
SAME_POSE = 0.07  # body heights
MAX_MISSES = 2  # frames; after these only a key frame finds the person again
MAX_PEOPLE = 300  # in view at once
LOOK_BACK = 2.0  # seconds, which span two scans at the finest scale
BUFFER_BYTES = 768 << 20
LOOKAHEAD = 0.2  # seconds of frames whose crops a batched detector gets at once
MAX_STRAY = 0.1  # body heights between such a crop and where the person is expected when its turn comes


class TooCrowded(GaitpipeError):
    pass


@dataclass(eq=False)
class Scene:
    """A frame and who is in it, by track id."""

    frame: Frame
    people: dict[int, Sighting] = field(default_factory=dict)

    def crowd(self) -> People:
        return People.join([sighting.alone() for sighting in self.people.values()])


class Tracker:
    """Tracks one video. Someone who is found late is followed back for up to `memory` seconds.

    With `glancing`, someone who walks alone is not looked at in every frame. Then only their boxes are of use.
    """

    def __init__(self, detector: Detector, memory: float = LOOK_BACK, *, glancing: bool = False) -> None:
        self._detector, self._memory, self._glances = detector, memory, Glances(glancing)
        self._ids = count(1)
        self._trails: list[Trail] = []
        self._buffer: deque[Scene] = deque()

    def __call__(self, scanned: Iterable[tuple[Frame, People | None]]) -> Iterator[Scene]:
        """Scenes come out late, since someone found on a key frame is also followed back through the buffer."""
        batched = self._detector.batched
        looked = self._in_blocks(scanned, lambda: self._trails) if batched else self._overlapped(scanned)
        for frame, found, crops in looked:
            self._advance(frame, found, crops)
            while len(self._buffer) > 1 and (
                frame.time - self._buffer[0].frame.time > self._memory
                or len(self._buffer) * frame.image.nbytes > BUFFER_BYTES
            ):
                yield self._buffer.popleft()
        while self._buffer:
            yield self._buffer.popleft()

    def _overlapped(
        self, scanned: Iterable[tuple[Frame, People | None]]
    ) -> Iterator[tuple[Frame, People | None, dict[Trail, People]]]:
        """Each frame's crops start before the last frame's are judged, so the network never waits for Python."""

        def start(frame: Frame, found: People | None) -> Future[dict[Frame, dict[Trail, People]]]:
            spared = self._glances.spare(self._trails, frame, key=found is not None)
            boxes = _expect([trail for trail in _moving(self._trails) if trail not in spared], frame)
            return pool.submit(self._look, {frame: boxes})

        with ThreadPoolExecutor(1) as pool:
            for frame, found, crops in _one_late((frame, found, start(frame, found)) for frame, found in scanned):
                yield frame, found, crops.result()[frame]

    def _in_blocks(
        self, items: Iterable[tuple[Frame, T]], trails: Callable[[], Iterable[Trail]]
    ) -> Iterator[tuple[Frame, T, dict[Trail, People]]]:
        """The crops of several frames are one batch, cut where each trail is heading, and again if one strays."""
        for block in _blocks(items, LOOKAHEAD if self._detector.batched else 0):
            boxes: dict[Frame, dict[Trail, np.ndarray]] = {}
            for row, (frame, item) in enumerate(block):
                active = _moving(trails())
                if row == 0 or any(_strayed(trail, frame, boxes[frame].get(trail)) for trail in active):
                    boxes = {later: _expect(active, later) for later, _ in block[row:]}
                    crops = self._look(boxes)
                yield frame, item, crops[frame]

    def _advance(self, frame: Frame, found: People | None, crops: dict[Trail, People]) -> None:
        scene = Scene(frame)
        self._buffer.append(scene)
        self._trails = [trail for trail in self._trails if frame.time - trail.last.time <= 2 * MAX_HIDDEN]
        guessed = self._glances.guess(frame, scene.people)
        looked = [trail for trail in _active(self._trails) if trail not in guessed]
        for trail, sighting in self._step(looked, scene, crops):
            scene.people[trail.id] = sighting
        for trail, frames in self._glances.settle(looked).items():  # they were lost somewhere in those
            for earlier in list(self._buffer)[-frames - 1 : -1]:
                earlier.people |= {own.id: sighting for own, sighting in self._step([trail], earlier, {})}
            trail.misses = 1
        if found:
            self._admit(found, scene)

    def _look(self, boxes: dict[Frame, dict[Trail, np.ndarray]]) -> dict[Frame, dict[Trail, People]]:
        views = [(frame.image, box) for frame, own in boxes.items() for box in own.values()]
        crops = iter(self._detector.follow(views) if views else [])
        return {frame: {trail: next(crops) for trail in own} for frame, own in boxes.items()}

    def _step(self, trails: list[Trail], scene: Scene, ready: dict[Trail, People]) -> list[tuple[Trail, Sighting]]:
        """Move each trail on to the person that suits it best, unless the scene or a better match has them.

        `ready` holds the crops that have been looked at already.
        """
        if not trails:
            return []
        frame = scene.frame
        for trail in trails:
            trail.watch(frame.image)
        ready = ready | {trail: trail.last.alone() for trail in trails if trail.resting}
        boxes = _expect(trails, frame)
        ready = ready | self._look({frame: {trail: box for trail, box in boxes.items() if trail not in ready}})[frame]
        expected, crops = np.array(list(boxes.values())), [ready[trail] for trail in trails]
        seen = People.join(crops)
        owner = np.repeat(np.arange(len(trails)), [len(crop) for crop in crops])
        colours = appearance.colours(frame.image, seen)
        height = sizes(expected)[owner, 1]
        elapsed = np.array([abs(frame.time - trail.last.time) for trail in trails])[owner]
        faults = np.stack(
            [
                np.linalg.norm(centres(seen.boxes - expected[owner]), axis=1)
                / height
                / (0.2 + 0.5 * elapsed.clip(0, 0.4)),
                np.abs(np.log(sizes(seen.boxes)[:, 1].clip(1) / height)) / 0.5,
                appearance.difference(colours, np.array([trail.colours for trail in trails])[owner]) / 0.35,
            ]
        )
        cost = np.linalg.norm(faults, axis=0)
        rows = np.flatnonzero((cost < 1) & (seen.scores > KEEP_SCORE))
        rows = rows[np.argsort(cost[rows] - 0.3 * seen.scores[rows])]
        for trail in trails:
            trail.misses += 1
        moved = [(trails[index], sighting) for index, sighting in _claim(seen[rows], colours[rows], owner[rows], scene)]
        for trail, sighting in moved:
            trail.add(sighting)
            trail.remember(frame.image)
        return moved

    def _admit(self, found: People, scene: Scene) -> None:
        """Start or resume a track for everyone on a key frame whom no trail explains."""
        known = scene.crowd().boxes
        boxes = found.boxes[iou(found.boxes[:, None], known).max(1, initial=0) < 0.55]
        if len(known) + len(boxes) > MAX_PEOPLE:
            raise TooCrowded(f"more than the limit of {MAX_PEOPLE} people are in view. Crop the video.")
        # A crop confirms each, so that every pose of a track comes from the same scale.
        crops = self._detector.follow([(scene.frame.image, box) for box in boxes])
        seen = People.join(crops)
        owner = np.repeat(np.arange(len(boxes)), [len(crop) for crop in crops])
        rows = np.flatnonzero((seen.scores > START_SCORE) & (iou(seen.boxes, boxes[owner]) > 0.4))
        rows = rows[np.argsort(-seen.scores[rows])]
        claimed = _claim(seen[rows], appearance.colours(scene.frame.image, seen[rows]), owner[rows], scene)
        pasts = {Trail(sighting): [(scene, sighting)] for _, sighting in claimed}

        before = ((earlier.frame, earlier) for earlier in islice(reversed(self._buffer), 1, None))
        for _, earlier, ready in self._in_blocks(before, lambda: pasts):
            if not (active := _active(pasts)):
                break
            for trail, sighting in self._step(active, earlier, ready):
                pasts[trail].append((earlier, sighting))

        resumed = self._rejoin(list(pasts), scene)
        for backwards, past in pasts.items():
            past.reverse()
            if backwards in resumed:
                trail, unseen = resumed[backwards], past
            else:
                trail, unseen = Trail(past[0][1], next(self._ids)), past[1:]
                self._trails.append(trail)
            for _, sighting in unseen:
                trail.add(sighting)
            for earlier, sighting in past:
                earlier.people[trail.id] = sighting

    def _rejoin(self, found: list[Trail], scene: Scene) -> dict[Trail, Trail]:
        """Which of the new trails continue a lost one, beyond doubt."""
        width = scene.frame.image.shape[1]
        lost = [trail for trail in self._trails if trail.misses and not trail.leaving(width)]
        return rejoin(found, lost)


def _one_late(items: Iterable[T]) -> Iterator[T]:
    """Yield each item only once the next has been made."""
    held: deque[T] = deque()
    for item in items:
        held.append(item)
        if len(held) > 1:
            yield held.popleft()
    yield from held


def _blocks(items: Iterable[tuple[Frame, T]], seconds: float) -> Iterator[list[tuple[Frame, T]]]:
    block = []
    for frame, item in items:
        block.append((frame, item))
        if abs(frame.time - block[0][0].time) >= seconds or len(block) * frame.image.nbytes > BUFFER_BYTES / 4:
            yield block
            block = []
    yield block


def _strayed(trail: Trail, frame: Frame, box: np.ndarray | None) -> bool:
    return box is None or np.abs(centres(trail.expect(frame.time) - box)).max() > MAX_STRAY * trail.height


def _active(trails: Iterable[Trail]) -> list[Trail]:
    return [trail for trail in trails if trail.misses <= MAX_MISSES]


def _moving(trails: Iterable[Trail]) -> list[Trail]:
    return [trail for trail in _active(trails) if not trail.resting]


def _expect(trails: list[Trail], frame: Frame) -> dict[Trail, np.ndarray]:
    return {trail: trail.expect(frame.time) for trail in trails}


def _claim(seen: People, colours: np.ndarray, owners: np.ndarray, scene: Scene) -> list[tuple[int, Sighting]]:
    """Going down the rows, give each owner its first person who is not yet taken, here or in the scene."""
    present = scene.crowd()
    everyone = People.join([present, seen])
    overlap = iou(everyone.boxes[:, None], everyone.boxes)
    # Two crops may frame one person differently, but they agree on the joints.
    joints = everyone.joints()
    same = (overlap > 0.75) | (pose_distance(joints, joints) < SAME_POSE * sizes(everyone.boxes)[:, 1])
    taken = list(range(len(present)))
    claims: dict[int, int] = {}
    for row, owner in enumerate(owners.tolist()):
        if owner not in claims and not same[len(present) + row, taken].any():
            claims[owner] = row
            taken.append(len(present) + row)
    crowded = (overlap[len(present) :, taken] > 0.2).sum(1) > 1  # each overlaps itself
    time = scene.frame.time
    return [
        (
            owner,
            Sighting(time, seen.boxes[row], float(seen.scores[row]), seen.keypoints[row], colours[row], crowded[row]),
        )
        for owner, row in claims.items()
    ]
