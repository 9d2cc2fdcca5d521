"""Finds, among each person's walks, those that are the very same walk in two videos."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from gaitmodels.data import overlap
from gaitmodels.formats.native import Skeletons


def doubles(
    embeddings: np.ndarray,
    owners: np.ndarray,
    videos: np.ndarray,
    read: Callable[[int], Skeletons],
    neighbours: int,
    above: float = -np.inf,
) -> Iterator[tuple[int, int]]:
    """Pairs of rows. A walk's joints are compared with those of its nearest `neighbours` with a cosine `above`."""
    courses = lru_cache(maxsize=32)(lambda row: overlap.courses(read(row)))
    order = np.argsort(owners, kind="stable")
    for rows in np.split(order, np.flatnonzero(owners[order][1:] != owners[order][:-1]) + 1):
        own, pairs = embeddings[rows], set()
        for row in rows.tolist():
            cosines = np.where(videos[rows] == videos[row], -np.inf, own @ embeddings[row])
            nearest = np.argsort(-cosines)[:neighbours]
            pairs |= {(min(row, other), max(row, other)) for other in rows[nearest[cosines[nearest] > above]].tolist()}
        yield from (pair for pair in sorted(pairs) if overlap.same_walk(*map(courses, pair)))
