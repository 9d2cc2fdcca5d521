"""Says who is walking. It stores nothing about the people it sees."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from gaitmodels.data.clean import Walk
from gaitmodels.errors import CallError
from gaitmodels.evaluation.calibration import FALSE_MATCH_RATE, check_rate
from gaitmodels.evaluation.matching import MARGIN, earns_a_name
from gaitmodels.formats.native import Skeletons
from gaitmodels.skeleton import JOINTS, Track
from pipeline.addresses import is_address, public
from pipeline.clips import ClipReader
from pipeline.embed import Embedder
from pipeline.gallery import DEFAULT_PATH, Gallery
from pipeline.tables import GalleryError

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
    """Holds the gallery and the models, so make one and call it on many clips. It follows changes to the gallery.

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
        self._gallery, self._rate, self._turn = Gallery(gallery), check_rate(false_match_rate), threading.Lock()
        self._load()
        self._embedder = Embedder(self.index.encoder)
        self.index.warn_if_unverified()
        self.read = ClipReader(self.index.pose, detector, fps, device, self.index.encoder.spec.cleaning)

    @property
    def threshold(self) -> float:
        """The score that a name needs."""
        return self._threshold(self._rate)

    def __call__(self, clip: Path | str) -> list[Identification]:
        """An answer per track of a video or skeleton file."""
        if is_address(str(clip)):
            raise CallError(f"{public(str(clip))} is a stream. Use `pipeline.live.watch`.")
        return self.judge(self.read(Path(clip))[0], str(clip))

    def judge(self, skeletons: Skeletons, video: str, share: float = 1) -> list[Identification]:
        """Where tracks are judged more than once, each time may use only a `share` of the false match rate."""
        with self._turn:
            if self._stamp != self._changed():  # whoever was forgotten must not be named by a process that runs on
                self._load()
                if self._embedder.bundle.sha256 != self.index.encoder.sha256:
                    self._embedder = Embedder(self.index.encoder)
            if skeletons.pose != self.index.pose:
                raise GalleryError(f"{self._gallery.path} holds {self.index.pose} skeletons, and not {skeletons.pose}.")
            walks = self._embedder.clean(skeletons)
            embeddings = iter(self._embedder([walk for walk in walks if walk.stretches]))
            answers = {}
            for track, walk in zip(skeletons.tracks, walks, strict=True):
                candidates = self._search(next(embeddings)) if walk.stretches else ()
                reason = walk.reason or _doubt(candidates, self._threshold(share * self._rate))
                identity = None if reason else candidates[0].name
                start, end = round(track.start, 3), round(track.end, 3)
                answers[track] = Identification(video, track.id, start, end, identity, reason, candidates)
        return _one_place_at_a_time(answers)

    def warm_up(self) -> None:
        """Load every network now, as the first use of one can take a minute."""
        extractor, image, box = self.read.extractor, np.zeros((64, 64, 3), np.uint8), np.array([16.0, 4, 48, 60])
        extractor.detector.scan(image, 64)
        extractor.detector.follow([(image, box)])
        extractor.estimator([image], [box[None]])
        self._embedder([Walk((np.ones((8, len(JOINTS), 3), np.float32),), 0, 0, None)])

    def _changed(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            status = self._gallery.path.stat()
            return status.st_ino, status.st_mtime_ns, status.st_size
        return None

    def _load(self) -> None:
        stamp, self.index = self._changed(), self._gallery.index()
        self._threshold = cache(partial(self.index.matcher.threshold, self.index.calibration))
        self._stamp = stamp

    def _search(self, embedding: np.ndarray) -> tuple[Candidate, ...]:
        scores = self.index.matcher(embedding)
        best = np.argpartition(-scores, min(CANDIDATES, len(scores)) - 1)[:CANDIDATES]
        return tuple(
            Candidate(self.index.names[i], round(float(scores[i]), 4)) for i in best[np.argsort(-scores[best])]
        )


def identify(clip: Path | str, gallery: Path | str = DEFAULT_PATH, **options: Any) -> list[Identification]:
    """An answer per track of a video or skeleton file. See `Identifier` for options."""
    return Identifier(gallery, **options)(clip)


def in_view_together(track: int, name: str) -> str:
    return f"track {track}, in view at the same time, matches {name} too"


def _doubt(candidates: tuple[Candidate, ...], threshold: float) -> str | None:
    if earns_a_name(np.array([candidate.score for candidate in candidates]), threshold):
        return None
    if not candidates[0].score >= threshold:
        return f"nobody matches well enough; a name needs {threshold:.2f}"
    return f"{candidates[0].name} and {candidates[1].name} match about equally"


def _one_place_at_a_time(answers: dict[Track, Identification]) -> list[Identification]:
    """Of tracks that are in view together under one name, only a clearly better match keeps it."""
    in_view: list[tuple[Track, Identification]] = []
    for track in sorted((track for track in answers if answers[track].identity), key=lambda track: track.start):
        in_view = [earlier for earlier in in_view if earlier[0].end > track.start]
        latest = (track, answers[track])
        for earlier in in_view:
            for (own, mine), (other, theirs) in ((earlier, latest), (latest, earlier)):
                if mine.identity == theirs.identity and mine.candidates[0].score < theirs.candidates[0].score + MARGIN:
                    answers[own] = replace(mine, identity=None, reason=in_view_together(other.id, str(mine.identity)))
        in_view.append(latest)
    return list(answers.values())
