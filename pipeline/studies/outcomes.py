"""A cell's figures over its seeds and folds, and a study's cells by their axes. Accuracies are shares of 1."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaitmodels.evaluation.results import Evaluation
from pipeline.studies.cells import Cell
from pipeline.studies.design import MODEL, START, Design
from pipeline.studies.report import headline
from pipeline.studies.significance import Probe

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
