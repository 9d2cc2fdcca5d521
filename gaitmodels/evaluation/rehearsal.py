"""What `identify` would say of walks whose people are known, from galleries that lack those walks or those people."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from gaitmodels.evaluation.calibration import FALSE_MATCH_RATE, Calibration
from gaitmodels.evaluation.matching import Matcher, Scorer, earns_a_name

ROUNDS = 16  # at most; past so many people, or clips of one, several are held back at once
BLOCK = 1 << 24  # scores held at once

#: Some probes, as rows, and the gallery that they meet.
Rounds = Iterator[tuple[np.ndarray, Scorer]]
#: Some probes, as rows, and a mask of the walks that stay in the gallery for them.
Turns = Iterator[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Answers:
    """An item for each probe."""

    tried: np.ndarray  # whether it met a gallery; if not, the rest is 0
    first: np.ndarray  # its first candidate, one of the matcher's owners
    score: np.ndarray  # that candidate's
    named: np.ndarray  # whether that name is given

    @classmethod
    def of(
        cls, probes: np.ndarray, rounds: Rounds, calibration: Calibration | None, rate: float = FALSE_MATCH_RATE
    ) -> Self:
        """Without a `calibration` it only ranks, and names nobody."""
        answers = cls(*(np.zeros(len(probes), kind) for kind in (bool, int, float, bool)))
        for rows, scorer in rounds:
            for some in np.split(rows, range(0, len(rows), max(BLOCK // len(scorer), 1))[1:]):
                scores = scorer(probes[some])
                answers.tried[some], answers.first[some] = True, scorer.people[scores.argmax(1)]
                answers.score[some] = best = scores.max(1)
                if calibration:
                    answers.named[some] = scorer.suffices(best, calibration, rate) & earns_a_name(scores, -np.inf)
        return answers

    def right(self, owners: np.ndarray) -> np.ndarray:
        return self.tried & (self.first == owners)


def as_enrolled(matcher: Matcher, count: int) -> Rounds:
    """For probes that are not among the matcher's walks."""
    yield np.arange(count), matcher


def as_strangers(matcher: Matcher, owners: np.ndarray, rounds: int = ROUNDS) -> Rounds:
    """For probes of these people: each meets a gallery without its own."""
    turns = without_people(matcher.owners, owners, rounds)
    return ((rows, matcher.of(kept)) for rows, kept in turns if kept.any())


def from_other_clips(matcher: Matcher, clips: np.ndarray, probes: np.ndarray) -> Rounds:
    """For these rows of the matcher's own walks, whose `clips` are numbered. People with one clip are not tried."""
    return ((rows, matcher.of(kept)) for rows, kept in without_clips(matcher.owners, clips, probes))


def without_people(owners: np.ndarray, probe_owners: np.ndarray, rounds: int = ROUNDS) -> Turns:
    turns = np.unique(probe_owners, return_inverse=True)[1] % rounds
    for turn in np.unique(turns):
        yield np.flatnonzero(turns == turn), ~np.isin(owners, probe_owners[turns == turn])


def without_clips(owners: np.ndarray, clips: np.ndarray, probes: np.ndarray) -> Turns:
    pairs, pair_of = np.unique(np.column_stack([owners, clips]), axis=0, return_inverse=True)
    _, person, counts = np.unique(pairs[:, 0], return_inverse=True, return_counts=True)
    wanted = np.intersect1d(pair_of[probes], np.flatnonzero(counts[person] > 1))
    turns = np.full(len(pairs), -1)
    turns[wanted] = (np.arange(len(wanted)) - person[wanted].searchsorted(person[wanted])) % ROUNDS
    for turn in np.unique(turns[wanted]):
        held_back = turns[pair_of] == turn
        yield np.flatnonzero(held_back[probes]), ~held_back


def impostors(matcher: Matcher, probes: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """(2, pairs) the probes' cosines to other people, and their scores in a gallery of those."""
    pairs = [
        np.stack([probes[rows] @ others.templates.T, others(probes[rows])]).reshape(2, -1)
        for rows, others in as_strangers(matcher, owners)
    ]
    return np.hstack([np.empty((2, 0)), *pairs])
