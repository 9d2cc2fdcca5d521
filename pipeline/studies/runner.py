"""Runs a study: prepares its arms, runs each cell's jobs, and writes the report."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gaitmodels.config import parse
from gaitmodels.encoders.bundle import SHIPPED
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.evaluation import submission
from gaitmodels.evaluation.protocols import PROTOCOLS, Protocol, by_name
from gaitmodels.files import make_folder
from gaitmodels.formats.opengait import folder_name
from pipeline import datasets, reading
from pipeline.cluster import session
from pipeline.device import training_device
from pipeline.studies import arms, findings, schedule, settings
from pipeline.studies.arms import Arm, Source
from pipeline.studies.cells import Planner
from pipeline.studies.design import POSE, Design, StudyFile
from pipeline.studies.jobs import OUT_OF_MEMORY, Workshop
from pipeline.studies.outcomes import Outcome, Results, Summary, varied
from pipeline.studies.page import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Studied:
    page: Path  # the report; its CSV and JSON lie beside it
    cells: list[Summary]
    tables: list[Table]  # the main ones
    warnings: list[str]
    failed: bool  # whether an input could not be read, or a run failed for another cause than memory


def study(
    name: str,
    data: Path | str | None = None,
    *,
    protocol: str | None = None,
    poses: Sequence[str] = (),
    detectors: Sequence[str] = (),
    skeletons: Sequence[Path | str] = (),
    ap: Mapping[str, float] | None = None,
    pretrain: Sequence[Path | str] = (),
    zero_shot: bool = False,
    encoder: str | None = None,
    models: Sequence[str] = (),
    recipe: str | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    folds: int | None = None,
    only: Mapping[str, Sequence[str]] | None = None,
    memory: float | None = None,
    device: str | None = None,
    ray: str | None = None,
    out: Path | str = "studies",
    workers: int = 1,
) -> Studied:
    """The options are those of `gaitpipe study`."""
    if ray is not None:
        session.check(ray, device)
    file, where = StudyFile.load(str(name)), training_device(device)
    workshop = Workshop(Path(out), str(where), workers, memory)
    sources = arms.sources(None if data is None else Path(data), poses, detectors, list(map(Path, skeletons)))
    if file.plain.compares == POSE and len(sources) < 2:
        raise CallError("Comparing estimators takes two. Give --pose twice, or add imported poses with --skeletons.")
    with reading.remembering():
        chosen = by_name(protocol) if protocol else _protocol(file, sources[0], workshop)
        if not chosen.trials:
            raise CallError(f"The protocol {chosen.name} has no test. Its data set serves as --pretrain.")
        usual = file.design(chosen)
        design = _overruled(usual, models, recipe, seeds, folds, zero_shot)
        if encoder and "shipped" not in design.starts:
            raise CallError("This study tries no finished encoder here. Drop --encoder, or add --zero-shot to `pose`.")
        if pretrain and not {"zero-shot", "fine-tuned"} & set(design.starts):
            raise CallError("This study has no pretraining. Drop --pretrain.")
        sets = _pretraining(list(map(Path, pretrain)), workshop)
        wanted = settings.combinations(design, list(sets), encoder or SHIPPED, steps, only or {}, where.type)
        trains = any(setting.recipe for setting in wanted)

        make_folder(workshop.folder)
        ready = arms.with_aps(arms.prepare(sources, chosen.name, workshop, trains=trains), ap or {})
        used = {own.pretraining: sets[own.pretraining] for own in wanted if own.pretraining}
        loaded = {name: _load_set(path, sources[0], workshop) for name, path in used.items()}
        planner = Planner(design, ready, loaded, encoder or SHIPPED, workshop, trains)
        outcomes = schedule.run(planner.cells(wanted), workshop, ray)

    if not any(outcome.seeds for outcome in outcomes):
        raise GaitpipeError(f"No cell of the study finished. {outcomes[0].failure}")
    faults = [fault for arm in (*ready, *loaded.values()) for fault in arm.listing.faults.values()]
    faults += [fault for own in outcomes for fold in own.evaluations for fault in fold.faults]
    stem = "-".join([folder_name(file.name), *[chosen.name] * (chosen.name != "folder"), *["zero-shot"] * zero_shot])
    departs = bool(steps) or (design.recipe, design.seeds) != (usual.recipe, usual.seeds)
    departs |= not set(design.models) <= set(usual.models)
    report = findings.report(planner, Results(design, outcomes), list(dict.fromkeys(faults)), departs=departs)
    page = report.write(workshop.folder / f"{stem}.html")
    _save_submissions(outcomes, workshop.folder / f"{stem}-submissions")
    failed = bool(faults) or any(outcome.failure not in (None, OUT_OF_MEMORY) for outcome in outcomes)
    summaries = [outcome.summary() for outcome in outcomes]
    warnings = ["These people are simulated."] * report.simulated + list(report.warnings)
    return Studied(page, summaries, [table for own in report.sections[:3] for table in own.tables], warnings, failed)


def _protocol(file: StudyFile, source: Source, workshop: Workshop) -> Protocol:
    """The study's own for the data set, or else the data set's usual one."""
    dataset = _dataset(source.data, workshop, source.pose)
    return file.own_protocol(dataset) or PROTOCOLS[dataset or "folder"]


def _dataset(data: Path, workshop: Workshop, pose: str | None = None) -> str:
    """Which public one it is, if any. Poses may tell that only by their labels."""
    kind, dataset = datasets.glance(data)
    if dataset or kind == "videos":
        return dataset
    return datasets.listing(data, pose=pose, workers=workshop.workers).protocol.dataset


def _overruled(
    design: Design, models: Sequence[str], recipe: str | None, seeds: int | None, folds: int | None, zero_shot: bool
) -> Design:
    counts = {key: value for key, value in (("seeds", seeds), ("folds", folds)) if value is not None}
    parse(Design, counts, "The study")
    design = replace(design, models=tuple(models) or design.models, **counts)  # type: ignore[arg-type]
    if recipe:
        design = replace(design, recipe=str(recipe), pretraining={}, length=1)
    if zero_shot and design.compares == POSE:
        return replace(design, starts=("shipped",))
    if zero_shot and not (starts := tuple(own for own in design.starts if own in ("shipped", "zero-shot"))):
        raise CallError("Every cell of this study is trained. Drop --zero-shot.")
    return replace(design, starts=starts) if zero_shot else design


def _pretraining(paths: Sequence[Path], workshop: Workshop) -> dict[str, Path]:
    """Each set by its name: a public data set's own, or its folder's where it has none or shares that."""
    sets = [_dataset(path, workshop) for path in paths]
    pairs = zip(sets, paths, strict=True)
    named = {own if own and sets.count(own) == 1 else path.resolve().name: path for own, path in pairs}
    if len(named) < len(paths):
        raise CallError("Two sets of --pretrain have the same name. Give each once, or rename a folder.")
    return named


def _load_set(path: Path, first: Source, workshop: Workshop) -> Arm:
    """Videos are extracted as the first arm's are."""
    [source] = arms.sources(path, [], [], [])
    return arms.load(replace(first, data=path) if source.detector and first.detector else source, None, workshop)


def _save_submissions(outcomes: Sequence[Outcome], folder: Path) -> None:
    """GREW's own figures come from its server alone."""
    axes = varied([outcome.cell.levels for outcome in outcomes])
    for outcome in outcomes:
        for seed, [first, *_] in enumerate(outcome.seeds, 1):
            if first.submission:
                own = folder / folder_name("-".join([*(outcome.cell.levels[axis] for axis in axes), f"seed-{seed}"]))
                make_folder(own)
                log.info("Wrote GREW's submission, %s.", submission.save(first.submission, own))
