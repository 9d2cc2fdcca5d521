"""Says who is walking. It stores nothing about the people it sees."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gaitmodels.evaluation.calibration import FALSE_MATCH_RATE, check_rate
from gaitmodels.evaluation.matching import MARGIN, earns_a_name
from gaitmodels.formats.native import Skeletons
from gaitmodels.skeleton import Track
from pipeline.clips import ClipReader
from pipeline.embed import Embedder
from pipeline.gallery import DEFAULT_PATH, Gallery

CANDIDATES = 5


@dataclass(frozen=True)
class Candidate:
    name: str
    score: float  # from -1 to 1; not a probability


@dataclass(frozen=True)
class Identification:
    """The answer for one track. The fields are the keys of `identify --json`."""

    video: str
    track: int
    start: float
    end: float
    identity: str | None
    reason: str | None  # why there is no identity
    candidates: tuple[Candidate, ...]  # best first; none when the track cannot be judged


class Identifier:
    """Holds the gallery and the models, so make one and call it on many clips.

    `false_match_rate` is the share of strangers' tracks that may be given a name.
    """

    def __init__(
        self,
        gallery: Path | str = DEFAULT_PATH,
        *,
        false_match_rate: float = FALSE_MATCH_RATE,
        detector: Path | str | None = None,
        fps: float | None = None,
        device: str | None = None,
    ) -> None:
        check_rate(false_match_rate)
        self.index = Gallery(gallery).index()
        self.read = ClipReader(self.index.pose, detector, fps, device)
        self.index.warn_if_unverified()
        self.threshold = self.index.matcher.threshold(self.index.calibration, false_match_rate)
        self._embedder = Embedder(self.index.encoder)

    def __call__(self, clip: Path | str) -> list[Identification]:
        """An answer per track of a video or skeleton file."""
        return self.judge(self.read(Path(clip))[0], str(clip))

    def judge(self, skeletons: Skeletons, video: str) -> list[Identification]:
        walks = self._embedder.clean(skeletons)
        embeddings = iter(self._embedder([walk for walk in walks if walk.stretches]))
        answers = {}
        for track, walk in zip(skeletons.tracks, walks, strict=True):
            candidates = self._search(next(embeddings)) if walk.stretches else ()
            reason = walk.reason or self._doubt(candidates)
            identity = None if reason else candidates[0].name
            start, end = round(track.start, 3), round(track.end, 3)
            answers[track] = Identification(video, track.id, start, end, identity, reason, candidates)
        return _one_place_at_a_time(answers)

    def _search(self, embedding: np.ndarray) -> tuple[Candidate, ...]:
        scores = self.index.matcher(embedding)
        best = np.argpartition(-scores, min(CANDIDATES, len(scores)) - 1)[:CANDIDATES]
        return tuple(
            Candidate(self.index.names[i], round(float(scores[i]), 4)) for i in best[np.argsort(-scores[best])]
        )

    def _doubt(self, candidates: tuple[Candidate, ...]) -> str | None:
        if earns_a_name(np.array([candidate.score for candidate in candidates]), self.threshold):
            return None
        if not candidates[0].score >= self.threshold:
            return f"nobody matches well enough; a name needs {self.threshold:.2f}"
        return f"{candidates[0].name} and {candidates[1].name} match about equally"


def identify(clip: Path | str, gallery: Path | str = DEFAULT_PATH, **options: Any) -> list[Identification]:
    """An answer per track of a video or skeleton file. See `Identifier` for options."""
    return Identifier(gallery, **options)(clip)


def _one_place_at_a_time(answers: dict[Track, Identification]) -> list[Identification]:
    """Of tracks that are in view together under one name, only a clearly better match keeps it."""
    in_view: list[tuple[Track, Identification]] = []
    for track in sorted((track for track in answers if answers[track].identity), key=lambda track: track.start):
        in_view = [earlier for earlier in in_view if earlier[0].end > track.start]
        latest = (track, answers[track])
        for earlier in in_view:
            for (own, mine), (other, theirs) in ((earlier, latest), (latest, earlier)):
                if mine.identity == theirs.identity and mine.candidates[0].score < theirs.candidates[0].score + MARGIN:
                    reason = f"track {other.id}, in view at the same time, matches {mine.identity} as well or better"
                    answers[own] = replace(mine, identity=None, reason=reason)
        in_view.append(latest)
    return list(answers.values())
