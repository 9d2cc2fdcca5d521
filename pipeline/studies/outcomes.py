"""A cell's figures over its seeds and folds, and the tests between cells. Accuracies are shares of 1."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaitmodels.evaluation.resampling import Resampling, bounds
from gaitmodels.evaluation.results import Evaluation, Figure
from gaitmodels.evaluation.tables import average
from pipeline.studies.cells import Cell
from pipeline.studies.design import MODEL, START, Design
from pipeline.studies.report import headline

#: A probe: its trial's condition, view and gallery view, then its walk's key and its person.
Probe = tuple[tuple[str, str, str], str, str]
EER = "equal error rate"


@dataclass(frozen=True)
class Summary:
    """The fields are the keys of `study --json`."""

    levels: dict[str, str]
    seeds: dict[str, list[float]]  # each figure, for each seed; empty where the cell failed
    runs: list[str]  # their folders' names
    simulated: bool
    failure: str | None


@dataclass(frozen=True, eq=False)
class Outcome:
    cell: Cell
    seeds: list[list[Evaluation]]  # each with its folds; empty where the cell failed
    failure: str | None = None

    @cached_property
    def figures(self) -> dict[str, list[float]]:
        """Each seed's."""
        found = defaultdict(list)
        for folds in self.seeds:
            for name, value in _pooled(folds, "value").items():
                found[name].append(value)
        return dict(found)

    @property
    def evaluations(self) -> list[Evaluation]:
        return [fold for folds in self.seeds for fold in folds]

    def reference(self, kind: str) -> dict[str, float]:
        """`chance` or `baseline`, which no seed changes."""
        return _pooled(self.seeds[0], kind)

    def hits(self, condition: str = "") -> dict[Probe, float]:
        """The share of the seeds in which each probe's first match was right."""
        found, keys = defaultdict(list), self.cell.arm.keys
        for own in (evaluation.outcomes for evaluation in self.evaluations):
            for walk, cell, rank in zip(own.walk.tolist(), own.cell.tolist(), own.rank.tolist(), strict=True):
                if condition in ("", own.cells[cell][0]):
                    found[own.cells[cell], keys[own.names[walk]], own.people[walk]].append(rank == 1)
        return {probe: sum(own) / len(own) for probe, own in found.items()}

    def summary(self) -> Summary:
        runs = list(dict.fromkeys(own.name for own in self.cell.trainings))
        return Summary(self.cell.levels, self.figures, runs, self.cell.arm.listing.simulated, self.failure)


@dataclass(frozen=True, eq=False)
class Results:
    design: Design
    outcomes: Sequence[Outcome]  # one or more have finished

    @cached_property
    def axes(self) -> list[str]:
        return varied([own.cell.levels for own in self.outcomes])

    @cached_property
    def finished(self) -> list[Outcome]:
        return [own for own in self.outcomes if own.seeds]

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for own in self.finished for name in own.figures))

    @cached_property
    def condition(self) -> str:
        """The one that the study is judged by, if it names one and the data has it."""
        return self.design.condition if self.design.condition in self.finished[0].seeds[0][0].conditions else ""

    @property
    def measure(self) -> str:
        """The column that is compared and plotted."""
        return self.condition or ("mean" if "mean" in self.columns else "rank-1")

    @property
    def measure_title(self) -> str:
        return "rank-1" + f" of {self.condition}" * bool(self.condition)

    def values(self, outcome: Outcome | None) -> list[float]:
        """The measure for each seed, in percent."""
        return [100 * value for value in outcome.figures.get(self.measure, [])] if outcome else []

    def heads(self, outcome: Outcome, axes: Sequence[str] | None = None) -> tuple[str, ...]:
        return tuple(outcome.cell.levels[axis] for axis in (self.axes if axes is None else axes))

    def groups(self, *inner: str) -> dict[tuple[str, ...], dict[tuple[str, ...], Outcome]]:
        """The outcomes by their levels on the other axes, and then on these."""
        found: dict[tuple[str, ...], dict[tuple[str, ...], Outcome]] = defaultdict(dict)
        for own in self.outcomes:
            found[self.heads(own, self.besides(*inner))][self.heads(own, inner)] = own
        return dict(found)

    def besides(self, *axes: str) -> list[str]:
        return [axis for axis in self.axes if axis not in axes]

    def levels(self, axis: str) -> list[str]:
        return list(dict.fromkeys(own.cell.levels[axis] for own in self.outcomes))


def named(levels: Iterable[str]) -> str:
    return ", ".join(filter(None, levels))


def varied(levels: Sequence[Mapping[str, str]]) -> list[str]:
    """The axes on which these cells differ or, for a single cell, its model and start."""
    return [axis for axis in levels[0] if len({own[axis] for own in levels}) > 1] or [MODEL, START]


def resampled(values: Mapping[Probe, float]) -> Figure:
    """Their mean as the protocol takes it, with its interval from resampling people."""
    cells = {cell: place for place, cell in enumerate(dict.fromkeys(probe[0] for probe in values))}
    places = np.array([cells[probe[0]] for probe in values])
    means = Resampling([probe[2] for probe in values]).means(np.array(list(values.values())), places)
    return Figure(*bounds(average(means, list(cells))))


def paired(first: Mapping[Probe, float], second: Mapping[Probe, float]) -> Figure | None:
    """The second less the first, on the probes that both have. Each draw of people serves both."""
    gains = {probe: second[probe] - hit for probe, hit in first.items() if probe in second}
    return resampled(gains) if gains else None


def welch(first: Sequence[float], second: Sequence[float]) -> tuple[float, float] | None:
    """t, for the second less the first, and the two-sided p. None where the seeds have no spread to judge by."""
    from scipy import stats

    if min(len(first), len(second)) < 2 or max(np.ptp(first), np.ptp(second)) < 1e-9:
        return None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one side may have no spread
        result = stats.ttest_ind(second, first, equal_var=False)
    return float(result.statistic), float(result.pvalue)


def pearson(first: Sequence[float], second: Sequence[float]) -> tuple[float, float] | None:
    """r and its two-sided p, from three pairs up."""
    from scipy import stats

    if len(first) < 3 or min(np.ptp(first), np.ptp(second)) < 1e-9:
        return None
    result = stats.pearsonr(first, second)
    return float(result.statistic), float(result.pvalue)


def _pooled(folds: Sequence[Evaluation], kind: str) -> dict[str, float]:
    """Each fold counts by its probes, in that condition if the figure is a condition's."""
    parts = defaultdict(list)
    for fold in folds:
        conditions = np.array([cell[0] for cell in fold.outcomes.cells])[fold.outcomes.cell]
        for name, figure in (headline(fold) | {EER: fold.figures["eer"]}).items():
            probes = (conditions == name).sum() if name in fold.conditions else len(conditions)
            parts[name].append((getattr(figure, kind), probes))
    pooled = {name: float(np.average([v for v, _ in own], weights=[w for _, w in own])) for name, own in parts.items()}
    if names := {name for fold in folds for name in fold.conditions}:
        pooled["mean"] = float(np.mean([pooled[name] for name in sorted(names)]))
    return pooled
