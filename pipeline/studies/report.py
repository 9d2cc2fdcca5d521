"""The report of one evaluation."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from gaitmodels.evaluation.protocols import by_name
from gaitmodels.evaluation.results import FIGURES, Evaluation, Figure
from pipeline.studies import plots, published
from pipeline.studies.page import Picture, Report, Row, Section, Table, percent, whole
from pipeline.studies.published import Entry, Published

INTERVALS = "In percent. Below a figure is its 95% interval, from resampling people."
RANKS = "Ranks count the gallery's walks, not its people."
BASELINE = "body proportions"
MAX_LISTED = 50  # walks that were left out; the JSON has them all
SCORES = {"cosine": "cosine", "euclidean": "1 less half the squared distance", "l1": "minus the L1 distance"}


def write_report(evaluation: Evaluation, path: Path) -> Path:
    """`path` is the page, and the CSV and the JSON go beside it."""
    paper = published.tables().get(published.BY_PROTOCOL.get(evaluation.protocol, ""))
    paper = paper and paper.for_model(evaluation.model)
    facts = {
        "Encoder": f"{evaluation.encoder}, a {evaluation.model}",
        "Data": evaluation.data,
        "Poses": evaluation.pose,
        "Protocol": describe(evaluation.protocol),
        "Tested": f"{evaluation.probes:,} probes of {evaluation.people:,} people, among {evaluation.walks:,} walks",
        "Walks left out": f"{len(evaluation.left_out):,}",
    }
    sections = [
        Section("Figures", [_figures(evaluation), *_beside(evaluation, paper)]),
        Section("Views", [_by_view(evaluation, name, paper) for name in evaluation.views], view_matrix(evaluation)),
        Section("Curves and scores", pictures=[_cmc(evaluation), *distributions(evaluation)]),
        Section("Left out", _left_out(evaluation)),
    ]
    data = {"evaluation": evaluation.summary(), "left_out": evaluation.left_out}
    title = f"Evaluation of {evaluation.encoder}"
    warnings = evaluation.notes + (paper.warnings(evaluation.people) if paper else [])
    return Report(title, facts, sections, evaluation.simulated, warnings, data).write(path)


def describe(protocol: str) -> str:
    return f"{protocol}: {by_name(protocol).summary}"


def headline(evaluation: Evaluation) -> dict[str, Figure]:
    """The figures that a paper's table would give for its protocol, under that table's names."""
    if evaluation.conditions:
        return {**evaluation.conditions, "mean": evaluation.figures["rank_1"]}
    keys = ("rank_1", "rank_5", "rank_10", "rank_20", "map", "minp")
    return {FIGURES[key]: evaluation.figures[key] for key in keys if key in evaluation.figures}


def by_view(evaluation: Evaluation, condition: str) -> dict[str, Figure]:
    return {**evaluation.views[condition], "mean": evaluation.conditions.get(condition, evaluation.figures["rank_1"])}


def view_title(condition: str) -> str:
    return "Rank-1 by the probe's view" + f", {condition}" * bool(condition)


def view_matrix(evaluation: Evaluation) -> list[Picture]:
    if not (matrix := evaluation.matrix):
        return []
    views = sorted({view for rows in matrix.values() for probe, row in rows.items() for view in (probe, *row)})
    panels = {
        condition: 100 * np.array([[rows.get(probe, {}).get(other, np.nan) for other in views] for probe in views])
        for condition, rows in matrix.items()
    }
    svg = plots.heat_maps(panels, views, views, "probe view", "gallery view")
    return [Picture("The view matrix", svg, "A view is never matched against itself.", wide=len(panels) > 1)]


def distributions(evaluation: Evaluation) -> list[Picture]:
    scores, sample = evaluation.scores, evaluation.sample
    svg = plots.scores(scores.edges, scores.genuine, scores.impostor, SCORES[by_name(evaluation.protocol).metric])
    pictures = [Picture("Score distributions", svg, "Each pair is a probe and a walk of its gallery.")]
    if len(sample.people) >= 4:
        note = f"{len(sample.people):,} walks of {len(set(sample.people))} people. Only nearness has a meaning."
        pictures.append(Picture("t-SNE of the embeddings", plots.tsne(sample.embeddings, sample.people), note))
    return pictures


def _figures(evaluation: Evaluation) -> Table:
    rows = [
        Row([FIGURES[key]], [percent(own.value, own.low, own.high), percent(own.baseline), percent(own.chance)])
        for key, own in evaluation.figures.items()
    ]
    note = f"{INTERVALS} The baseline matches by the lengths of limbs alone."
    return Table("Ranks and the open set", ["figure"], ["this encoder", BASELINE, "chance"], rows, note)


def _beside(evaluation: Evaluation, paper: Published | None) -> list[Table]:
    if not (evaluation.conditions or paper):
        return []
    title = "Rank-1 by condition" if evaluation.conditions else "Beside the published figures"
    return [_compared(title, headline(evaluation), paper, paper.overview() if paper else [])]


def _by_view(evaluation: Evaluation, condition: str, paper: Published | None) -> Table:
    entries = paper.by_view(condition) if paper else []
    return _compared(view_title(condition), by_view(evaluation, condition), paper, entries)


def _compared(title: str, figures: Mapping[str, Figure], paper: Published | None, entries: Sequence[Entry]) -> Table:
    own: Iterable[Figure] = figures.values()
    rows = [
        Row(["this encoder"], [percent(figure.value, figure.low, figure.high) for figure in own]),
        Row([BASELINE], [percent(figure.baseline) for figure in own]),
        Row(["chance"], [percent(figure.chance) for figure in own]),
        *(entry.row(list(figures), ", ".join(entry.heads.values())) for entry in entries),
    ]
    return Table(title, ["method"], list(figures), rows, paper.credit if paper else "")


def _cmc(evaluation: Evaluation) -> Picture:
    whole_set = evaluation.cmc
    curves = {name: own.values for name, own in evaluation.condition_cmc.items()} or {"this encoder": whole_set.values}
    svg = plots.cmc(curves, {BASELINE: whole_set.baseline, "chance": whole_set.chance})
    return Picture(
        "CMC curves", svg, RANKS + " The grey curves are means of the conditions." * bool(evaluation.conditions)
    )


def _left_out(evaluation: Evaluation) -> list[Table]:
    if not (walks := evaluation.left_out):
        return []
    reasons = [Row([reason], [whole(count)]) for reason, count in evaluation.reasons.items()]
    listed = [Row([name], [reason]) for name, reason in list(walks.items())[:MAX_LISTED]]
    note = f"These are the first {MAX_LISTED}. The JSON has them all." * (len(walks) > MAX_LISTED)
    return [
        Table("Reasons for leaving walks out", ["reason"], ["walks"], reasons[:MAX_LISTED]),
        Table("Walks left out", ["walk"], ["reason"], listed, note),
    ]
