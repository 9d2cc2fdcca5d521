"""Cuts a finished track where it seems to pass from one person to another.

A crop can slide onto a neighbour in steps so small that each looks right. Only the time before and the time
after, side by side, show the change in heading, size or clothes.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pipeline.appearance import difference
from pipeline.people import centres, iou, sizes

NEAR, FAR = 0.1, 0.8  # seconds: the spans that are compared lie between these, on either side of a frame
#: The change in each that alone is enough for a cut.
TURN = 1.1  # body heights a second
GROWTH = 0.45  # logarithm of the height
CLOTHES = 0.25
DOUBTFUL = 0.45  # seconds at either end of a track, which are too few to compare
SAME_PLACE = 0.6  # the overlap of two boxes


def cuts(times: np.ndarray, boxes: np.ndarray, colours: np.ndarray) -> list[int]:
    """(T,) seconds, (T, 4) boxes and (T, 3, 3) clothes -> the rows at which someone else takes over."""
    values = np.column_stack([np.log(sizes(boxes)[:, 1].clip(1)), colours.reshape(-1, 9)])
    sums = np.cumsum(np.insert(values, 0, 0, axis=0), 0, dtype=float)
    places = centres(boxes)

    def span(start: float, stop: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row, the mean values and the velocity from `start` to `stop` seconds away, if it has enough."""
        first, last = (np.searchsorted(times, times + start), np.searchsorted(times, times + stop, "right") - 1)
        first, last = first.clip(max=len(times) - 1), last.clip(0)
        seconds = times[last] - times[first]
        means = (sums[last + 1] - sums[first]) / (last + 1 - first).clip(1)[:, None]
        return means, (places[last] - places[first]) / seconds.clip(0.1)[:, None], seconds > 0.35

    (before, came, had_past), (after, went, has_future) = span(-FAR, -NEAR), span(NEAR, FAR)
    changes = (
        np.linalg.norm(went - came, axis=1) / np.exp(np.maximum(before[:, 0], after[:, 0])) / TURN,
        (after[:, 0] - before[:, 0]) / GROWTH,
        difference(before[:, 1:].reshape(-1, 3, 3), after[:, 1:].reshape(-1, 3, 3)) / CLOTHES,
    )
    change = np.linalg.norm(changes, axis=0) * (had_past & has_future)
    rows = []
    for row in np.argsort(-change)[: np.count_nonzero(change > 1)]:
        if change[row] > 1:
            rows.append(int(row))
            change[slice(*np.searchsorted(times, (times[row] - FAR, times[row] + FAR)))] = 0
    return sorted(rows)


def sure_rows(tracks: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[slice]:
    """Each track's times and boxes -> its rows, less the first or last ones if those lie on someone else's path.

    A track that slides onto a neighbour hides them from their own, so that path is continued across its gaps.
    """
    in_view = defaultdict(list)  # in each whole second
    for number, (times, _) in enumerate(tracks):
        for second in range(int(times[0]), int(times[-1]) + 1):
            in_view[second].append(number)

    def doubtful(number: int, times: np.ndarray, boxes: np.ndarray) -> int:
        """How many rows, from the first that is given."""
        near = np.abs(times - times[0]) < DOUBTFUL
        times, boxes, taken = times[near], boxes[near], np.zeros(near.sum(), bool)
        for other_times, other_boxes in (tracks[other] for other in in_view[int(times[0])] if other != number):
            if other_times[0] < times[0] < other_times[-1]:
                first, last = other_times.searchsorted([times.min(), times.max()])
                rows = slice(max(first - 1, 0), last + 1)
                path = np.column_stack([np.interp(times, other_times[rows], side) for side in other_boxes[rows].T])
                taken |= iou(boxes, path) > SAME_PLACE
        return int(np.append(taken, False).argmin())

    return [
        slice(doubtful(number, times, boxes), len(times) - doubtful(number, times[::-1], boxes[::-1]))
        for number, (times, boxes) in enumerate(tracks)
    ]
