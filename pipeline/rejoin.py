"""Gives someone who was hidden for a moment their track back."""

from collections.abc import Sequence

import lap
import numpy as np

from pipeline.trail import Trail, rejoin_cost


def rejoin(found: Sequence[Trail], lost: Sequence[Trail]) -> dict[Trail, Trail]:
    """Which of the new trails, each followed backwards, continue a lost one beyond doubt."""
    if not (found and lost):
        return {}
    cost = np.array([[min(rejoin_cost(old, new), 10) for old in lost] for new in found])
    _, choices, _ = lap.lapjv(cost, extend_cost=True, cost_limit=1)
    resumed = {}
    for row, column in enumerate(choices):
        rivals = np.concatenate([np.delete(cost[row], column), np.delete(cost[:, column], row)])
        if column >= 0 and rivals.min(initial=10) > cost[row, column] + 0.15:
            resumed[found[row]] = lost[column]
    return resumed
