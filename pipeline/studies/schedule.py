"""Runs each cell's jobs, here or on a Ray cluster."""

import logging
import platform
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial

from gaitmodels.errors import GaitpipeError
from gaitmodels.evaluation.results import Evaluation
from pipeline.cluster import workers
from pipeline.studies import jobs
from pipeline.studies.cells import Cell
from pipeline.studies.jobs import Failure, Job, Workshop
from pipeline.studies.outcomes import Outcome, named, varied

log = logging.getLogger(__name__)


def run(planned: Sequence[Cell], workshop: Workshop, ray: str | None = None) -> list[Outcome]:
    """With the address `ray`, whatever has to be trained is trained and evaluated on that cluster."""
    trainings = {own.name: own for cell in planned for own in cell.trainings}
    finished = sum(workshop.run_of(own).finished for own in trainings.values())
    log.info("Cells: %d. Runs to train: %d, of which %d are finished.", len(planned), len(trainings), finished)
    outcomes, axes = [], varied([cell.levels for cell in planned])
    try:
        done = _on_cluster(planned, workshop, ray) if ray else {}
        for number, cell in enumerate(planned, 1):
            title = f"Cell {number} of {len(planned)} ({named(cell.levels[axis] for axis in axes)})"
            outcomes.append(_outcome(cell, title, workshop, done))
    except KeyboardInterrupt:
        log.info("Stopped. The same command goes on from here.")
        raise
    return outcomes


def _outcome(cell: Cell, title: str, workshop: Workshop, done: Mapping[Job, Evaluation | Failure]) -> Outcome:
    """One failure leaves the cell blank, since a mean of the seeds that survived would flatter it."""
    seeds: list[list[Evaluation]] = []
    for seed, own in enumerate(cell.jobs, 1):
        seeds.append([])
        for fold, job in enumerate(own, 1):
            if job not in done and _must_train(job, workshop):
                log.info("%s, seed %d%s.", title, seed, f", fold {fold}" * (len(own) > 1))
            result = done.get(job) or jobs.run(job, workshop)
            if isinstance(result, Failure):
                log.info("%s stays blank. %s", title, result.reason)
                return Outcome(cell, [], result.reason)
            seeds[-1].append(result)
    return Outcome(cell, seeds)


def _must_train(job: Job, workshop: Workshop) -> bool:
    return job.training is not None and not workshop.run_of(job.training).finished


def _on_cluster(planned: Sequence[Cell], workshop: Workshop, address: str) -> dict[Job, Evaluation | Failure]:
    wanted = [job for cell in planned for seed in cell.jobs for job in seed if _must_train(job, workshop)]
    if not wanted:
        return {}
    # Jobs that share a run wait for the one that trains it, so one job of each goes first.
    leaders = {(own.start or own).name: job for job in reversed(wanted) if (own := job.training)}
    wanted = list(dict.fromkeys([*reversed(leaders.values()), *wanted]))
    work, done = partial(_work, workshop), {}
    with closing(workers.spread(address, lambda: work, wanted, workshop.runs, gpu=workshop.device != "cpu")) as results:
        for job, result in zip(wanted, results, strict=True):
            done[job] = result or Failure(f"Its {workers.LOST}")
            log.info("Runs that are back: %d of %d.", len(done), len(wanted))
    return done


def _work(workshop: Workshop, batch: list[Job]) -> list[Evaluation | Failure]:
    """A worker's part."""
    for folder in (folder for job in batch for folder in job.folders):
        if not folder.exists():
            raise GaitpipeError(f"The node {platform.node()} cannot see {folder}. {workers.SHARE}")
    return [jobs.run(job, workshop) for job in batch]
