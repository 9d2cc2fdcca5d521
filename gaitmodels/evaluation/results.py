"""What an evaluation found, as plain data. Shares run from 0 to 1."""

import json
import re
from collections import Counter
from dataclasses import asdict, dataclass, fields, is_dataclass
from typing import Any, Self, get_args, get_origin

import numpy as np

VERSION = 1
#: The keys of `Evaluation.figures`, and what a table calls them.
FIGURES = {
    "rank_1": "rank-1",
    "rank_5": "rank-5",
    "rank_10": "rank-10",
    "rank_20": "rank-20",
    "map": "mAP",
    "minp": "mINP",
    "eer": "equal error rate",
    "dir_at_1": "identified at 1% false alarms",
    "named_rightly": "named rightly",
    "named_wrongly": "named wrongly",
    "strangers_named": "strangers named",
}


@dataclass(frozen=True)
class Figure:
    value: float
    low: float  # the ends of its 95% interval, from resampling people
    high: float
    chance: float | None = None
    baseline: float | None = None  # of body proportions alone


@dataclass(frozen=True)
class Curve:
    """The share of hits within each rank, from 1."""

    values: list[float]
    chance: list[float]
    baseline: list[float]


@dataclass(frozen=True)
class Histogram:
    """Of pairs' scores. Where there are millions, it counts a sample."""

    edges: list[float]
    genuine: list[int]
    impostor: list[int]


@dataclass(frozen=True, eq=False)
class Sample:
    """Walks to draw. Each array has an item for each."""

    embeddings: np.ndarray
    people: list[str]
    conditions: list[str]
    views: list[str]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each probe, once for each gallery that it was matched against."""

    names: list[str]  # of all test walks
    people: list[str]  # whose each of those is
    cells: list[tuple[str, str, str]]  # the trials' condition, view and gallery view
    walk: np.ndarray  # places in `names`
    cell: np.ndarray  # places in `cells`
    rank: np.ndarray  # from 1; 0 where the gallery lacks the person


@dataclass(frozen=True, eq=False)
class Evaluation:
    protocol: str
    dataset: str  # empty for a plain folder
    data: str
    encoder: str  # the run, or `shipped`
    model: str
    pose: str
    simulated: bool
    people: int  # who have a probe
    walks: int  # that could be used
    probes: int  # of those, how many were scored
    unmatched: int  # probes whose person was missing from a gallery; the protocol counts them as misses or skips them
    left_out: dict[str, str]  # each test walk that could not be used, and why
    faults: list[str]  # the messages of those that could not be read
    figures: dict[str, Figure]  # by the keys of `FIGURES`
    conditions: dict[str, Figure]  # rank-1; empty where the protocol has none
    views: dict[str, dict[str, Figure]]  # rank-1 by condition and probe view; the condition may be ""
    matrix: dict[str, dict[str, dict[str, float]]]  # rank-1 by condition, probe view and gallery view
    cmc: Curve
    condition_cmc: dict[str, Curve]
    scores: Histogram
    notes: list[str]  # what a reader must know
    sample: Sample
    outcomes: Outcomes
    submission: list[list[str]]  # GREW's rows, with the header; empty where there are no withheld probes

    @property
    def reasons(self) -> dict[str, int]:
        """How many walks were left out for each kind of reason, the commonest first."""
        kinds = (re.sub(r"track \d+", "a track", re.split("[:;]", reason)[0]) for reason in self.left_out.values())
        return dict(Counter(kinds).most_common())

    def summary(self) -> dict[str, Any]:
        """For JSON: all but what has an item for each walk, with `left_out` as a count."""
        skipped = ("sample", "outcomes", "submission")
        own = {field.name: _plain(getattr(self, field.name)) for field in fields(self) if field.name not in skipped}
        return own | {"left_out": len(self.left_out), "reasons": self.reasons}

    def to_json(self) -> str:
        """All of it."""
        return json.dumps({"version": VERSION, **asdict(self)}, default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        values = json.loads(text)
        if values.pop("version") != VERSION:
            raise ValueError("another version of gaitpipe wrote it")
        return _rebuilt(cls, values)


def _rebuilt(kind: Any, value: Any) -> Any:
    if is_dataclass(kind) and isinstance(kind, type):
        return kind(**{field.name: _rebuilt(field.type, value[field.name]) for field in fields(kind)})
    if get_origin(kind) is dict:
        return {key: _rebuilt(get_args(kind)[1], item) for key, item in value.items()}
    if get_origin(kind) is list:
        return [_rebuilt(get_args(kind)[0], item) for item in value]
    return np.array(value) if kind is np.ndarray else tuple(value) if get_origin(kind) is tuple else value


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return asdict(value) if isinstance(value, Figure | Curve | Histogram) else value
