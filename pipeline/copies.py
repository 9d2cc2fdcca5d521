"""Finds the test walks that are copies of another, since a copy would always find its original."""

from collections.abc import Iterator, Sequence

import numpy as np

from gaitmodels.evaluation.doubles import doubles
from gaitmodels.evaluation.scoring import Embedded
from gaitmodels.formats import native
from pipeline.datasets import Listing

NEIGHBOURS = 3  # of each walk, by embedding, whose joints are compared with its own


def find(found: Listing, embedded: Embedded, marks: Sequence[tuple[int, ...]]) -> dict[int, str]:
    """Why each is left out, by its place. The longest of a person's copies stays; of two people's, neither does."""
    usable = [row for row in range(len(found.files)) if row not in embedded.left_out]
    # A public data set's walks are taken as they are, unless two files claim to be the same one.
    links = list(_sharing(usable, marks if not found.protocol.dataset else [(walk.name,) for walk in found.labels]))
    if not found.protocol.dataset:
        links += _alike(found, embedded.embeddings, usable)
    groups: dict[int, set[int]] = {}
    for one, other in links:
        small, large = sorted((groups.setdefault(row, {row}) for row in (one, other)), key=len)
        if small is not large:
            large |= small
            groups |= dict.fromkeys(small, large)
    left_out: dict[int, str] = {}
    for group in {id(group): sorted(group) for group in groups.values()}.values():
        kept = max(group, key=lambda row: embedded.seconds[row])
        if len({found.labels[row].subject for row in group}) > 1:
            files = ", ".join(str(found.files[row]) for row in group[:3])
            left_out |= dict.fromkeys(group, f"filed under two people: {files}")
        else:
            left_out |= {row: f"a copy of another: {found.files[kept]}" for row in group if row != kept}
    return left_out


def _sharing(rows: list[int], keys: Sequence[tuple[object, ...]]) -> Iterator[tuple[int, int]]:
    first: dict[object, int] = {}
    yield from ((first[key], row) for row in rows for key in keys[row] if first.setdefault(key, row) != row)


def _alike(found: Listing, embeddings: np.ndarray, usable: list[int]) -> Iterator[tuple[int, int]]:
    """Videos that were encoded again, resized or trimmed."""
    owners = np.unique([found.labels[row].subject for row in usable], return_inverse=True)[1]
    files = [found.folder / found.files[row] for row in usable]
    pairs = doubles(embeddings[usable], owners, np.array(usable), lambda row: native.load(files[row]), NEIGHBOURS)
    return ((usable[one], usable[other]) for one, other in pairs)
