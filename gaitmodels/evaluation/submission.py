"""GREW's submission file, for the probes whose people are withheld."""

import csv
import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gaitmodels.datasets.labels import Label
from gaitmodels.evaluation.ranking import NOBODY, Metric, match
from gaitmodels.files import atomic, write

RANKS = 20


def rows(
    walks: Sequence[Label], embeddings: np.ndarray, probes: np.ndarray, usable: np.ndarray, metric: Metric
) -> list[list[str]]:
    """The header, and for each probe the people of its nearest gallery sequences.

    The server wants every probe and every rank. So 0, which is nobody's id, stands where there is no answer.
    """
    if not len(probes):
        return []
    gallery = np.flatnonzero([walk.subject.isdecimal() for walk in walks] & usable)
    people = np.array([*(int(walks[row].subject) for row in gallery.tolist()), 0])
    unknown = np.full(len(probes), NOBODY)
    nearest = match(embeddings[probes], embeddings[gallery], unknown, people[:-1], metric=metric, top=RANKS).nearest
    answers = people[np.where(usable[probes, None], nearest, NOBODY)].tolist()
    lines = ([walks[row].name.partition("/")[2], *map(str, own)] for row, own in zip(probes, answers, strict=True))
    return [["videoId", *(f"rank{rank}" for rank in range(1, RANKS + 1))], *sorted(lines)]


def save(lines: list[list[str]], folder: Path) -> Path:
    """As `submission.csv`, and as the archive that the server takes, which is returned."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(lines)
    write(table := folder / "submission.csv", text.getvalue().encode())
    with atomic(path := table.with_suffix(".zip")) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.write(table, table.name, zipfile.ZIP_DEFLATED)
    return path
