"""Matches probes against a gallery, block by block, so that memory does not grow with their product."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Literal, Self

import numpy as np

#: A score is the dot product, 1 less half the squared distance, or minus the L1 distance. At unit length the first
#: two are both the cosine.
Metric = Literal["cosine", "euclidean", "l1"]
BLOCK = 1 << 26  # scores held at once
NOBODY = -1


@dataclass(frozen=True, eq=False)
class Matches:
    """An item for each probe. A tie counts against it, so equal embeddings earn nothing."""

    ranks: np.ndarray  # of its person's best row, from 1; infinite where they have none
    mates: np.ndarray  # how many rows are its person's
    candidates: np.ndarray  # how many rows it was matched against
    best: np.ndarray  # its person's best score
    rival: np.ndarray  # anyone else's best score
    ap: np.ndarray  # average precision; 0 without `precision`
    inp: np.ndarray  # its person's rows over the rank of their last; 0 without `precision`
    nearest: np.ndarray  # (probes, top) rows, best first; `NOBODY` past the last
    genuine: np.ndarray  # (probes, samples) scores of its person's rows; the rest is minus infinity
    impostor: np.ndarray  # (probes, samples) the same of other people's

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def match(
    probes: np.ndarray,
    gallery: np.ndarray,
    probe_people: np.ndarray,
    gallery_people: np.ndarray,
    *,
    videos: tuple[np.ndarray, np.ndarray] | None = None,
    metric: Metric = "cosine",
    precision: bool = False,
    top: int = 0,
    samples: int = 0,
) -> Matches:
    """(N, D) probes and (G, D) gallery rows, at least one of each, with their people as numbers or `NOBODY`.

    `videos` numbers the probes' and the rows' videos: a probe is never matched against a row of its own video.
    """
    people, sources = _Index(gallery_people), _Index(videos[1] if videos else np.empty(0, int))
    rng, parts = np.random.default_rng(0), []
    for rows, scores in blocks(probes, gallery, metric):
        count, size = scores.shape
        candidates = np.full(count, size)
        if videos:
            scores[same := sources.pairs(videos[0][rows])] = -np.inf
            candidates -= np.bincount(same[0], minlength=count)
        nearest = _nearest(scores, top)
        owners, columns = people.pairs(probe_people[rows])
        own = np.full((count, max(np.bincount(owners).max(initial=0), 1)), -np.inf, np.float32)
        own[owners, np.arange(len(owners)) - owners.searchsorted(owners)] = scores[owners, columns]
        scores[owners, columns] = -np.inf

        mates, best, rival = np.isfinite(own).sum(1), own.max(1), scores.max(1)
        ranks, ap, inp = np.where(mates > 0, 1, np.inf), np.zeros(count), np.zeros(count)
        for row in np.flatnonzero((mates > 0) & ((rival >= best) | precision)):
            if not precision:
                ranks[row] += np.count_nonzero(scores[row] >= best[row])
                continue
            wanted = np.sort(own[row])[::-1][: mates[row]]
            above, found = np.sort(scores[row][scores[row] >= wanted[-1]]), np.arange(1, len(wanted) + 1)
            places = found + len(above) - above.searchsorted(wanted)
            ranks[row], ap[row], inp[row] = places[0], (found / places).mean(), len(wanted) / places[-1]
        genuine, impostor = _sample(own, samples, rng, packed=True), _sample(scores, samples, rng)
        parts.append(Matches(ranks, mates, candidates, best, rival, ap, inp, nearest, genuine, impostor))
    return Matches.join(parts)


def blocks(probes: np.ndarray, gallery: np.ndarray, metric: Metric = "cosine") -> Iterator[tuple[slice, np.ndarray]]:
    """Some probes at a time, with their (rows, G) scores. Each block is written over the last."""
    probes, gallery = probes.astype(np.float32, copy=False), gallery.astype(np.float32, copy=False)
    step = int(np.clip(BLOCK // len(gallery), 1, 512))
    buffer = np.empty((min(step, len(probes)), len(gallery)), np.float32)
    if metric == "euclidean":  # two more columns make it a dot product
        ones, others = (np.einsum("ij,ij->i", own, own) / 2 for own in (probes, gallery))
        probes = np.column_stack([probes, 1 - ones, np.ones_like(ones)])
        gallery = np.column_stack([gallery, np.ones_like(others), -others])
    for start in range(0, len(probes), step):
        some = probes[start : start + step]
        scores = buffer[: len(some)]
        if metric == "l1":
            for row, probe in zip(scores, some, strict=True):
                row[:] = -np.abs(gallery - probe).sum(1)
        else:
            np.matmul(some, gallery.T, out=scores)
        yield slice(start, start + step), scores


class _Index:
    def __init__(self, keys: np.ndarray) -> None:
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def pairs(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each place in `wanted`, in order, beside each row that has its key."""
        starts = self._keys.searchsorted(wanted)
        counts = (self._keys.searchsorted(wanted, "right") - starts) * (wanted != NOBODY)
        places = np.repeat(np.arange(len(wanted)), counts)
        return places, self._order[np.arange(len(places)) + (starts - counts.cumsum() + counts)[places]]


def _nearest(scores: np.ndarray, top: int) -> np.ndarray:
    nearest = np.full((len(scores), top), NOBODY)
    # Of the maxima of many pieces, the top-th is a floor that few scores reach. That beats partitioning the row.
    starts = np.arange(0, scores.shape[1], max(scores.shape[1] // (4 * top + 1), 1))
    for row, own in zip(nearest, scores, strict=True) if top else ():
        floor = np.sort(np.maximum.reduceat(own, starts))[-top:][0]
        rows = np.flatnonzero(own >= max(floor, np.finfo(np.float32).min))
        rows = rows[np.argsort(-own[rows], kind="stable")[:top]]
        row[: len(rows)] = rows
    return nearest


def _sample(scores: np.ndarray, count: int, rng: np.random.Generator, *, packed: bool = False) -> np.ndarray:
    """(N, count): all of each row where it fits, and else a random draw. `packed` rows end in minus infinity."""
    rows, size = scores.shape
    drawn = np.full((rows, count), -np.inf, np.float32)
    drawn[:, :size] = scores[:, :count]
    if size > count > 0:
        ends = size - np.isfinite(scores)[:, ::-1].argmax(1) if packed else np.full(rows, size)
        long = np.flatnonzero(ends > count)
        drawn[long] = scores[long[:, None], rng.integers(ends[long, None], size=(len(long), count))]
    return drawn
