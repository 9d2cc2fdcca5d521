"""The report of a study."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import combinations

import numpy as np

from gaitmodels.evaluation.scoring import FEW_PEOPLE
from pipeline.studies import drawings, published
from pipeline.studies import report as single
from pipeline.studies.cells import Planner
from pipeline.studies.design import POSE
from pipeline.studies.outcomes import Outcome, Results, named
from pipeline.studies.page import Cell, Number, Report, Row, Section, Table, percent, whole
from pipeline.studies.published import Entry, Published
from pipeline.studies.significance import paired, pearson, resampled, welch
from pipeline.studies.splits import every_key
from pipeline.wording import some

MAX_BESIDE = 3  # columns
MAX_PAIRED = 12  # levels; more would give too many pairs to read


def report(planner: Planner, results: Results, faults: Sequence[str], *, departs: bool) -> Report:
    """`departs` says whether the command changed the study's model, recipe, steps or seeds."""
    design, paper = results.design, published.tables().get(results.design.published)
    evaluations = [own for outcome in results.finished for own in outcome.evaluations]
    warnings = list(dict.fromkeys(note for own in evaluations for note in own.notes))
    if sum(fold.people for fold in results.finished[0].seeds[0]) >= FEW_PEOPLE:  # the intervals pool the folds
        warnings = [note for note in warnings if f"under {FEW_PEOPLE} people" not in note]
    warnings += paper.warnings(evaluations[0].people) if paper else []
    if paper and departs:
        warnings.append("The model, recipe, steps or seeds are not the study's own, so these runs are not the paper's.")
    if not planner.sets and {"zero-shot", "fine-tuned"} & set(design.starts):
        warnings.append("Nothing was pretrained, as --pretrain was not given.")
    if design.condition != results.condition:
        warnings.append(f"The data has no condition {design.condition}, so all probes are compared.")
    if blank := len(results.outcomes) - len(results.finished):
        warnings.append(f"Cells that are blank: {blank:,}. The report's table of runs says why.")
    if faults:
        warnings.append(f"Files that could not be read: {len(faults):,}. {faults[0]}")
    sections = [
        Section("Results", [_results(results, paper)], drawings.own(results), design.about, pictures_first=True),
        Section("Comparisons", _comparisons(results)),
        Section("Estimators", _estimators(planner, results), drawings.against_ap(results)),
        Section("Input", pictures=drawings.network_input(results) if design.shows_input else []),
        Section("Views", _views(results, paper) if design.plot == "bars" else []),
        Section("Curves and scores", pictures=drawings.details(results)),
        Section("Published", [paper.table()] if paper else []),
        Section("Runs", [_runs(planner, results), *_left_out(planner)]),
    ]
    data = {
        "cells": [
            asdict(own.summary()) | {"evaluations": [[fold.summary() for fold in folds] for folds in own.seeds]}
            for own in results.outcomes
        ],
        "arms": [{"name": arm.name, **arm.pins, "input": arm.input} for arm in planner.arms],
        "splits": [{part: _people(planner, keys) for part, keys in asdict(own).items()} for own in planner.splits],
        "faults": list(faults),
    }
    simulated = any(arm.listing.simulated for arm in planner.arms)
    return Report(design.title, _facts(planner, results), sections, simulated, warnings, data)


def _facts(planner: Planner, results: Results) -> dict[str, str]:
    design, arms = results.design, planner.arms
    sizes = [(len(_people(planner, own.training)), len(_people(planner, own.test))) for own in planner.splits]
    people = "; ".join(f"{trained:,} trained on, and {tested:,} tested" for trained, tested in sizes)
    facts = {
        "Data": ", ".join(str(arm.listing.folder) for arm in arms),
        "Protocol": single.describe(arms[0].listing.protocol.name),
        "People": f"In {len(sizes)} folds, each with a gallery of its own: {people}" if len(sizes) > 1 else people,
        "Pretraining": ", ".join(f"{name} ({len(own.keys):,} files)" for name, own in planner.sets.items()),
    }
    if any(own.cell.trainings for own in results.outcomes):
        facts |= {"Recipe": design.recipe, "Seeds": str(design.seeds)}
    if not all(own.cell.trainings for own in results.outcomes):
        facts["Zero-shot encoder"] = planner.encoder
    for axis in results.outcomes[0].cell.levels:
        if axis not in results.axes:
            facts[axis.capitalize()] = results.levels(axis)[0]
    return {name: fact for name, fact in facts.items() if fact}


def _people(planner: Planner, keys: frozenset[str]) -> list[str]:
    labels = planner.arms[0].labels
    return sorted({labels[key].subject for key in keys} - {""})


def _results(results: Results, paper: Published | None) -> Table:
    """The paper's figures get columns of their own or, where they are many, a row below ours."""
    columns, entries = results.columns, paper.overview() if paper else []
    matched = [entry for own in results.outcomes if (entry := _entry(entries, own))]
    beside = [name for name in matched[0].figures if name in columns] if matched else []
    beside = beside if len(beside) <= MAX_BESIDE else []
    rows = []
    for own in results.outcomes:
        cells: list[Cell] = [_spread(own.figures.get(name, [])) for name in columns]
        if isinstance(main := cells[place := columns.index(results.measure)], Number):
            figure = resampled(own.hits(results.condition))
            cells[place] = replace(main, low=100 * figure.low, high=100 * figure.high)
        entry = _entry(entries, own)
        rows.append(Row(results.heads(own), cells + [entry.figures[name] if entry else None for name in beside]))
        if entry and not beside:
            rows.append(entry.row(columns, *results.heads(own)))
    arms = {own.cell.arm.name: own for own in results.finished}
    references = {
        f"{single.BASELINE}{f' of {name}' * (len(arms) > 1)}": (own, "baseline") for name, own in arms.items()
    }
    for title, (own, kind) in (references | {"chance": (results.finished[0], "chance")}).items():
        values = [percent(own.reference(kind).get(name)) for name in columns]
        rows.append(Row([title, *[""] * (len(results.axes) - 1)], values + [None] * len(beside)))
    note = "In percent: the mean and standard deviation over seeds. The 95% interval below is from resampling people."
    title = "Rank-1" if "mean" in columns else "Accuracy"
    columns = columns + [f"{name}, published" for name in beside]
    return Table(title, results.axes, columns, rows, f"{note} {paper.credit if paper and matched else ''}".strip())


def _spread(shares: Sequence[float]) -> Number | None:
    if not shares or not np.isfinite(shares).all():
        return None
    return Number(100 * float(np.mean(shares)), 100 * float(np.std(shares, ddof=1)) if len(shares) > 1 else None)


def _entry(entries: Sequence[Entry], outcome: Outcome) -> Entry | None:
    """The paper's row for this cell. It has none for the shipped encoder, and knows an estimator by its family."""
    levels, pose = outcome.cell.levels, outcome.cell.arm.pins["pose"].casefold()
    for entry in entries if outcome.cell.trainings else ():
        family = entry.heads.get(POSE, "")
        if family.casefold() in pose and entry.fits({**levels, POSE: family}):
            return entry
    return None


def _comparisons(results: Results) -> list[Table]:
    axis, rows = results.design.compares, []
    if axis not in results.axes or len(results.levels(axis)) > MAX_PAIRED:
        return []
    for others, group in results.groups(axis).items():
        hits = {level: own.hits(results.condition) for level, own in group.items() if own.seeds}
        for first, second in combinations(hits, 2):
            gain = paired(hits[first], hits[second])
            difference = percent(gain.value, gain.low, gain.high) if gain else None
            test = welch(results.values(group[first]), results.values(group[second]))
            cells = [difference and replace(difference, form="+z.1f"), *_test(test)]
            rows.append(Row([*others, *second, *first], cells))
    note = (
        f"The difference in {results.measure_title}, in points, is taken probe by probe. Its 95% interval is from "
        "resampling people, and so says whether it would hold for other people. Welch's t-test is over the seeds, and "
        "says only whether it would hold for these people in other runs; it needs two seeds that differ. Neither is "
        "corrected for the number of pairs."
    )
    heads, columns = [*results.besides(axis), axis, "against"], ["paired difference", "Welch's t", "p"]
    if not any(row.cells[1] for row in rows):
        rows, columns = [Row(row.heads, row.cells[:1]) for row in rows], columns[:1]
    return [Table("Differences", heads, columns, rows, note)] if rows else []


def _test(result: tuple[float, float] | None) -> list[Cell]:
    return [Number(result[0], form=".2f"), Number(result[1], form=".2g")] if result else [None, None]


def _estimators(planner: Planner, results: Results) -> list[Table]:
    if len(arms := planner.arms) < 2:
        return []
    rows, everything = [], every_key(arms)
    left_out = planner.left_out()
    for arm in arms:
        pins, lost = arm.pins, {key for key, name in left_out if name == arm.name}
        known = bool(pins["pose_weights"])
        cells: list[Cell] = [
            pins["pose_weights"][:12] if known else "imported",
            arm.input or None,
            arm.flip or None,
            f"{pins['detector']} {pins['detector_weights'][:12]}" if known else None,
            None if arm.speed is None else Number(arm.speed),
            None if arm.ap is None else Number(arm.ap, published=f"{arm.ap:g}"),
            whole(len(everything - lost)),
        ]
        rows.append(Row([arm.name], cells))
    shared = len(everything - {key for key, _ in left_out})
    note = (
        f"Only the {shared:,} of {len(everything):,} walks that every arm can use are trained and tested on. Weights "
        f"are named by their SHA-256. Speed is that of the whole extraction on {planner.workshop.device}, over the "
        "same few videos. COCO AP is published by the makers, or was given with --ap."
    )
    columns = ["weights", "input", "flip test", "detector", "frames a second", "COCO AP", "usable walks"]
    note = " ".join([note, *(own for arm in arms for own in arm.notes)])
    if (lacking := [arm.name for arm in arms if arm.ap is None]) and len(arms) > 2:
        note += f" The correlation takes three arms with an AP, and none is known for {some(lacking)}."
    return [Table("Arms", [POSE], columns, rows, note), *_correlations(results)]


def _correlations(results: Results) -> list[Table]:
    rows = []
    for others, points in drawings.ap_points(results).items():
        if result := pearson(*np.array(list(points.values())).T):
            rows.append(Row([named(others) or "all"], [*_test(result), whole(len(points))]))
    note = f"Between each arm's mean {results.measure_title} and its COCO AP. So few points settle little."
    return [Table("Correlation with COCO AP", ["cells"], ["Pearson's r", "p", "arms"], rows, note)] if rows else []


def _views(results: Results, paper: Published | None) -> list[Table]:
    tables = []
    for condition in (example := results.finished[0].seeds[0][0]).views:
        columns, rows = list(single.by_view(example, condition)), []
        entries = paper.by_view(condition) if paper else []
        for own in results.finished:
            seeds = [single.by_view(folds[0], condition) for folds in own.seeds if condition in folds[0].views]
            cells = [_spread([figures[view].value for figures in seeds if view in figures]) for view in columns]
            rows.append(Row(results.heads(own), cells))
            if entry := _entry(entries, own):
                rows.append(entry.row(columns, *results.heads(own)))
        tables.append(Table(single.view_title(condition), results.axes, columns, rows))
    return tables


def _runs(planner: Planner, results: Results) -> Table:
    rows = []
    for own in results.outcomes:
        last = own.cell.jobs[0][0].training
        cells: list[Cell] = [None] * 5
        if last and own.seeds:
            steps = planner.workshop.run_of(last).recipe.schedule.steps
            cells[:2] = whole(steps), whole(len(last.walks.names))
        if folds := own.seeds[0] if own.seeds else []:
            counts = [(fold.probes, fold.people, len(fold.left_out)) for fold in folds]
            cells[2:] = [whole(sum(column)) for column in zip(*counts, strict=True)]
        rows.append(Row(results.heads(own), [*cells, own.failure or (last.name if last else planner.encoder)]))
    columns = ["steps", "training files", "probes", "test people", "test walks left out", "run"]
    note = "Steps, training files and the run are those of the first seed and fold. The JSON names every run."
    return Table("What each cell ran", results.axes, columns, rows, note)


def _left_out(planner: Planner) -> list[Table]:
    reasons = planner.left_out()
    rows = [Row(heads, [reason]) for heads, reason in sorted(reasons.items())[: single.MAX_LISTED]]
    note = f"These are the first {len(rows)} of {len(reasons):,}." * (len(reasons) > len(rows))
    return [Table("Walks left out of every arm", ["walk", "because of"], ["reason"], rows, note)] if rows else []
