"""Scores embedded walks under a protocol."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from gaitmodels.datasets.labels import PROBE, Label
from gaitmodels.errors import GaitpipeError
from gaitmodels.evaluation import chance, open_set, proportions, submission
from gaitmodels.evaluation.matching import FALSE_MATCH_RATE, Calibration
from gaitmodels.evaluation.protocols import Protocol, Trial
from gaitmodels.evaluation.ranking import NOBODY, Matches, Metric, match
from gaitmodels.evaluation.resampling import Resampling, bounds, ratio
from gaitmodels.evaluation.results import Curve, Evaluation, Figure, Histogram, Outcomes, Sample

RANKS = 20
MAX_PAIRS, MAX_PAIRS_EACH = 2_000_000, 1000  # scores of each kind that are kept, in all and for a probe
SAMPLE_PEOPLE, SAMPLE_EACH = 20, 50
FEW_PEOPLE = 10

Cell = tuple[str, str, str]


@dataclass(frozen=True, eq=False)
class Embedded:
    """A data set's test walks, as one encoder sees them. Those that are left out have rows of zeros."""

    protocol: Protocol
    labels: list[Label]
    embeddings: np.ndarray  # (W, D); of unit length unless the protocol's metric is Euclidean
    proportions: np.ndarray  # (W, `proportions.SIZE`)
    seconds: np.ndarray  # (W,) of usable walking
    calibration: Calibration  # for these poses
    left_out: dict[int, str] = field(default_factory=dict)  # the reason, by place
    faults: dict[str, str] = field(default_factory=dict)  # test walks that could not be read, and why
    data: str = ""
    encoder: str = ""
    model: str = ""
    pose: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def usable(self) -> list[str]:
        """The names of the walks that are not left out."""
        return [walk.name for place, walk in enumerate(self.labels) if place not in self.left_out]


def score(
    embedded: Embedded, *, walks: Collection[str] | None = None, people: Collection[str] | None = None
) -> Evaluation:
    """Only these `people` are tested. Their walks that are not among the `walks` count as left out."""
    protocol, labels = embedded.protocol, embedded.labels
    walks, people = (None if own is None else set(own) for own in (walks, people))
    tested = np.array([people is None or not walk.subject or walk.subject in people for walk in labels], bool)
    left_out = {
        row: "not among the chosen walks"
        for row, walk in enumerate(labels)
        if walks is not None and walk.name not in walks
    }
    left_out = {row: reason for row, reason in sorted((left_out | embedded.left_out).items()) if tested[row]}
    usable = tested.copy()
    usable[list(left_out)] = False
    numbers = {name: number for number, name in enumerate(sorted({walk.subject for walk in labels} - {""}))}
    owners = np.array([numbers.get(walk.subject, NOBODY) for walk in labels], int)

    # The roles are dealt first, so that a walk which is left out does not pass its role on.
    trials = [
        Trial(own.probes[usable[own.probes]], own.gallery[usable[own.gallery]], *_cell(own))
        for own in (protocol.trials(labels) if protocol.trials else ())
    ]
    trials, unmatched = _scorable(trials, owners, skip=protocol.unmatched == "skipped")
    if not trials:
        raise GaitpipeError(_nothing_to_score(embedded, int(usable.sum()), left_out))
    probes = np.concatenate([trial.probes for trial in trials])
    places = np.repeat(np.arange(len(trials)), [len(trial.probes) for trial in trials])
    cells = [_cell(trial) for trial in trials]
    table = _Table(cells, places, Resampling(owners[probes]))

    shapes = proportions.as_embeddings(np.where(usable[:, None], embedded.proportions, np.nan))
    ours = _match(embedded.embeddings, protocol.metric, trials, owners, protocol.precision)
    base = _match(shapes, "euclidean", trials, owners, protocol.precision)
    luck = chance.expected(partial(chance.cmc, RANKS), ours.mates, ours.candidates)
    hits = {rank: table.fill(ours.ranks <= rank, luck[:, rank - 1], base.ranks <= rank) for rank in (1, 5, 10, 20)}
    figures = {f"rank_{rank}": table.figure(own) for rank, own in hits.items()}
    if protocol.precision:
        for key, name, figure in (
            ("map", "ap", chance.average_precision),
            ("minp", "inp", chance.inverse_negative_penalty),
        ):
            by_luck = chance.expected(figure, ours.mates, ours.candidates)
            figures[key] = table.figure(table.fill(getattr(ours, name), by_luck, getattr(base, name)))
    figures |= _open_set(ours, base, float(luck[:, 0].mean()), table.people)
    named = np.concatenate([_names(embedded, trial, owners) for trial in trials])
    for key, column in zip(("named_rightly", "named_wrongly", "strangers_named"), named.T, strict=True):
        figures[key] = Figure(*bounds(table.people.means(column)[:, 0]))

    curves = [
        np.array([np.bincount(places, own) / np.bincount(places) for own in by_rank])
        for by_rank in (_within(ours), luck.T, _within(base))
    ]
    conditions = [condition for condition in dict.fromkeys(cell[0] for cell in cells) if condition]
    views: dict[str, dict[str, Figure]] = {}
    matrix: dict[str, dict[str, dict[str, float]]] = {}
    for place, (condition, view, other) in enumerate(cells):
        if view and view not in views.setdefault(condition, {}):
            views[condition][view] = table.figure(hits[1], condition, view)
        if other:
            matrix.setdefault(condition, {}).setdefault(view, {})[other] = float(hits[1][0][0, place])
    withheld = np.flatnonzero([walk.split == PROBE and not walk.subject for walk in labels])
    count = len(np.unique(owners[probes]))
    return Evaluation(
        protocol=protocol.name,
        dataset=protocol.dataset,
        data=embedded.data,
        encoder=embedded.encoder,
        model=embedded.model,
        pose=embedded.pose,
        simulated=any(walk.simulation for walk in labels),
        people=count,
        walks=int(usable.sum()),
        probes=len(np.unique(probes)),
        unmatched=unmatched,
        left_out={labels[row].name: reason for row, reason in left_out.items()}
        | {name: f"it cannot be read: {message}" for name, message in embedded.faults.items()},
        faults=list(embedded.faults.values()),
        figures=figures,
        conditions={condition: table.figure(hits[1], condition) for condition in conditions},
        views=views,
        matrix=matrix,
        cmc=Curve(*(average(own, cells).tolist() for own in curves)),
        condition_cmc={name: Curve(*(average(own, cells, name).tolist() for own in curves)) for name in conditions},
        scores=_histogram(ours),
        notes=embedded.notes + _notes(protocol, count, unmatched),
        sample=_sample(embedded, np.where(usable, owners, NOBODY)),
        outcomes=Outcomes(
            [walk.name for walk in labels],
            [walk.subject for walk in labels],
            cells,
            probes,
            places,
            np.nan_to_num(ours.ranks, posinf=0).astype(int),
        ),
        submission=submission.rows(labels, embedded.embeddings, withheld, usable, protocol.metric),
    )


def difference(first: Evaluation, second: Evaluation, condition: str | None = None) -> Figure:
    """The first's rank-1 less the second's, on the probes that both scored. Each draw of people serves both."""
    ones, others = (
        {
            (own.cells[cell], own.names[walk], own.people[walk]): rank == 1
            for walk, cell, rank in zip(own.walk.tolist(), own.cell.tolist(), own.rank.tolist(), strict=True)
            if condition in (None, own.cells[cell][0])
        }
        for own in (first.outcomes, second.outcomes)
    )
    if not (shared := [key for key in ones if key in others]):
        raise GaitpipeError("The two evaluations have no probe in common.")
    cells = {cell: place for place, cell in enumerate(dict.fromkeys(key[0] for key in shared))}
    gains = np.array([ones[key] - others[key] for key in shared])
    means = Resampling([key[2] for key in shared]).means(gains, np.array([cells[key[0]] for key in shared]))
    return Figure(*bounds(average(means, list(cells))))


def average(values: np.ndarray, cells: Sequence[Cell], *within: str) -> np.ndarray:
    """(rows, cells) -> (rows,): the unweighted mean of the conditions, each of its views, each of its galleries.

    `within` is a condition, or a condition and a view.
    """
    depth = len(within)
    inside = [place for place, cell in enumerate(cells) if cell[:depth] == within]
    parts = values[:, inside]
    if depth < 2:
        names = dict.fromkeys(cells[place][depth] for place in inside)
        parts = np.column_stack([average(values, cells, *within, name) for name in names])
    return ratio(np.nansum(parts, 1), np.isfinite(parts).sum(1))


@dataclass(frozen=True, eq=False)
class _Table:
    cells: list[Cell]
    places: np.ndarray  # each probe's cell
    people: Resampling

    def fill(self, values: np.ndarray, *beside: np.ndarray) -> list[np.ndarray]:
        """Each cell's mean: of `values` for every draw, and of chance and the baseline as they are."""
        plain = (np.bincount(self.places, own) / np.bincount(self.places) for own in beside)
        return [self.people.means(values, self.places), *(own[None] for own in plain)]

    def figure(self, filled: list[np.ndarray], *within: str) -> Figure:
        draws, luck, base = (average(own, self.cells, *within) for own in filled)
        return Figure(*bounds(draws), float(luck[0]), float(base[0]))


def _cell(trial: Trial) -> Cell:
    return trial.condition, trial.view, trial.gallery_view


def _scorable(trials: list[Trial], owners: np.ndarray, *, skip: bool) -> tuple[list[Trial], int]:
    """The trials that have a probe and a choice of people, and how many probes lack their person in some gallery."""
    kept, unmatched, matched = [], set(), False
    for trial in trials:
        if len(np.unique(owners[trial.gallery])) < 2:
            continue
        rows = np.bincount(owners[trial.gallery] + 1, minlength=owners.max() + 2)
        mated = rows[owners[trial.probes] + 1] > np.isin(trial.probes, trial.gallery)
        unmatched.update(trial.probes[~mated].tolist())
        matched |= mated.any()
        if len(probes := trial.probes[mated] if skip else trial.probes):
            kept.append(Trial(probes, trial.gallery, *_cell(trial)))
    return kept if matched else [], len(unmatched)


def _match(vectors: np.ndarray, metric: Metric, trials: list[Trial], owners: np.ndarray, precision: bool) -> Matches:
    samples = int(np.clip(MAX_PAIRS // sum(len(trial.probes) for trial in trials), 2, MAX_PAIRS_EACH))
    each = partial(match, metric=metric, precision=precision, samples=samples)
    pairs = ((trial.probes, trial.gallery) for trial in trials)
    return Matches.join([each(vectors[a], vectors[b], owners[a], owners[b], videos=(a, b)) for a, b in pairs])


def _within(matches: Matches) -> list[np.ndarray]:
    return [matches.ranks <= rank for rank in range(1, RANKS + 1)]


def _open_set(ours: Matches, base: Matches, luck: float, people: Resampling) -> dict[str, Figure]:
    kinds = {
        "eer": (open_set.equal_error_rate, 0.5),
        "dir_at_1": (open_set.identification_rate, luck * FALSE_MATCH_RATE),
    }
    return {
        key: Figure(*bounds(figure(ours, people)), by_luck, float(figure(base, people)[0]))
        for key, (figure, by_luck) in kinds.items()
    }


def _names(embedded: Embedded, trial: Trial, owners: np.ndarray) -> np.ndarray:
    """Distractors are not enrolled."""
    gallery = trial.gallery[owners[trial.gallery] != NOBODY]
    places = np.full(len(owners), NOBODY)
    places[gallery] = np.arange(len(gallery))
    ones, others = (embedded.embeddings[rows] for rows in (trial.probes, gallery))
    for own in (ones, others):
        own /= np.linalg.norm(own, axis=1, keepdims=True).clip(1e-12)
    people = owners[trial.probes], owners[gallery]
    return open_set.names(
        ones, others, *people, np.sqrt(embedded.seconds[gallery]), places[trial.probes], embedded.calibration
    )


def _histogram(matches: Matches) -> Histogram:
    genuine, impostor = (own[np.isfinite(own)].astype(float) for own in (matches.genuine, matches.impostor))
    edges = np.histogram_bin_edges(np.append(genuine, impostor), 50)
    return Histogram(edges.tolist(), *(np.histogram(own, edges)[0].tolist() for own in (genuine, impostor)))


def _sample(embedded: Embedded, owners: np.ndarray) -> Sample:
    rng = np.random.default_rng(0)
    people = rng.permutation(np.setdiff1d(owners, [NOBODY]))[:SAMPLE_PEOPLE]
    rows = np.sort(np.concatenate([rng.permutation(np.flatnonzero(owners == own))[:SAMPLE_EACH] for own in people]))
    columns = ([getattr(embedded.labels[row], name) for row in rows] for name in ("subject", "condition", "view"))
    return Sample(embedded.embeddings[rows], *columns)


def _notes(protocol: Protocol, people: int, unmatched: int) -> list[str]:
    notes = []
    if unmatched:
        fate = "skipped" if protocol.unmatched == "skipped" else "counted as misses"
        notes.append(f"Probes whose person has no other walk in their gallery are {fate}: there are {unmatched:,}.")
    if people < FEW_PEOPLE:
        notes.append(f"With under {FEW_PEOPLE} people, the intervals are too narrow.")
    return notes


def _nothing_to_score(embedded: Embedded, usable: int, left_out: dict[int, str]) -> str:
    protocol = embedded.protocol
    text = (
        f"There is nothing to score in {embedded.data}. The protocol {protocol.name} matches {protocol.summary}, "
        f"which takes two people, one of them with a walk on each side. Usable test walks: {usable:,}."
    )
    for row, reason in list(left_out.items())[:1]:
        text += f" Left out: {len(left_out):,}, such as {embedded.labels[row].name}: {reason.rstrip('.')}."
    return text
