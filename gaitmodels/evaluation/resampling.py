"""95% intervals from resampling people. One person's walks succeed or fail together, so walks are not resampled."""

from collections.abc import Sequence

import numpy as np

DRAWS, FEWEST_DRAWS = 2000, 200
MAX_WEIGHTS = 20_000_000


class Resampling:
    """Of items that belong to people. Each result's first row is for the people as they are; the others are draws."""

    def __init__(self, people: Sequence[object] | np.ndarray) -> None:
        distinct, self._people = np.unique(np.asarray(people), return_inverse=True)
        count, rng = len(distinct), np.random.default_rng(0)
        self._weights = np.ones((1 + int(np.clip(MAX_WEIGHTS // count, FEWEST_DRAWS, DRAWS)), count), np.float32)
        for row in self._weights[1:]:
            row[:] = np.bincount(rng.integers(count, size=count), minlength=count)

    def sums(self, values: np.ndarray | None, cells: np.ndarray, size: int, items: np.ndarray | slice) -> np.ndarray:
        """(draws, size) the total of the `values`, or else the count, of these `items` in each of their `cells`."""
        table = np.bincount(self._people[items] * size + cells, values, self._weights.shape[1] * size)
        table = table.reshape(-1, size)
        return np.vstack([table.sum(0), self._weights[1:] @ table.astype(np.float32)])

    def means(self, values: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
        """(draws, cells) of a value for each item. It is NaN where a draw has no item in a cell."""
        cells = np.zeros(len(values), int) if cells is None else cells
        total, count = (self.sums(own, cells, cells.max() + 1, slice(None)) for own in (values, None))
        return ratio(total, count)


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


def bounds(draws: np.ndarray) -> tuple[float, float, float]:
    """The value, and the interval's ends."""
    low, high = np.quantile(draws[~np.isnan(draws)], (0.025, 0.975))
    return float(draws[0]), float(min(low, draws[0])), float(max(high, draws[0]))


def interval(values: Sequence[float] | np.ndarray, people: Sequence[object] | np.ndarray) -> tuple[float, float, float]:
    """The mean of the values, and its interval's ends. `people` says whose each value is."""
    return bounds(Resampling(people).means(np.asarray(values, float))[:, 0])
