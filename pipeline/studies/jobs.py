"""One run of one cell: train unless that is done, then evaluate. Its arguments and its result can be pickled.

Runs and evaluations are kept under a hash of all that decides them, so any study finds what another has finished.
"""

import gc
import hashlib
import inspect
import json
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock

from gaitmodels.data import store
from gaitmodels.encoders.bundle import Bundle
from gaitmodels.encoders.networks import PAPERS
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.evaluation.results import Evaluation
from gaitmodels.files import make_folder, write
from gaitmodels.training.folder import Run
from gaitmodels.training.recipe import Recipe
from pipeline.evaluate import evaluate
from pipeline.studies import memory
from pipeline.train import train
from pipeline.wording import some

#: Raise this when a change to training or scoring changes their results, so that kept ones are made again.
REVISION = 1
OUT_OF_MEMORY = "It ran out of memory."


@dataclass(frozen=True)
class Walks:
    """Some of a folder's skeleton files."""

    folder: Path
    protocol: str
    names: tuple[str, ...]  # their labels'
    people: tuple[str, ...]
    digest: str  # of their names and contents


@dataclass(frozen=True)
class Training:
    walks: Walks
    recipe: Recipe  # with the seed, and with steps or epochs
    start: "Training | None" = None  # the pretraining
    weights: str = ""  # the SHA-256 of the recipe's own `init`

    @cached_property
    def name(self) -> str:
        values, spec = asdict(replace(self.recipe, init=self.weights)), self.recipe.encoder
        if spec.model in PAPERS:  # an option that is spelled out makes the same run as its default
            parameters = inspect.signature(PAPERS[spec.model]).parameters.values()
            defaults = {own.name: own.default for own in parameters if own.kind is own.KEYWORD_ONLY}
            values["encoder"]["options"] = defaults | spec.options
        return f"{spec.model}-{digest(REVISION, values, self.walks.digest, self.start and self.start.name)}"


@dataclass(frozen=True, eq=False)
class Job:
    encoder: Training | str  # or a finished run, or `shipped`
    test: Walks

    def __post_init__(self) -> None:
        own = self.training
        trained = own.walks.people if own and own.walks.folder == self.test.folder else ()
        if both := sorted(set(trained) & set(self.test.people)):
            raise CallError(f"{self.test.folder} has people in both its training and its test split: {some(both)}.")

    @property
    def training(self) -> Training | None:
        return self.encoder if isinstance(self.encoder, Training) else None

    @property
    def folders(self) -> set[Path]:
        """Of the skeleton files that it reads."""
        trainings = (self.training, self.training and self.training.start)
        return {self.test.folder, *(own.walks.folder for own in trainings if own)}


@dataclass(frozen=True)
class Workshop:
    """Where and how jobs run. None of it changes what they are."""

    folder: Path
    device: str = "cpu"
    workers: int = 1
    memory: float | None = None  # gigabytes

    @property
    def runs(self) -> Path:
        return self.folder / "runs"

    def run_of(self, training: Training) -> Run:
        return Run(self.runs / training.name)


@dataclass(frozen=True)
class Failure:
    reason: str


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def run(job: Job, workshop: Workshop) -> Evaluation | Failure:
    """A wrong request raises. A run that diverges or is too large for this machine is a result like any other."""
    try:
        with memory.capped(workshop.memory) if workshop.device == "cpu" else nullcontext():
            encoder = _trained(job.training, workshop) if job.training else job.encoder
            return _evaluated(str(encoder), job.test, workshop)
    except (GaitpipeError, MemoryError, RuntimeError) as error:
        if memory.ran_out(error):
            failure = Failure(OUT_OF_MEMORY)
        elif isinstance(error, GaitpipeError) and not isinstance(error, CallError):
            failure = Failure(str(error))
        else:
            raise
    gc.collect()
    torch.cuda.empty_cache()
    return failure


def _trained(training: Training, workshop: Workshop) -> Path:
    own, walks = workshop.run_of(training), training.walks
    if own.finished:
        return own.folder
    init = _trained(training.start, workshop) if training.start else None
    make_folder(workshop.runs)
    # Another study may want the same run. It waits, and then finds it finished.
    with FileLock(own.folder.with_name(f".{training.name}.lock")), _quiet(), tempfile.TemporaryDirectory() as scratch:
        how: dict[str, Any] = {
            "out": own.folder,
            "device": workshop.device,
            "no_enroll": True,
            "workers": workshop.workers,
        }
        if not own.started:
            (recipe := Path(scratch, "recipe.yaml")).write_text(yaml.safe_dump(asdict(training.recipe)), "utf-8")
            how |= {"recipe": recipe, "init": init, "protocol": walks.protocol, "walks": walks.names}
        if not own.finished:
            train(walks.folder, resume=own.started, **how)
    return own.folder


def _evaluated(encoder: str, test: Walks, workshop: Workshop) -> Evaluation:
    key = digest(REVISION, store.VERSION, Bundle.load(encoder).sha256, test.protocol, test.people, test.digest)
    file = workshop.folder / "evaluations" / f"{key}.json"
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # a damaged one is made again
        return Evaluation.from_json(file.read_bytes())
    evaluation = evaluate(
        test.folder,
        encoder,
        protocol=test.protocol,
        people=test.people,
        walks=test.names,
        device=workshop.device,
        workers=workshop.workers,
    )
    write(file, evaluation.to_json().encode())
    return evaluation


@contextmanager
def _quiet() -> Iterator[None]:
    """Training would tell the same things for each of many runs."""
    logger = logging.getLogger(train.__module__)
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)
