"""Averages probes into trials, trials into views, and views into conditions. Every mean is unweighted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gaitmodels.evaluation.resampling import Resampling, bounds, ratio
from gaitmodels.evaluation.results import Curve, Figure

#: A trial's condition, view and gallery view.
Cell = tuple[str, str, str]


def average(values: np.ndarray, cells: Sequence[Cell], *within: str) -> np.ndarray:
    """(rows, cells) -> (rows,), over all cells or those `within` a condition, or a condition and a view."""
    depth = len(within)
    inside = [place for place, cell in enumerate(cells) if cell[:depth] == within]
    parts = values[:, inside]
    if depth < 2:
        names = dict.fromkeys(cells[place][depth] for place in inside)
        parts = np.column_stack([average(values, cells, *within, name) for name in names])
    return ratio(np.nansum(parts, 1), np.isfinite(parts).sum(1))


@dataclass(frozen=True, eq=False)
class Table:
    """One measure in each cell. Each array is (rows, cells), and a row is a draw of people or a rank."""

    cells: list[Cell]
    ours: np.ndarray
    chance: np.ndarray
    baseline: np.ndarray

    @property
    def conditions(self) -> list[str]:
        return [condition for condition in dict.fromkeys(cell[0] for cell in self.cells) if condition]

    def figure(self, *within: str) -> Figure:
        draws, luck, base = self._averages(*within)
        return Figure(*bounds(draws), float(luck[0]), float(base[0]))

    def curve(self, *within: str) -> Curve:
        return Curve(*(own.tolist() for own in self._averages(*within)))

    def views(self) -> dict[str, dict[str, Figure]]:
        found: dict[str, dict[str, Figure]] = {}
        for condition, view in dict.fromkeys(cell[:2] for cell in self.cells if cell[1]):
            found.setdefault(condition, {})[view] = self.figure(condition, view)
        return found

    def matrix(self) -> dict[str, dict[str, dict[str, float]]]:
        found: dict[str, dict[str, dict[str, float]]] = {}
        for (condition, view, other), value in zip(self.cells, self.ours[0].tolist(), strict=True):
            if other:
                found.setdefault(condition, {}).setdefault(view, {})[other] = value
        return found

    def _averages(self, *within: str) -> list[np.ndarray]:
        return [average(own, self.cells, *within) for own in (self.ours, self.chance, self.baseline)]


@dataclass(frozen=True, eq=False)
class Tally:
    """Makes tables of measures that have a value for each probe of each trial."""

    cells: list[Cell]
    places: np.ndarray  # each probe's cell
    people: Resampling

    def drawn(self, ours: np.ndarray, chance: np.ndarray, baseline: np.ndarray) -> Table:
        """With a row of ours for each draw of people."""
        return Table(self.cells, self.people.means(ours, self.places), self._means([chance]), self._means([baseline]))

    def by_rank(self, *measures: Iterable[np.ndarray]) -> Table:
        """Ours, chance and the baseline, each at every rank."""
        return Table(self.cells, *map(self._means, measures))

    def _means(self, rows: Iterable[np.ndarray]) -> np.ndarray:
        return np.array([np.bincount(self.places, row) for row in rows]) / np.bincount(self.places)
