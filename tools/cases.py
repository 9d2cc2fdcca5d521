"""Galleries and probes whose people are known, as embeddings, for the benchmarks of names."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from gaitmodels.data.clean import Walk, clean
from gaitmodels.evaluation.calibration import FALSE_MATCH_RATE, Calibration
from gaitmodels.evaluation.matching import Matcher
from gaitmodels.evaluation.rehearsal import Answers, as_enrolled
from gaitmodels.evaluation.resampling import interval
from gaitmodels.formats import native
from gaitmodels.simulate.clips import Simulation
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.tracks import one_camera
from gaitmodels.simulate.walkers import Walkers
from pipeline.embed import Embedder


@dataclass(frozen=True, eq=False)
class Walks:
    embeddings: np.ndarray
    people: np.ndarray
    seconds: np.ndarray  # 0 for a walk that cannot be used

    @classmethod
    def embedded(cls, walks: Sequence[Walk | None], people: Iterable[int], embedder: Embedder) -> Self:
        seconds = np.array([walk.seconds if walk else 0 for walk in walks])
        usable = np.array(embedder([walk for walk in walks if walk and walk.stretches]))
        embeddings = np.zeros((len(walks), usable.shape[1]), np.float32)
        embeddings[seconds > 0] = usable
        return cls(embeddings, np.array(list(people)), seconds)

    @classmethod
    def read(cls, files: Iterable[Path], people: Iterable[int], embedder: Embedder) -> Self:
        """Each file's longest walk."""
        each = (embedder.clean(native.load(file)) for file in files)
        return cls.embedded([max(own, key=lambda walk: walk.seconds, default=None) for own in each], people, embedder)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(own[rows] for own in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


#: What is enrolled, and what is identified.
Case = tuple[Walks, Walks]


def answers(gallery: Walks, probes: Walks, calibration: Calibration, rate: float = FALSE_MATCH_RATE) -> Answers:
    """As `identify` gives them. A walk that cannot be used has none."""
    gallery, usable = gallery[gallery.seconds > 0], probes.seconds > 0
    matcher = Matcher(gallery.embeddings, gallery.people, gallery.seconds)
    given = Answers.of(probes.embeddings, as_enrolled(matcher, len(usable)), calibration, rate)
    return replace(given, tried=usable, named=given.named & usable)


def simulated(
    cameras: int, people: int, likeness: float, embedder: Embedder, settings: Simulation | None = None
) -> Iterator[Walks]:
    """At each camera, each person's walks in a row: by day, then by pass. None of them set the threshold."""
    dice, cleaning = Dice(1_000_003 + people), embedder.bundle.spec.cleaning
    for camera in range(cameras):
        everyone = one_camera(Walkers.sample(people, dice).alike(likeness), 2.5, 25, settings or Simulation(), dice)
        walks = [clean(track, None, cleaning) for own in everyone for track in own]
        yield Walks.embedded(walks, camera * people + np.arange(people).repeat(len(everyone[0])), embedder)


def percent(hits: Sequence[object] | np.ndarray, people: Sequence[object] | np.ndarray, digits: int = 0) -> str:
    """With its 95% interval from resampling people."""
    if not len(hits):
        return "-"
    value, low, high = (100 * own for own in interval(np.asarray(hits, float), people))
    return f"{value:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"
