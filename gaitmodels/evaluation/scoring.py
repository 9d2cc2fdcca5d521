"""Scores embedded walks under a protocol."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from gaitmodels.datasets.labels import PROBE, Label
from gaitmodels.errors import GaitpipeError
from gaitmodels.evaluation import chance, open_set, proportions, submission
from gaitmodels.evaluation.calibration import FALSE_MATCH_RATE, Calibration
from gaitmodels.evaluation.protocols import Protocol, Trial
from gaitmodels.evaluation.ranking import NOBODY, Matches, Metric, match
from gaitmodels.evaluation.resampling import Resampling, bounds
from gaitmodels.evaluation.results import Evaluation, Figure, Histogram, Outcomes, Sample
from gaitmodels.evaluation.tables import Tally

RANKS = 20
MAX_PAIRS, MAX_PAIRS_EACH = 2_000_000, 1000  # scores of each kind that are kept, in all and for a probe
SAMPLE_PEOPLE, SAMPLE_EACH = 20, 50
FEW_PEOPLE = 10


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
    simulated: bool = False
    notes: list[str] = field(default_factory=list)


def score(embedded: Embedded) -> Evaluation:
    protocol, labels = embedded.protocol, embedded.labels
    usable, left_out = ~np.isin(np.arange(len(labels)), list(embedded.left_out)), _reasons(embedded)
    numbers = {name: number for number, name in enumerate(sorted({walk.subject for walk in labels} - {""}))}
    owners = np.array([numbers.get(walk.subject, NOBODY) for walk in labels], int)
    # The roles are dealt first, so that a walk which is left out does not pass its role on.
    trials = [
        replace(own, probes=own.probes[usable[own.probes]], gallery=own.gallery[usable[own.gallery]])
        for own in (protocol.trials(labels) if protocol.trials else ())
    ]
    trials, unmatched = _scorable(trials, owners, skip=protocol.unmatched == "skipped")
    if not trials:
        raise GaitpipeError(_nothing_to_score(embedded, int(usable.sum()), left_out))
    probes = np.concatenate([trial.probes for trial in trials])
    places = np.repeat(np.arange(len(trials)), [len(trial.probes) for trial in trials])
    tally = Tally([(own.condition, own.view, own.gallery_view) for own in trials], places, Resampling(owners[probes]))

    shapes = proportions.as_embeddings(np.where(usable[:, None], embedded.proportions, np.nan))
    ours = _match(embedded.embeddings, protocol.metric, trials, owners, protocol.precision)
    base = _match(shapes, "euclidean", trials, owners, protocol.precision)
    luck = chance.expected(partial(chance.cmc, RANKS), ours.mates, ours.candidates)
    hits = {rank: tally.drawn(ours.ranks <= rank, luck[:, rank - 1], base.ranks <= rank) for rank in (1, 5, 10, 20)}
    curves = tally.by_rank(_within(ours), luck.T, _within(base))
    figures = {f"rank_{rank}": table.figure() for rank, table in hits.items()}
    figures |= _precision(ours, base, tally) if protocol.precision else {}
    figures |= _open_set(ours, base, float(luck[:, 0].mean()), tally.people)
    named = _names(embedded, trials, owners)
    for key, column in zip(("named_rightly", "named_wrongly", "strangers_named"), named.T, strict=True):
        figures[key] = Figure(*bounds(tally.people.means(column)[:, 0]))

    withheld = np.flatnonzero([walk.split == PROBE and not walk.subject for walk in labels])
    count, ranks = len(np.unique(owners[probes])), np.nan_to_num(ours.ranks, posinf=0).astype(int)
    names, subjects = [walk.name for walk in labels], [walk.subject for walk in labels]
    return Evaluation(
        protocol=protocol.name,
        dataset=protocol.dataset,
        data=embedded.data,
        encoder=embedded.encoder,
        model=embedded.model,
        pose=embedded.pose,
        simulated=embedded.simulated,
        people=count,
        walks=int(usable.sum()),
        probes=len(np.unique(probes)),
        unmatched=unmatched,
        left_out=left_out,
        faults=list(embedded.faults.values()),
        figures=figures,
        conditions={name: hits[1].figure(name) for name in curves.conditions},
        views=hits[1].views(),
        matrix=hits[1].matrix(),
        cmc=curves.curve(),
        condition_cmc={name: curves.curve(name) for name in curves.conditions},
        scores=_histogram(ours),
        notes=embedded.notes + _notes(protocol, count, unmatched, int((~usable[withheld]).sum())),
        sample=_sample(embedded, np.where(usable, owners, NOBODY)),
        outcomes=Outcomes(names, subjects, tally.cells, probes, places, ranks),
        submission=submission.rows(labels, embedded.embeddings, withheld, usable, protocol.metric),
    )


def _reasons(embedded: Embedded) -> dict[str, str]:
    """Why each walk is left out, by its name."""
    reasons: dict[str, str] = {}
    for row, reason in sorted(embedded.left_out.items()):
        name = embedded.labels[row].name
        reasons[f"{name} ({row})" if name in reasons else name] = reason  # two files may claim one walk
    return reasons | {name: f"it cannot be read: {message}" for name, message in embedded.faults.items()}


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
            kept.append(replace(trial, probes=probes))
    return kept if matched else [], len(unmatched)


def _match(vectors: np.ndarray, metric: Metric, trials: list[Trial], owners: np.ndarray, precision: bool) -> Matches:
    samples = int(np.clip(MAX_PAIRS // sum(len(trial.probes) for trial in trials), 2, MAX_PAIRS_EACH))
    each = partial(match, metric=metric, precision=precision, samples=samples)
    pairs = ((trial.probes, trial.gallery) for trial in trials)
    return Matches.join([each(vectors[a], vectors[b], owners[a], owners[b], videos=(a, b)) for a, b in pairs])


def _within(matches: Matches) -> list[np.ndarray]:
    return [matches.ranks <= rank for rank in range(1, RANKS + 1)]


def _precision(ours: Matches, base: Matches, tally: Tally) -> dict[str, Figure]:
    ap, inp = (
        chance.expected(figure, ours.mates, ours.candidates)
        for figure in (chance.average_precision, chance.inverse_negative_penalty)
    )
    return {"map": tally.drawn(ours.ap, ap, base.ap).figure(), "minp": tally.drawn(ours.inp, inp, base.inp).figure()}


def _open_set(ours: Matches, base: Matches, luck: float, people: Resampling) -> dict[str, Figure]:
    kinds = {
        "eer": (open_set.equal_error_rate, 0.5),
        "dir_at_1": (open_set.identification_rate, luck * FALSE_MATCH_RATE),
    }
    return {
        key: Figure(*bounds(figure(ours, people)), by_luck, float(figure(base, people)[0]))
        for key, (figure, by_luck) in kinds.items()
    }


def _names(embedded: Embedded, trials: list[Trial], owners: np.ndarray) -> np.ndarray:
    """For each trial's probes in turn. Distractors are not enrolled."""
    sharing = defaultdict(list)
    for trial in trials:
        sharing[trial.gallery.tobytes()].append(trial)
    rows: dict[Trial, np.ndarray] = {}
    for group in sharing.values():
        gallery, probes = np.sort(group[0].gallery), np.unique(np.concatenate([trial.probes for trial in group]))
        enrolled = gallery[owners[gallery] != NOBODY]
        named = open_set.names(embedded.embeddings, owners, embedded.seconds, probes, enrolled, embedded.calibration)
        rows |= {trial: named[probes.searchsorted(trial.probes)] for trial in group}
    return np.concatenate([rows[trial] for trial in trials])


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


def _notes(protocol: Protocol, people: int, unmatched: int, unanswered: int) -> list[str]:
    notes = []
    if unmatched:
        fate = "skipped" if protocol.unmatched == "skipped" else "counted as misses"
        notes.append(f"Probes whose person has no other walk in their gallery are {fate}: there are {unmatched:,}.")
    if unanswered:
        notes.append(f"Withheld probes that could not be used, and have only zeros in the submission: {unanswered:,}.")
    if people < FEW_PEOPLE:
        notes.append(f"With under {FEW_PEOPLE} people, the intervals are too narrow.")
    return notes


def _nothing_to_score(embedded: Embedded, usable: int, left_out: dict[str, str]) -> str:
    protocol = embedded.protocol
    text = (
        f"There is nothing to score in {embedded.data}. The protocol {protocol.name} matches {protocol.summary}, "
        f"which takes two people, one of them with a walk on each side. Usable test walks: {usable:,}."
    )
    for name, reason in list(left_out.items())[:1]:
        text += f" Left out: {len(left_out):,}, such as {name}: {reason.rstrip('.')}."
    return text
