"""A run folder. docs/formats.md describes its files."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from gaitmodels.encoders.bundle import FILE_NAME, SHIPPED, Bundle
from gaitmodels.encoders.spec import EncoderSpec
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.files import write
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


@dataclass(frozen=True, eq=False)
class Checkpoint:
    step: int  # how many are done
    state: State


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.encoder_file, self.checkpoint_file = folder / FILE_NAME, folder / "checkpoint.safetensors"
        self._record_file, self._walks_file = folder / "run.json", folder / "walks.safetensors"

    @property
    def started(self) -> bool:
        return self._record_file.exists()

    @property
    def finished(self) -> bool:
        return self.encoder_file.exists()

    @cached_property
    def recipe(self) -> Recipe:
        return load_recipe(self.folder / "recipe.yaml")

    @cached_property
    def record(self) -> Record:
        try:
            values = dict(json.loads(self._record_file.read_bytes()))
            if values.pop("version") > VERSION:
                raise GaitpipeError(f"{self.folder} is from a newer gaitpipe. Upgrade gaitpipe.")
            return Record(**values)
        except (ValueError, LookupError, TypeError) as error:
            raise GaitpipeError(f"{self._record_file} is damaged. Restore it, or train again.") from error

    def check_free(self) -> None:
        """What a start that was killed has left does not count."""
        own = (
            {self.checkpoint_file.name, self._walks_file.name, "recipe.yaml"}
            if self.checkpoint_file.exists()
            else set()
        )
        if self.folder.exists() and (
            not self.folder.is_dir()
            or any(file.name not in own and not file.name.startswith(".") for file in self.folder.iterdir())
        ):
            way = "Pass --resume to go on with it, or give" if self.started and not self.finished else "Give"
            raise CallError(f"{self.folder} is in use. {way} another --out.")

    def exposure(self, *, own: bool) -> Exposure:
        """What the weights that it started from were trained on and, if `own`, what it adds."""
        try:
            walks = load_file(self._walks_file)
        except (SafetensorError, FileNotFoundError) as error:
            raise GaitpipeError(f"{self._walks_file} is missing or damaged. Restore it, or train again.") from error
        if not own:
            return Exposure(self.record.inherited, walks["inherited"].numpy().copy())
        people = sorted({*self.record.inherited, *self.record.trained_on})
        return Exposure(
            people, np.union1d(walks["inherited"], walks["own"]), self.record.identities, self.record.untraced
        )

    def begin(self, recipe: Recipe, record: Record, state: State, own: np.ndarray, inherited: np.ndarray) -> None:
        """`own` and `inherited` are the fingerprints of walks."""
        self.check_free()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.save(Checkpoint(0, state), [])
        write(self._walks_file, save({"own": torch.tensor(own), "inherited": torch.tensor(inherited)}))
        write(self.folder / "recipe.yaml", yaml.safe_dump(asdict(recipe), sort_keys=False).encode())
        write(self._record_file, json.dumps({"version": VERSION, **asdict(record)}, indent=1).encode())

    def save(self, checkpoint: Checkpoint, rows: list[Row]) -> None:
        rows = rows[: checkpoint.step]
        tensors = {key: value.cpu() for key, value in checkpoint.state.items()}
        tensors["metrics"] = torch.tensor(rows, dtype=torch.float64).reshape(-1, len(COLUMNS))
        write(self.checkpoint_file, save(tensors, {"version": str(VERSION)}))
        if rows:
            write(self.folder / "metrics.csv", as_csv(rows))

    def plot(self, rows: list[Row]) -> None:
        write(self.folder / "metrics.png", as_png(rows))

    def load(self) -> tuple[Checkpoint, list[Row]]:
        try:
            with safe_open(self.checkpoint_file, "pt") as file:
                state = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            rows = state.pop("metrics").tolist()
        except (SafetensorError, KeyError, FileNotFoundError) as error:
            raise GaitpipeError(f"{self.checkpoint_file} is missing or damaged. Restore it, or train again.") from error
        return Checkpoint(len(rows), state), rows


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


def new_folder(stem: str, parent: Path = RUNS) -> Path:
    """Made here, so that runs which start together get one each."""
    parent.mkdir(exist_ok=True)
    number = 1
    while True:
        with suppress(FileExistsError):
            (folder := parent / f"{stem}-{number}").mkdir(mode=0o700)
            return folder
        number += 1


def latest_folder(model: str | None) -> Path:
    """The run that was worked on last, an unfinished one before any other."""
    runs = [Run(record.parent) for record in RUNS.glob(f"{model or '*'}-*/run.json")]
    if not runs:
        raise CallError(f"There is no run to resume in {RUNS}/. Give its folder with --out, or drop --resume.")
    return max(runs, key=lambda run: (not run.finished, run.folder.stat().st_mtime_ns)).folder
