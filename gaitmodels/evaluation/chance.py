"""What a random order of the gallery scores, on average."""

from collections.abc import Callable

import numpy as np


def expected(figure: Callable[[int, int], np.ndarray | float], mates: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A figure for each probe, given how many `rows` its gallery has and how many are its `mates`."""
    base = int(rows.max()) + 1
    kinds, places = np.unique(mates * base + rows, return_inverse=True)
    return np.array([figure(*divmod(int(kind), base)) for kind in kinds], np.float32)[places]


def cmc(ranks: int, mates: int, rows: int) -> np.ndarray:
    """The chance of a hit within each rank, from 1."""
    left = rows - np.arange(ranks)
    return (1 - np.cumprod((left - mates).clip(0) / left.clip(1))) * (mates > 0)


def average_precision(mates: int, rows: int) -> float:
    if mates in (0, rows):
        return float(mates > 0)
    harmonic = (1 / np.arange(1, rows + 1)).sum()
    return float((mates - 1 + harmonic * (rows - mates) / rows) / (rows - 1))


def inverse_negative_penalty(mates: int, rows: int) -> float:
    if not mates:
        return 0.0
    last = np.arange(rows, mates - 1, -1)  # where the last mate may stand
    within = np.append(1, np.cumprod((last - mates) / last))  # the chance that all stand there or before
    return float((-np.diff(within) * mates / last).sum())
