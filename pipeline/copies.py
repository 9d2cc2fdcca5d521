"""Finds the test walks that are copies of another, since a copy would always find its original."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaitmodels.evaluation.ranking import NOBODY, match
from gaitmodels.evaluation.scoring import Embedded
from gaitmodels.formats import native
from gaitmodels.skeleton import ANKLES, HIPS, KNEES, SHOULDERS, WRISTS, body_height
from pipeline.datasets import Listing

NEIGHBOURS = 3  # of each walk, by embedding, whose joints are compared with its own
SECONDS, MAX_SECONDS = 4, 3600  # of the stretch that is compared, and of a track that is searched for it
RATE, SMOOTHING = 50, 15  # frames a second, and frames
#: Body heights by which one walk differs once its video is encoded again. People can repeat their steps that exactly,
#: but hardly their progress across the picture.
JOINTS_APART, TRUNKS_APART = 0.008, 0.003
_JOINTS = [SHOULDERS, HIPS, WRISTS, KNEES, ANKLES]


class _Path(NamedTuple):
    """A track at a steady rate, in heights of the picture."""

    places: np.ndarray  # (T, values) x and y in turn, the trunk's first
    height: float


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
    people = defaultdict(list)
    for row in usable:
        people[found.labels[row].subject].append(row)
    paths = lru_cache(maxsize=32)(_paths)
    for rows in people.values():
        own, places, unknown = embeddings[rows], np.arange(len(rows)), np.full(len(rows), NOBODY)
        nearest = match(own, own, unknown, unknown, videos=(places, places), top=NEIGHBOURS).nearest.tolist()
        pairs = {(rows[min(a, b)], rows[max(a, b)]) for a, near in enumerate(nearest) for b in near if b != NOBODY}
        for one, other in sorted(pairs):
            first, second = (paths(found.folder / found.files[row]) for row in (one, other))
            if _within(first, second) or _within(second, first):
                yield one, other


def _paths(file: Path) -> list[_Path]:
    skeletons, found = native.load(file), []
    for track in skeletons.tracks:
        joints = np.nan_to_num(track.keypoints[..., :2]) / (skeletons.size[1] if skeletons.size else 1)
        sides = joints[:, _JOINTS]  # an estimator may exchange them, so only their middle and their gap count
        places = np.concatenate([sides.mean(2), np.abs(sides[:, :, 0] - sides[:, :, 1]) / 2], 1)
        times = np.arange(track.start, min(track.end, track.start + MAX_SECONDS), 1 / RATE)
        steady = [np.interp(times, track.times, column) for column in places.reshape(len(places), -1).T]
        found.append(_Path(np.array(steady, np.float32).T, float(np.median(body_height(joints)))))
    return found


def _within(ones: list[_Path], others: list[_Path]) -> bool:
    """Whether the middle of one file's longest track is also a stretch of one of the other's."""
    path, height = max(ones, key=lambda own: len(own.places))
    if (length := min(int(0.8 * len(path)), SECONDS * RATE)) < RATE // 2 or not height > 0:
        return False
    middle = path[(len(path) - length) // 2 :][:length]
    for other, _ in others:
        if (starts := len(other) - length + 1) > 0:
            start = sum(np.abs(other[row : row + starts] - middle[row]).sum(1) for row in range(0, length, 5))
            gaps = (other[np.argmin(start) :][:length] - middle) / height
            step = np.gradient(middle, axis=0) / height  # a cut may lie between two of these frames
            gaps = min((gaps + share * step for share in np.linspace(-0.5, 0.5, 7)), key=lambda own: np.abs(own).sum())
            trunk = np.convolve(gaps[:, :4:2].mean(1), np.full(SMOOTHING, 1 / SMOOTHING), "valid")
            if np.median(np.abs(gaps)) < JOINTS_APART and np.abs(trunk).mean() < TRUNKS_APART:
                return True
    return False
