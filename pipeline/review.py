"""Scores a gallery against itself: each clip's walks are identified from all the other clips."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from gaitmodels.data import overlap
from gaitmodels.evaluation.calibration import FALSE_MATCH_RATE, RATES, check_rate
from gaitmodels.evaluation.rehearsal import Answers, as_strangers, from_other_clips
from gaitmodels.evaluation.resampling import interval
from pipeline.gallery import DEFAULT_PATH, Gallery, Index

COPY = 0.8  # walks with a lower cosine are not worth comparing joint by joint


@dataclass(frozen=True)
class Confusion:
    name: str
    walks: int


@dataclass(frozen=True)
class Standing:
    """How one person's walks fare. The fields are the keys of `gallery check --json`."""

    name: str
    walks: int
    scored: int  # none, where all are from one clip
    first: int  # scored walks whose first candidate is right
    named: int  # scored walks that are given the right name
    misnamed: int  # scored walks that are given another
    mistaken: int  # walks that would be given a name if this person were not enrolled
    confused_with: tuple[Confusion, ...]  # who comes first in their place; for walks that are not scored, is named


@dataclass(frozen=True)
class Resemblance:
    clip: str
    name: str  # whose it was enrolled as
    other: str


def check(gallery: Path | str = DEFAULT_PATH, false_match_rate: float = FALSE_MATCH_RATE) -> list[Standing]:
    """Everyone who has a usable walk, by name."""
    check_rate(false_match_rate)
    index = Gallery(gallery).index()
    index.warn_if_unverified()
    owners, rows = index.matcher.owners, np.arange(len(index.walks))
    own, stranger = _rehearse(
        replace(index, clips=_with_copies_joined(Gallery(gallery), index)), rows, false_match_rate
    )
    right, places = own.right(owners), index.matcher.people.searchsorted(owners)
    counts = (rows >= 0, own.tried, right, right & own.named, ~right & own.named, stranger.named)
    totals = np.stack([np.bincount(places, counted) for counted in counts], 1).astype(int).tolist()
    wrong = np.where(own.tried, ~right, stranger.named)
    others = index.matcher.people.searchsorted(np.where(own.tried, own.first, stranger.first))
    confusions: list[list[Confusion]] = [[] for _ in index.names]
    for (place, other), walks in Counter(zip(places[wrong], others[wrong], strict=True)).most_common():
        confusions[place].append(Confusion(index.names[other], walks))
    standings = (
        Standing(name, walks, scored, first, named, misnamed, mistaken, tuple(confused))
        for name, (walks, scored, first, named, misnamed, mistaken), confused in zip(
            index.names, totals, confusions, strict=True
        )
    )
    return sorted(standings, key=lambda standing: standing.name)


def summary(standings: list[Standing]) -> str:
    """The gallery's figures in words, with 95% intervals from resampling people."""

    def share(part: str, whole: str) -> str:
        counts = np.array([(getattr(one, part), getattr(one, whole)) for one in standings if getattr(one, whole)])
        hits = np.concatenate([np.arange(total) < own for own, total in counts])
        value, low, high = interval(hits, np.repeat(np.arange(len(counts)), counts[:, 1]))
        return f"{hits.sum()} of {len(hits)} walks ({value:.0%}" + f"; {low:.0%} to {high:.0%}" * (low < high) + ")"

    if len(standings) < 2:
        return "One person cannot be confused with anyone. Enrol others, and check again."
    lines = []
    if any(one.scored for one in standings):
        lines += [
            f"The first candidate is right for {share('first', 'scored')}. Chance is {1 / len(standings):.0%}.",
            f"The right name is given to {share('named', 'scored')}, and a wrong one to {share('misnamed', 'scored')}.",
            "Clips from one day flatter these figures.",
        ]
    lines.append(f"Were their person not enrolled, {share('mistaken', 'walks')} would be given another's name.")
    if single := sum(not one.scored for one in standings):
        lines.append(f"{single} of {len(standings)} people have one clip, and scoring them needs two.")
    return "\n".join(lines)


def resemblances(gallery: Path | str = DEFAULT_PATH, after: int = 0) -> list[Resemblance]:
    """The clips that look more like someone else, of those enrolled since `Gallery.latest()` was `after`.

    Most of a clip's walks must come closer to that one person than strangers commonly do.
    """
    index = Gallery(gallery).index()
    if not len(rows := np.flatnonzero(index.walks > after)):
        return []
    own, stranger = _rehearse(index, rows, FALSE_MATCH_RATE)
    owners, names = index.matcher.owners[rows], dict(zip(index.matcher.people, index.names, strict=True))
    close = own.score >= index.matcher.threshold(index.calibration, RATES[1])
    odd = np.flatnonzero(np.where(own.tried, close & ~own.right(owners), stranger.named))
    others = np.where(own.tried, own.first, stranger.first)
    clips = [(index.clips[row], names[owner]) for row, owner in zip(rows.tolist(), owners, strict=True)]
    examples = dict(zip(clips, index.walks[rows], strict=True))
    walks, votes = Counter(clips), Counter((clips[row], names[others[row]]) for row in odd)
    return [
        Resemblance(Gallery(gallery).source(examples[clip]), clip[1], other)
        for (clip, other), count in votes.items()
        if 2 * count > walks[clip]
    ]


def _with_copies_joined(gallery: Gallery, index: Index) -> list[str]:
    """The walks' clips, where one and its trimmed or encoded copy count as the same."""
    matcher, clips = index.matcher, np.array(index.clips)
    order, pairs = np.argsort(matcher.owners, kind="stable"), set()
    for rows in np.split(order, np.flatnonzero(np.diff(matcher.owners[order])) + 1):
        for row in rows:
            cosines = matcher.walks[rows] @ matcher.walks[row] * (clips[rows] != clips[row])
            if cosines.max() > COPY:
                pairs.add(tuple(sorted((row, rows[cosines.argmax()]))))
    courses = map(overlap.courses, gallery.skeletons(index.walks[row] for pair in pairs for row in pair))
    for one, other in pairs:
        if overlap.same_walk(next(courses), next(courses)):
            clips[clips == clips[other]] = clips[one]
    return clips.tolist()


def _rehearse(index: Index, rows: np.ndarray, rate: float) -> tuple[Answers, Answers]:
    """The answers for these walks from the other clips, and from the other people."""
    matcher, clips = index.matcher, np.unique(index.clips, return_inverse=True)[1]
    answer = partial(Answers.of, matcher.walks[rows], calibration=index.calibration, rate=rate)
    return answer(from_other_clips(matcher, clips, rows)), answer(as_strangers(matcher, matcher.owners[rows]))
