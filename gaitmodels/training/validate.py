"""Scores encoders on real walks that training left out. Each encoder cleans the tracks in its own way."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from gaitmodels.data.clean import Cleaning, Walk, clean
from gaitmodels.data.store import Store
from gaitmodels.data.windows import windows
from gaitmodels.encoders.embed import embed
from gaitmodels.encoders.encoder import Encoder
from gaitmodels.encoders.spec import EncoderSpec
from gaitmodels.evaluation.calibration import Calibration
from gaitmodels.evaluation.matching import Matcher
from gaitmodels.evaluation.rehearsal import Answers, as_enrolled, as_strangers, impostors
from gaitmodels.formats import native
from gaitmodels.skeleton import Track
from gaitmodels.training.split import Split

MAX_FRAMES = 96  # of a walk, so that a long one costs no more than a few clips


@dataclass(frozen=True, eq=False)
class Case:
    person: int
    probe: bool  # otherwise it is enrolled
    stranger: bool  # to training
    track: Track
    size: tuple[int, int] | None


@dataclass(frozen=True)
class Score:
    walks: int
    people: int
    first: int  # walks whose first candidate is right
    right: int  # walks that are given the right name
    wrong: int  # and a wrong one
    strangers: int = 0  # walks of people who were never trained on
    mistaken: int = 0  # those that are given a name, when their own person is not enrolled

    def beats(self, other: "Score") -> bool:
        """Better in some way, and worse in none. Fewer named strangers earn nothing: they set the threshold."""
        gains = (self.first - other.first, self.right - other.right, other.wrong - self.wrong)
        return any(gains) and min(gains) >= 0 and self.mistaken <= other.mistaken


@dataclass(frozen=True, eq=False)
class Marks:
    """An encoder's embeddings of the walks that it can use."""

    cases: list[Case]
    embeddings: np.ndarray
    matcher: Matcher | None  # of those that are enrolled, if any are
    probes: int  # how many there were; those that it cannot use are misses

    def impostors(self, *, everyone: bool = False) -> np.ndarray:
        """The cosines and scores, against the others, of the walks of people never trained on, or of everyone."""
        if self.matcher is None:
            return np.empty((2, 0))
        rows = np.array([everyone or case.stranger for case in self.cases])
        return impostors(self.matcher, self.embeddings[rows], np.array([case.person for case in self.cases])[rows])

    def score(self, calibration: Calibration) -> Score:
        if self.matcher is None:
            return Score(self.probes, 0, 0, 0, 0)
        owners = np.array([case.person for case in self.cases])
        probe, stranger = np.array([(case.probe, case.stranger) for case in self.cases]).T
        answers = Answers.of(self.embeddings[probe], as_enrolled(self.matcher, probe.sum()), calibration)
        hits, named = answers.right(owners[probe]), answers.named
        strangers = Answers.of(self.embeddings[stranger], as_strangers(self.matcher, owners[stranger]), calibration)
        mistaken = strangers.named[strangers.tried]
        first, right, wrong = (int(own.sum()) for own in (hits, hits & named, ~hits & named))
        return Score(self.probes, len(self.matcher), first, right, wrong, len(mistaken), int(mistaken.sum()))


class Examiner:
    def __init__(self, store: Store, split: Split, folder: Path, cleaning: Cleaning) -> None:
        """`cleaning` is the store's. Long unlabelled tracks are cut in two, and one half must find the other."""
        self.cases = list(_cases(store, split, folder, cleaning))
        self.probes = sum(case.probe for case in self.cases)
        self.strangers = len({case.person for case in self.cases if case.stranger})
        self._walks: dict[Cleaning, list[Walk]] = {}

    def clips(self, spec: EncoderSpec) -> int:
        """How many an encoder has to read."""
        return sum(len(windows(walk.stretches, spec.frames, spec.cutting)) for _, walk in self._usable(spec.cleaning))

    def _usable(self, cleaning: Cleaning) -> list[tuple[Case, Walk]]:
        if cleaning not in self._walks:
            self._walks[cleaning] = [_shortened(clean(case.track, case.size, cleaning)) for case in self.cases]
        return [(case, walk) for case, walk in zip(self.cases, self._walks[cleaning], strict=True) if walk.stretches]

    def __call__(self, encoder: Encoder) -> Marks:
        usable = self._usable(encoder.spec.cleaning)
        if all(case.probe for case, _ in usable):
            return Marks([], np.empty((0, 0)), None, self.probes)
        embeddings = embed([walk for _, walk in usable], encoder.spec, encoder.eval().run)
        enrolled = np.array([not case.probe for case, _ in usable])
        owners = np.array([case.person for case, _ in usable])[enrolled]
        matcher = Matcher(embeddings[enrolled], owners, np.ones(len(owners)))
        return Marks([case for case, _ in usable], embeddings, matcher, self.probes)


def _cases(store: Store, split: Split, folder: Path, cleaning: Cleaning) -> Iterator[Case]:
    """By person."""
    load = lru_cache(maxsize=4)(native.load)
    probes, strangers = set(split.probes), set(split.strangers)
    for walk in sorted(split.enrolled + split.probes, key=lambda walk: (split.owners[walk], walk)):
        file, track_id, _ = store.origins[walk]
        skeletons = load(folder / store.sources[file].file)
        track = next(track for track in skeletons.tracks if track.id == track_id)
        person, middle = int(split.owners[walk]), len(track.times) // 2
        parts = {walk in probes: _part(track, slice(None))}
        if not split.names and person in strangers and middle:
            halves = {False: _part(track, slice(middle)), True: _part(track, slice(middle, None))}
            parts = (
                halves if all(clean(half, skeletons.size, cleaning).stretches for half in halves.values()) else parts
            )
        yield from (Case(person, probe, person in strangers, part, skeletons.size) for probe, part in parts.items())


def _part(track: Track, rows: slice) -> Track:
    """A copy, since a view would keep its whole file in memory."""
    return replace(
        track, **{name: getattr(track, name)[rows].copy() for name in ("frames", "times", "keypoints", "boxes")}
    )


def _shortened(walk: Walk) -> Walk:
    return replace(walk, stretches=tuple(stretch[:MAX_FRAMES] for stretch in sorted(walk.stretches, key=len)[-1:]))
