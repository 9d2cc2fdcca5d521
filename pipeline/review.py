"""Scores a gallery against itself: each clip's walks are identified from all the other clips."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from gaitmodels.evaluation.calibration import FALSE_MATCH_RATE, RATES, check_rate
from gaitmodels.evaluation.doubles import doubles
from gaitmodels.evaluation.matching import Matcher, Scorer, Walks
from gaitmodels.evaluation.rehearsal import (
    Answers,
    Rounds,
    Turns,
    as_strangers,
    from_other_clips,
    without_clips,
    without_people,
)
from gaitmodels.evaluation.resampling import interval
from pipeline.gallery import DEFAULT_PATH, Gallery
from pipeline.tables import Row, as_walks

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
    index, walks = Gallery(gallery).since(0)
    index.warn_if_unverified()
    matcher, rows = Matcher(*as_walks(walks)), np.arange(len(walks))
    owners, clips = matcher.owners, _with_copies_joined(Gallery(gallery), walks, matcher)
    answer = partial(Answers.of, matcher.walks, calibration=index.calibration, rate=false_match_rate)
    own, stranger = answer(from_other_clips(matcher, clips, rows)), answer(as_strangers(matcher, owners))
    right, places = own.right(owners), matcher.people.searchsorted(owners)
    counts = (rows >= 0, own.tried, right, right & own.named, ~right & own.named, stranger.named)
    totals = np.stack([np.bincount(places, counted) for counted in counts], 1).astype(int).tolist()
    wrong = np.where(own.tried, ~right, stranger.named)
    others = matcher.people.searchsorted(np.where(own.tried, own.first, stranger.first))
    confusions: list[list[Confusion]] = [[] for _ in index.names]
    for (place, other), times in Counter(zip(places[wrong], others[wrong], strict=True)).most_common():
        confusions[place].append(Confusion(index.names[other], times))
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
    store = Gallery(gallery)
    index, rows = store.since(after)
    whole, walks, ids = index.matcher, as_walks(rows), np.array([row.id for row in rows])
    if not len(new := np.flatnonzero(ids > after)):
        return []

    def rounds(turns: Turns) -> Rounds:
        for probes, kept in turns:
            if len((rest := whole.summary.without(walks, kept)).people):
                yield probes, Scorer(rest, partial(_all_but, store, set(ids[~kept].tolist())))

    probes = walks.only(new)
    own = Answers.of(probes.embeddings, rounds(without_clips(walks.owners, _clips(rows), new)), None)
    wrong, alone = own.tried & ~own.right(probes.owners), probes.only(~own.tried)
    stranger = Answers.of(alone.embeddings, rounds(without_people(walks.owners, alone.owners)), index.calibration)
    odd, others = whole.suffices(np.where(wrong, own.score, -np.inf), index.calibration, RATES[1]), own.first.copy()
    odd[~own.tried], others[~own.tried] = stranger.named, stranger.first

    clips = [(rows[row].clip, rows[row].person) for row in new]
    examples, sizes = dict(zip(clips, ids[new].tolist(), strict=True)), Counter(clips)
    return [
        Resemblance(
            str(min(store.sources([examples[clip]]), default=f"Walk {examples[clip]}")),
            *(index.names[place] for place in whole.people.searchsorted([clip[1], other])),
        )
        for (clip, other), count in Counter((clips[row], others[row]) for row in np.flatnonzero(odd)).items()
        if 2 * count > sizes[clip]
    ]


def _all_but(gallery: Gallery, held_back: set[int], people: np.ndarray) -> Walks:
    return as_walks(row for row in gallery.walks(people) if row.id not in held_back)


def _clips(walks: list[Row]) -> np.ndarray:
    return np.unique([walk.clip for walk in walks], return_inverse=True)[1]


def _with_copies_joined(gallery: Gallery, walks: list[Row], matcher: Matcher) -> np.ndarray:
    """A number for each walk's clip, where one and its trimmed or encoded copy count as the same."""
    clips = _clips(walks)
    pairs = doubles(matcher.walks, matcher.owners, clips, lambda row: gallery.skeletons(walks[row]), 1, COPY)
    for one, other in list(pairs):
        clips[clips == clips[other]] = clips[one]
    return clips
