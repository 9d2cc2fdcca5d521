"""Links another tool's untracked poses into tracks.

It has the tracker's trails, its rejoining and its cuts. With no picture there are no clothes, so the joints decide.
"""

from collections import defaultdict

import lap
import numpy as np

from pipeline.people import People, pose_distance
from pipeline.rejoin import rejoin
from pipeline.split import cuts
from pipeline.track import MAX_MISSES, MAX_PEOPLE, TooCrowded
from pipeline.trail import MAX_HIDDEN, MEMORY, Sighting, Trail

#: How far the joints may be from where they were expected: body heights, and body heights a second on top.
REACH, REACH_SPEED = 0.1, 1.0
FLASH = 0.25  # seconds for which someone who was seen once, and so has no heading, is looked for
MAX_LOST = 100  # of more people who are hidden at once, nobody is found again beyond doubt, and trying is slow
_NO_COLOURS = np.zeros((3, 3))


def link(times: np.ndarray, people: People, width: int | None = None) -> list[np.ndarray]:
    """(R,) seconds and R people, in order of time -> each track's rows, in order of appearance."""
    if not len(times):
        return []
    joints = people.joints()
    # These sightings hold a place for every joint, and no confidence.
    seen = [
        Sighting(time, box, 1.0, own, _NO_COLOURS)
        for time, box, own in zip(times.tolist(), people.boxes, joints, strict=True)
    ]
    pieces = []
    for chain in _chains(_runs(times, joints, seen), seen, width):
        rows = np.array(chain)
        pieces += np.split(rows, cuts(times[rows], people.boxes[rows], np.zeros((len(rows), 3, 3))))
    return sorted(pieces, key=lambda rows: rows[0])


def _runs(times: np.ndarray, joints: np.ndarray, seen: list[Sighting]) -> dict[Trail, list[int]]:
    """The rows of each trail that goes on from frame to frame, in order of appearance."""
    moments, starts, counts = np.unique(times, return_index=True, return_counts=True)
    if counts.max() > MAX_PEOPLE:
        raise TooCrowded(f"more than the limit of {MAX_PEOPLE} people are in one frame")
    step = float(np.median(np.diff(moments))) if len(moments) > 1 else 0
    patience = min((MAX_MISSES + 1.5) * step, MAX_HIDDEN)
    runs: dict[Trail, list[int]] = {}
    active: list[Trail] = []
    for time, start, count in zip(moments.tolist(), starts.tolist(), counts.tolist(), strict=True):
        active = [trail for trail in active if time - trail.last.time <= patience]
        owners = _owners(active, time, joints[start : start + count])
        for row, trail in enumerate(owners, start):
            if trail:
                trail.add(seen[row])
                runs[trail].append(row)
            else:
                active.append(Trail(seen[row]))
                runs[active[-1]] = [row]
    return runs


def _owners(trails: list[Trail], time: float, joints: np.ndarray) -> list[Trail | None]:
    """The trail that each of one frame's people continues."""
    if not trails:
        return [None] * len(joints)
    expected = np.array([trail.last.keypoints + trail.velocity * (time - trail.last.time) for trail in trails])
    reach = np.array([trail.height * (REACH + REACH_SPEED * min(time - trail.last.time, 0.4)) for trail in trails])
    distance = pose_distance(joints, expected)
    cost = np.where(distance < reach, distance / [trail.height for trail in trails], 10)
    _, choices, _ = lap.lapjv(cost, extend_cost=True, cost_limit=1)
    return [trails[column] if column >= 0 else None for column in choices]


def _chains(runs: dict[Trail, list[int]], seen: list[Sighting], width: int | None) -> list[list[int]]:
    """The runs, joined across the moments in which their person was hidden."""
    beginning = defaultdict(list)
    for trail, rows in runs.items():
        beginning[seen[rows[0]].time].append(trail)
    chains: dict[Trail, list[int]] = {}  # by the trail of their last run
    recent: list[Trail] = []
    for time, trails in beginning.items():
        recent = [
            trail
            for trail in recent
            if trail in chains and time - trail.last.time <= (MAX_HIDDEN if len(chains[trail]) > 1 else FLASH)
        ]
        lost = [trail for trail in recent if trail.last.time < time]
        lost = [trail for trail in lost if not (width and trail.leaving(width))] if len(lost) <= MAX_LOST else []
        found = {_backwards(runs[trail], seen): trail for trail in trails} if lost else {}
        pasts = {found[new]: chains.pop(old) for new, old in rejoin(list(found), lost).items()}
        for trail in trails:
            chains[trail] = pasts.get(trail, [])
            chains[trail] += runs[trail]
        recent += trails
    return list(chains.values())


def _backwards(rows: list[int], seen: list[Sighting]) -> Trail:
    """A run's beginning, as the tracker sees it when it follows someone back."""
    last, *earlier = reversed([seen[row] for row in rows if seen[row].time - seen[rows[0]].time <= MEMORY])
    trail = Trail(last)
    for sighting in earlier:
        trail.add(sighting)
    return trail
