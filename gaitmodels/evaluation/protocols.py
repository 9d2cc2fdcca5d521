"""Who is trained on, who is tested, and which walks are matched against which. docs/evaluation.md lists them."""

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from gaitmodels.data.windows import Cutting
from gaitmodels.datasets.labels import CASIA_WALKS, DISTRACTOR, PROBE, Label, fvg_condition
from gaitmodels.errors import CallError
from gaitmodels.evaluation.ranking import Metric

Part = Literal["train", "test"]


@dataclass(frozen=True, eq=False)
class Trial:
    """Probes and their gallery, as places among the walks. A walk that is in both is not matched against itself."""

    probes: np.ndarray
    gallery: np.ndarray
    condition: str = ""
    view: str = ""
    gallery_view: str = ""  # empty where views are pooled


Trials = Callable[[Sequence[Label]], Iterator[Trial]]


@dataclass(frozen=True)
class Protocol:
    name: str
    dataset: str  # empty for any folder of people
    summary: str
    side: Callable[[Label], Part | None] | None  # None where everyone may be trained on, or else tested
    trials: Trials | None  # None where the data set has no test
    metric: Metric = "cosine"
    cutting: Cutting | None = None  # None for the encoder's own
    shortest: int = 0  # frames; a test walk with fewer is left out
    unmatched: Literal["misses", "skipped"] = "misses"  # probes whose person is not in their gallery
    precision: bool = False  # whether it has mAP and mINP

    def takes(self, walk: Label, part: Part) -> bool:
        if self.side is None:
            return bool(walk.subject) or part == "train"
        return walk.dataset == self.dataset and self.side(walk) == part


def _rows(walks: Sequence[Label], holds: Callable[[Label], bool]) -> np.ndarray:
    return np.flatnonzero(np.fromiter(map(holds, walks), bool, len(walks)))


def _grouped(walks: Sequence[Label], rows: np.ndarray, field: str) -> dict[str, np.ndarray]:
    groups = defaultdict(list)
    for row in rows.tolist():
        groups[getattr(walks[row], field)].append(row)
    return {value: np.array(groups[value]) for value in sorted(groups)}


def _each_against_the_others(walks: Sequence[Label]) -> Iterator[Trial]:
    yield Trial(np.arange(len(walks)), np.arange(len(walks)))


def _across_conditions(walks: Sequence[Label]) -> Iterator[Trial]:
    named = _rows(walks, lambda walk: bool(walk.condition))
    for condition, probes in _grouped(walks, named, "condition").items():
        yield Trial(probes, np.setdiff1d(named, probes), condition)


def _across_views(
    enrolled: Collection[str], conditions: dict[str, Collection[str]], walks: Sequence[Label], *, pooled: bool = False
) -> Iterator[Trial]:
    """Each view's probes against each other view's gallery, alone or else all together."""

    def by_view(wanted: Collection[str]) -> dict[str, np.ndarray]:
        return _grouped(walks, _rows(walks, lambda walk: walk.condition in wanted), "view")

    galleries = by_view(enrolled)
    for condition, wanted in conditions.items():
        for view, probes in by_view(wanted).items():
            others = {other: rows for other, rows in galleries.items() if other != view}
            if pooled and others:
                others = {"": np.concatenate(list(others.values()))}
            yield from (Trial(probes, gallery, condition, view, other) for other, gallery in others.items())


_casia = partial(
    _across_views, CASIA_WALKS[:4], {"NM": CASIA_WALKS[4:6], "BG": CASIA_WALKS[6:8], "CL": CASIA_WALKS[8:]}
)


def _fvg(table: dict[str, tuple[Sequence[int], dict[int, Sequence[int]]]], walks: Sequence[Label]) -> Iterator[Trial]:
    """`table` has each condition's gallery sessions, and its probe videos by session."""

    def videos(wanted: dict[int, Sequence[int]]) -> np.ndarray:
        conditions = {fvg_condition(session, video) for session, own in wanted.items() for video in own}
        return _rows(walks, lambda walk: walk.condition in conditions)

    for condition, (sessions, probes) in table.items():
        yield Trial(videos(probes), videos(dict.fromkeys(sessions, (2,))), condition)


_OTHERS = (1, *range(3, 13))
_fvg_authors = partial(
    _fvg,
    {
        "WS": ((1, 2), {1: range(4, 10), 2: range(4, 7)}),
        "CB": ((1, 2), {1: range(10, 13)}),
        "CL": ((1, 2), {2: range(7, 10)}),
        "CBG": ((1, 2), {2: range(10, 13)}),
        "ALL": ((1, 2), {1: _OTHERS, 2: _OTHERS, 3: range(1, 13)}),
    },
)
_fvg_gait_vit = partial(
    _fvg,
    {
        "WS": ((1, 2), {1: range(4, 10), 2: range(4, 7), 3: range(4, 7)}),
        "CB": ((1,), {1: range(10, 13)}),
        "CL": ((2,), {2: range(7, 10), 3: range(7, 10)}),
        "CBG": ((2,), {2: range(10, 13), 3: range(10, 13)}),
        "ALL": ((1, 2), {1: range(4, 10), 2: range(4, 7), 3: range(1, 13)}),
    },
)


def _grew(walks: Sequence[Label]) -> Iterator[Trial]:
    """A person's first sequence by name is enrolled, and their second is the probe."""
    people = _grouped(walks, _rows(walks, lambda walk: bool(walk.subject)), "subject")
    ordered = [sorted(rows.tolist(), key=lambda row: walks[row].name) for rows in people.values()]
    gallery = np.array([rows[0] for rows in ordered], int)
    probes = np.array([rows[1] for rows in ordered if len(rows) > 1], int)
    yield Trial(probes, np.append(gallery, _rows(walks, lambda walk: walk.split == DISTRACTOR)))


def _gait3d(walks: Sequence[Label]) -> Iterator[Trial]:
    yield Trial(_rows(walks, lambda walk: walk.split == PROBE), _rows(walks, lambda walk: walk.split != PROBE))


def _by_number(train: Collection[int], test: Collection[int], walk: Label) -> Part | None:
    number = int(walk.subject) if walk.subject.isdecimal() else 0
    return "train" if number in train else "test" if number in test else None


def _numbers(last_trained: int, last: int) -> Callable[[Label], Part | None]:
    return partial(_by_number, range(1, last_trained + 1), range(last_trained + 1, last + 1))


def _by_split(tested: Collection[str], walk: Label) -> Part | None:
    return "train" if walk.split == "train" else "test" if walk.split in tested else None


def _shuffled() -> Callable[[Label], Part | None]:
    people = list(range(1, 227))
    random.Random(1).shuffle(people)
    return partial(_by_number, frozenset(people[:136]), frozenset(people[136:]))


_stated = partial(_by_split, ("test", PROBE))
_CASIA = Protocol("casia-b", "casia-b", "each view against each other view alone", _numbers(74, 124), _casia)
_FVG = Protocol("fvg", "fvg", "video 02 against each condition's videos", _numbers(136, 226), _fvg_authors)
_GREW = Protocol("grew", "grew", "each person's second gallery sequence against the first ones", _stated, _grew)
_GAIT3D = Protocol(
    "gait3d", "gait3d", "the listed probes against all other test sequences", _stated, _gait3d,
    unmatched="skipped", precision=True,
)  # fmt: skip
_FOLDER = Protocol(
    "folder", "", "each video against the others", None, _each_against_the_others, unmatched="skipped", precision=True
)
_gaitpt = partial(replace, metric="euclidean", cutting="halves", unmatched="misses")
_gait_vit = partial(replace, metric="l1", cutting="centre")

#: A data set's usual protocol has its name.
PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol
    for protocol in (
        _FOLDER,
        replace(
            _FOLDER,
            name="conditions",
            summary="each of a person's subfolders against the others",
            trials=_across_conditions,
        ),
        _CASIA,
        _gaitpt(_CASIA, name="casia-b-gaitpt", shortest=61),
        _gait_vit(
            _CASIA,
            name="casia-b-gait-vit",
            summary="each view against all other views together",
            side=_numbers(62, 124),
            trials=partial(_casia, pooled=True),
        ),
        _FVG,
        replace(_FVG, name="fvg-gaitnet", side=_shuffled()),
        _gait_vit(_FVG, name="fvg-gait-vit", side=_numbers(136, 225), trials=_fvg_gait_vit),
        _GREW,
        _gaitpt(_GREW, name="grew-gaitpt", shortest=31),
        replace(
            _GREW,
            name="grew-distractors",
            summary=f"{_GREW.summary} and the distractors",
            side=partial(_by_split, ("test", DISTRACTOR)),
        ),
        _GAIT3D,
        _gaitpt(_GAIT3D, name="gait3d-gaitpt", shortest=31),
        Protocol(
            "oumvlp",
            "oumvlp",
            "sequence 00 of each view against sequence 01 of each other view alone",
            partial(_by_number, range(1, 10306, 2), frozenset((*range(2, 10307, 2), 10307))),
            partial(_across_views, ("01",), {"": ("00",)}),
        ),
        Protocol("densegait", "densegait", "for training alone", partial(_by_split, ()), None),
    )
}


def by_name(name: str) -> Protocol:
    if (protocol := PROTOCOLS.get(name.strip().lower())) is None:
        raise CallError(f"There is no protocol {name}. Choose from: {', '.join(PROTOCOLS)}.")
    return protocol
