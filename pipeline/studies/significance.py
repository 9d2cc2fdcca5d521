"""Intervals over people, and tests over seeds and arms."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from gaitmodels.evaluation.resampling import Resampling, bounds
from gaitmodels.evaluation.results import Figure
from gaitmodels.evaluation.tables import average

#: A probe: its trial's condition, view and gallery view, then its walk's key and its person.
Probe = tuple[tuple[str, str, str], str, str]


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
