"""Gives someone who was hidden for a moment their track back: while they are followed, and with hindsight."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import lap
import numpy as np

from pipeline.appearance import difference
from pipeline.people import centres, sizes
from pipeline.trail import MAX_HIDDEN, Trail

LEAD = 0.15  # how much less a match must cost than every rival
#: With hindsight: the seconds that describe each end of a gap, the fewest that will do, and the longest gap.
SPAN, MIN_SPAN, MAX_GAP = 1.5, 0.5, 3.0
MAX_COST = 0.9


@dataclass(frozen=True)
class Course:
    """Someone at one end of a gap."""

    time: float
    place: np.ndarray  # (2,)
    velocity: np.ndarray  # (2,) pixels a second
    height: float
    colours: np.ndarray  # (3, 3)

    @classmethod
    def of_trail(cls, trail: Trail) -> Self:
        return cls(trail.last.time, centres(trail.last.box), trail.velocity, trail.height, trail.colours)

    @classmethod
    def of_rows(cls, rows: np.ndarray) -> Self:
        """It goes by the head and the taller boxes, since legs are hidden first."""
        times, boxes = rows["times"], rows["boxes"][:, :4]
        velocity, place = np.polyfit(times - times.mean(), np.column_stack([centres(boxes)[:, 0], boxes[:, 1]]), 1)
        height = max(float(np.quantile(sizes(boxes)[:, 1], 0.75)), 1)
        return cls(times.mean(), place, velocity, height, np.median(rows["colours"].astype(float), 0))


def rejoin(found: Sequence[Trail], lost: Sequence[Trail]) -> dict[Trail, Trail]:
    """Which of the new trails, each followed backwards, continue a lost one beyond doubt."""
    if not (found and lost):
        return {}
    cost = np.array([[min(_trail_cost(old, new), 10) for old in lost] for new in found])
    _, choices, _ = lap.lapjv(cost, extend_cost=True, cost_limit=1)
    resumed = {}
    for row, column in enumerate(choices):
        rivals = np.concatenate([np.delete(cost[row], column), np.delete(cost[:, column], row)])
        if column >= 0 and rivals.min(initial=10) > cost[row, column] + LEAD:
            resumed[found[row]] = lost[column]
    return resumed


def chains(pieces: Sequence[np.ndarray]) -> list[list[int]]:
    """Finished pieces of tracks, as `ROW`s in order of appearance -> the pieces of each person, in that order too.

    The tracker had to decide from the first few frames after a gap, in which a person is still half hidden.
    """
    long = [number for number, rows in enumerate(pieces) if rows["times"][-1] - rows["times"][0] >= MIN_SPAN]
    starts = [pieces[number]["times"][0] for number in long]
    heads = [Course.of_rows(pieces[number][_near(pieces[number]["times"], 0)]) for number in long]
    after, before = defaultdict(list), defaultdict(list)
    for old in long:
        end, tail = pieces[old]["times"][-1], Course.of_rows(pieces[old][_near(pieces[old]["times"], -1)])
        for row in range(bisect_right(starts, end), bisect_right(starts, end + MAX_GAP)):
            cost = _cost(tail, heads[row], starts[row] - end)
            after[old].append((cost, long[row]))
            before[long[row]].append((cost, old))
    joined: dict[int, list[int]] = {}  # by their last piece
    for new in range(len(pieces)):
        best = _clear_best(before[new])
        joined[new] = joined.pop(best) if best is not None and _clear_best(after[best]) == new else []
        joined[new].append(new)
    return sorted(joined.values())


def _near(times: np.ndarray, row: int) -> np.ndarray:
    away = np.abs(times - times[row])
    return away <= max(SPAN, away[away > 0].min())


def _clear_best(options: list[tuple[float, int]]) -> int | None:
    (cost, best), (rival, _), *_ = sorted([*options, (math.inf, 0), (math.inf, 0)])
    return best if cost < min(MAX_COST, rival - LEAD) else None


def _trail_cost(lost: Trail, found: Trail) -> float:
    gap = found.last.time - lost.last.time
    if not 0 < gap <= MAX_HIDDEN:
        return math.inf
    return _cost(Course.of_trail(lost), Course.of_trail(found), gap, headed=len(found.recent) > 2)


def _cost(lost: Course, found: Course, gap: float, *, headed: bool = True) -> float:
    """How unlike one person the two are; above 1, too unlike. Unless `headed`, the new one's velocity says little."""
    height = (lost.height + found.height) / 2
    velocity = (lost.velocity + found.velocity) / 2 if headed else lost.velocity
    faults = (
        math.hypot(*(found.place - lost.place - velocity * (found.time - lost.time))) / height / (0.3 + 0.2 * gap),
        math.hypot(*(lost.velocity - found.velocity)) / height / (1.0 if headed else 2.0),
        abs(math.log(lost.height / found.height)) / 0.35,
        float(difference(lost.colours, found.colours)) / 0.2,
    )
    return math.hypot(*faults) / 1.1
