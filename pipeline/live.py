"""Says who is walking in a stream, as soon as there is enough walking. It stores nothing about the people it sees.

Each look at a stranger is another chance of a wrong name. So a track gets at most three, which share the rate.
"""

import logging
import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, count, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from gaitmodels.data.clean import clean
from gaitmodels.evaluation.matching import MARGIN
from gaitmodels.formats.native import Skeletons
from pipeline.gallery import DEFAULT_PATH
from pipeline.identify import Identification, Identifier, in_view_together
from pipeline.rows import MIN_FRAMES, ROW, as_track, pieces
from pipeline.stream import Stream
from pipeline.tables import GalleryError
from pipeline.track import TooCrowded
from pipeline.trail import MAX_HIDDEN
from pipeline.video import Frame

LOOKS = (2.0, 5.0, 12.0)  # seconds of usable walking; the last look comes sooner if the track ends
EARLY_SHARE = 1 / len(LOOKS)  # of the rate, for each look but the last, which has the rest
MEMORY = 0.5  # seconds for which the tracker holds frames back
DEPTH = 2  # frames that wait between two stages
TICK = 0.25  # seconds between two reviews of the tracks
WINDOW, TAIL = 30.0, 2.0  # seconds of a track that are held: at most, and once the rest is of no more use

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sighted(Identification):
    """`start` and `end` count from when the watching began, and `end` is when the answer was reached."""

    time: str  # of `start`, in ISO 8601


@dataclass(eq=False)
class _Case:
    """A track, and how far it has been judged."""

    id: int
    start: float
    rows: np.ndarray
    looks: int = 0
    due: float = 0.0  # until then it cannot have enough walking for its next look
    answer: Identification | None = None
    rivals: dict[int, Identification] = field(default_factory=dict)  # the answers of tracks that were in view with it

    @property
    def end(self) -> float:
        return float(self.rows["times"][-1])


class Inquiry:
    """Turns one stream's rows into an answer per track, in memory that does not grow."""

    def __init__(self, identifier: Identifier, name: str) -> None:
        self._identifier, self.name = identifier, name
        self._cases: dict[int, _Case] = {}  # by trail
        self._ids, self._size, self._reviewed = count(1), (0, 0), -np.inf

    def add(self, frame: Frame, rows: np.ndarray) -> Iterator[Identification]:
        """The rows up to `frame`."""
        self._size = frame.image.shape[1::-1]
        for trail in np.unique(rows["trail"]).tolist():
            own = rows[rows["trail"] == trail]
            if trail not in self._cases:
                self._cases[trail] = _Case(next(self._ids), float(own["times"][0]), np.empty(0, ROW))
            self._cases[trail].rows = np.concatenate([self._cases[trail].rows, own])
        if abs(frame.time - self._reviewed) >= TICK:
            self._reviewed = frame.time
            yield from self._review(frame.time)

    def end(self) -> Iterator[Identification]:
        """After a break, nobody can be taken for someone from before it."""
        yield from self._review(np.inf)

    def _review(self, now: float) -> Iterator[Identification]:
        for trail, case in list(self._cases.items()):
            parts = pieces(case.rows, self._size)
            for before, after in pairwise(parts):  # someone else has taken over
                case.rows = before
                yield from self._look(case, last=True)
                self._note_rivals()
                case = self._cases[trail] = _Case(next(self._ids), float(after["times"][0]), after)
        for trail, case in list(self._cases.items()):
            if now - case.end > MAX_HIDDEN:
                yield from self._look(case, last=True)
                self._note_rivals()
                del self._cases[trail]
            elif not case.answer:
                yield from self._consider(case)
            if case.answer:
                case.rows = case.rows[case.rows["times"] > case.end - TAIL]

    def _consider(self, case: _Case) -> Iterator[Identification]:
        full = case.end - case.rows["times"][0] > WINDOW
        if len(case.rows) < MIN_FRAMES or (case.end < case.due and not full):
            return
        cleaning = self._identifier.index.encoder.spec.cleaning
        walk = clean(as_track(case.rows, self._size, case.id), self._size, cleaning)
        if walk.seconds >= LOOKS[case.looks] or (full and walk.stretches):
            yield from self._look(case, last=case.looks == len(LOOKS) - 1)
        else:
            case.due = case.end + LOOKS[case.looks] - (walk.seconds or cleaning.min_seconds)
        if full:  # they have mostly stood, and may yet walk
            case.rows = case.rows[case.rows["times"] > case.end - TAIL]
            case.rivals = {track: own for track, own in case.rivals.items() if own.end > case.end - WINDOW}

    def _look(self, case: _Case, *, last: bool) -> Iterator[Identification]:
        if case.answer or len(case.rows) < MIN_FRAMES:
            return
        self._note_rivals()
        others = [own for own in self._cases.values() if own is not case and not own.answer and _together(own, case)]
        skeletons = self._skeletons([case, *(own for own in others if len(own.rows) >= MIN_FRAMES)])
        share = 1 - case.looks * EARLY_SHARE if last else EARLY_SHARE
        try:
            answer = replace(self._identifier.judge(skeletons, self.name, share)[0], start=round(case.start, 3))
        except GalleryError as error:  # it may be empty or gone for a moment, while it is made anew
            answer = Identification(self.name, case.id, round(case.start, 3), round(case.end, 3), None, str(error), ())
        for rival in case.rivals.values():
            if answer.identity == (best := rival.candidates[0]).name and (
                rival.identity or answer.candidates[0].score < best.score + MARGIN
            ):
                answer = replace(answer, identity=None, reason=in_view_together(rival.track, best.name))
        case.looks += 1
        if answer.identity or last:
            case.answer = answer
            self._note_rivals()
            yield answer

    def _note_rivals(self) -> None:
        for done in self._cases.values():
            if done.answer and done.answer.candidates:
                for other in self._cases.values():
                    if not other.answer and _together(done, other):
                        other.rivals[done.id] = done.answer

    def _skeletons(self, cases: list[_Case]) -> Skeletons:
        tracks = tuple(as_track(case.rows, self._size, case.id) for case in cases)
        return Skeletons(tracks, {"pose": self._identifier.index.pose}, self._size)


def _together(one: _Case, other: _Case) -> bool:
    return min(one.end, other.end) > max(one.start, other.start)


def follow(
    address: str, identifier: Identifier, stop: threading.Event | None = None, note: str = ""
) -> Iterator[Sighted]:
    """As `watch`. Several threads may share the identifier, each with its stream. `note` is added to its name."""
    extractor = identifier.read.extractor
    stream = Stream(address, stop or threading.Event(), fps=extractor.fps, max_fps=extractor.max_fps)
    stream.name += note
    identifier.warm_up()
    return _sightings(stream, identifier)


def _sightings(stream: Stream, identifier: Identifier) -> Iterator[Sighted]:
    inquiry = Inquiry(identifier, stream.name)
    for frames in stream.connections():
        for answer in chain(_answers(frames, identifier, inquiry), inquiry.end()):
            when = datetime.fromtimestamp(stream.began + answer.start).astimezone()
            yield Sighted(**vars(answer), time=when.isoformat(timespec="seconds"))


def _answers(
    frames: Generator[Frame, None, None], identifier: Identifier, inquiry: Inquiry
) -> Iterator[Identification]:
    rows = identifier.read.extractor.rows(frames, identifier.index.encoder.spec.cleaning, memory=MEMORY, depth=DEPTH)
    try:
        with closing(frames), closing(rows):
            for frame, new in rows:
                yield from inquiry.add(frame, new)
    except TooCrowded as error:  # the crowd will pass
        log.warning("%s: %s", inquiry.name, error)


def watch(
    address: str, gallery: Path | str = DEFAULT_PATH, *, stop: threading.Event | None = None, **options: Any
) -> Iterator[Sighted]:
    """An answer per track of an RTSP or HTTP stream or a camera, until `stop` is set. See `Identifier` for options."""
    return follow(address, Identifier(gallery, **options), stop)
