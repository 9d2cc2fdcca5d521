"""A run folder. docs/formats.md describes its files."""

import json
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from filelock import FileLock, Timeout
from safetensors.torch import load, save

from gaitmodels.encoders.bundle import FILE_NAME, SHIPPED, Bundle
from gaitmodels.encoders.spec import EncoderSpec
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.files import SEAL, intact, make_folder, sealed, write
from gaitmodels.training.cookbook import load_recipe
from gaitmodels.training.metrics import COLUMNS, Row, as_csv, as_png
from gaitmodels.training.recipe import Recipe
from gaitmodels.training.split import Exposure
from gaitmodels.training.trainer import State

VERSION = 1
RUNS = Path("runs")


@dataclass(frozen=True)
class Record:
    """What a run learned from. It stays out of the encoder's file, which galleries keep whoever they forget."""

    call: dict[str, Any]  # the options that it was started with
    data: str | None = None  # the folder that was given
    digest: str | None = None  # of the walks that were packed from it
    pose: str | None = None
    trained_on: list[str] = field(default_factory=list)  # people's names or, if unlabelled, files
    held_out: list[str] = field(default_factory=list)
    inherited: list[str] = field(default_factory=list)  # whom the runs that it started from trained on
    identities: list[str] = field(default_factory=list)  # of both kinds of people, with or without labels
    untraced: list[str] = field(default_factory=list)  # see `Exposure`
    request: str = ""  # a hash of its options, recipe, walks and first weights


@dataclass(frozen=True, eq=False)
class Checkpoint:
    step: int  # how many are done
    state: State


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.encoder_file, self.checkpoint_file = folder / FILE_NAME, folder / "checkpoint.safetensors"
        self._record_file, self._walks_file = folder / "run.json", folder / "walks.safetensors"
        self._recipe_file = folder / "recipe.yaml"

    @property
    def started(self) -> bool:
        return self._record_file.exists()

    @property
    def finished(self) -> bool:
        return self.encoder_file.exists()

    @property
    def pending(self) -> bool:
        """Whether its command has yet to end. The checkpoint goes last."""
        return self.started and self.checkpoint_file.exists()

    @property
    def free(self) -> bool:
        """What a start that was killed has left does not count."""
        own = (self.checkpoint_file, self._walks_file, self._recipe_file) if self.checkpoint_file.exists() else ()
        if not self.folder.is_dir():
            return not self.folder.exists()
        return all(file in own or file.name.startswith(".") for file in self.folder.iterdir())

    @cached_property
    def recipe(self) -> Recipe:
        self._read(self._recipe_file)
        return load_recipe(self._recipe_file)

    @cached_property
    def record(self) -> Record:
        with suppress(ValueError, LookupError, TypeError):
            if json.loads(self._record_file.read_bytes())["version"] > VERSION:
                raise GaitpipeError(f"{self.folder} is from a newer gaitpipe. Upgrade gaitpipe.")
        values = json.loads(self._read(self._record_file))
        return Record(**{key: value for key, value in values.items() if key not in ("version", "seal")})

    def claim(self, held: ExitStack) -> bool:
        """Keep other processes out until `held` closes, or this one dies. False where another has the run."""
        make_folder(self.folder)
        try:
            held.enter_context(FileLock(self.folder / ".lock", timeout=0, mode=0o600))
        except Timeout:
            return False
        return True

    def check_free(self) -> None:
        if not self.free:
            way = "Pass --resume to go on with it, or give" if self.pending else "Give"
            raise CallError(f"{self.folder} is in use. {way} another --out.")

    def exposure(self, *, own: bool) -> Exposure:
        """What the weights that it started from were trained on and, if `own`, what it adds."""
        walks = load(self._read(self._walks_file))
        if not own:
            return Exposure(self.record.inherited, walks["inherited"].numpy().copy())
        people = sorted({*self.record.inherited, *self.record.trained_on})
        return Exposure(
            people, np.union1d(walks["inherited"], walks["own"]), self.record.identities, self.record.untraced
        )

    def begin(self, recipe: Recipe, record: Record, state: State, own: np.ndarray, inherited: np.ndarray) -> None:
        """`own` and `inherited` are the fingerprints of walks."""
        self.save(Checkpoint(0, state), [])
        _save(self._walks_file, {"own": torch.tensor(own), "inherited": torch.tensor(inherited)})
        write(self._recipe_file, sealed(f"# {SEAL}\n{yaml.safe_dump(asdict(recipe), sort_keys=False)}".encode()))
        values = {"version": VERSION, "seal": SEAL, **asdict(record)}
        write(self._record_file, sealed(json.dumps(values, indent=1).encode()))

    def save(self, checkpoint: Checkpoint, rows: list[Row]) -> None:
        rows = rows[: checkpoint.step]
        tensors = {key: value.cpu() for key, value in checkpoint.state.items()}
        tensors["metrics"] = torch.tensor(rows, dtype=torch.float64).reshape(-1, len(COLUMNS))
        _save(self.checkpoint_file, tensors)
        if rows:
            write(self.folder / "metrics.csv", as_csv(rows))

    def plot(self, rows: list[Row]) -> None:
        write(self.folder / "metrics.png", as_png(rows))

    def load(self) -> tuple[Checkpoint, list[Row]]:
        state = load(self._read(self.checkpoint_file))
        rows = state.pop("metrics").tolist()
        return Checkpoint(len(rows), state), rows

    def _read(self, file: Path) -> bytes:
        if file.exists() and intact(data := file.read_bytes()):
            return data
        raise GaitpipeError(
            f"{file} is missing, damaged or edited. Restore it, or delete {self.folder} and train again."
        )


def _save(file: Path, tensors: State) -> None:
    write(file, sealed(save(tensors, {"seal": SEAL})))


@dataclass(frozen=True, eq=False)
class Start:
    """What fine-tuning starts from."""

    spec: EncoderSpec
    weights: State
    exposure: Exposure

    @classmethod
    def load(cls, name: str) -> "Start":
        """`name` is as for `Bundle.load`. A run that did not finish gives its last good weights."""
        run, exposure = run_of(name), exposure_of(name)
        if run and not run.finished:
            state = run.load()[0].state
            weights = {
                key.removeprefix("encoder."): value for key, value in state.items() if key.startswith("encoder.")
            }
            return cls(run.recipe.encoder, weights, exposure)
        bundle = Bundle.load(name)
        return cls(bundle.spec, bundle.module().state_dict(), exposure)


def run_of(name: Path | str) -> Run | None:
    """The run whose folder, or a file of whose folder, `name` is."""
    run = Run(Path(name).resolve().parent if Path(name).is_file() else Path(name))
    return run if name != SHIPPED and run.started else None


def exposure_of(name: Path | str) -> Exposure:
    """`name` is as for `Bundle.load`. The shipped encoder has seen no real person."""
    run = run_of(name)
    exposure = run.exposure(own=True) if run else Exposure()
    if run and not (run.finished and Path(name).is_file()):
        return exposure
    known = Bundle.load(name).sha256 == Bundle.load(run.folder if run else SHIPPED).sha256
    return exposure if known else replace(exposure, untraced=[str(name), *exposure.untraced])


def new_folder(stem: str, parent: Path) -> Path:
    """Made here, so that commands which start together get one each."""
    make_folder(parent)
    number = 1
    while True:
        with suppress(FileExistsError):
            (folder := parent / f"{stem}-{number}").mkdir(mode=0o700)
            return folder
        number += 1


def free_run(model: str, held: ExitStack) -> Run:
    """The first in `runs/`, claimed."""
    runs = (Run(RUNS / f"{model}-{number}") for number in count(1))
    return next(run for run in runs if run.free and run.claim(held))


def stopped_run(model: str, request: str, held: ExitStack) -> Run | None:
    """One in `runs/` that the same request began and nobody is working on, claimed."""
    for run in _runs(model):
        with suppress(GaitpipeError):  # a damaged or newer one is not this command's
            if run.pending and run.record.request == request and run.claim(held):
                return run
    return None


def latest_folder(model: str | None) -> Path:
    """The run that was worked on last, an unfinished one before any other."""
    if not (runs := _runs(model or "*")):
        raise CallError(f"There is no run to resume in {RUNS}/. Give its folder with --out, or drop --resume.")
    return max(runs, key=lambda run: (run.pending, run.folder.stat().st_mtime_ns)).folder


def _runs(model: str) -> list[Run]:
    return [Run(record.parent) for record in sorted(RUNS.glob(f"{model}-*/run.json"))]
