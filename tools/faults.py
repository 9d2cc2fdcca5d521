"""Kills commands at random moments, and fills the disk under them. It needs Linux.

    python -m tools.faults [COMMAND]... [--kills 50] [--fills 10] [--disk tmpfs]

After each fault, whatever can be read must be as it was before or as an undisturbed run leaves it, and whatever was
reported must be there. The same command must then finish the job, and leave no temporary file.

Each command is forked from a process that has made its imports, so kills land in its work: half after a random share
of its CPU time, and half after a random number of its writes. `--disk tmpfs` mounts a real disk that is too small, and
needs root; `--disk limit` caps the size of each file instead.
"""

import hashlib
import json
import multiprocessing
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import psutil
from tqdm import tqdm

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.errors import GaitpipeError
from gaitmodels.evaluation.matching import Summary
from gaitmodels.files import sha256, write
from gaitmodels.formats import native
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.walkers import Walkers
from gaitmodels.training import loop
from gaitmodels.training.folder import Run
from pipeline import cli
from pipeline.enroll import enroll
from pipeline.gallery import Gallery, fingerprint
from pipeline.studio.dataset import write_people
from pipeline.studio.figure import Look
from pipeline.studio.stage import Actor, Shot
from pipeline.tables import as_walks
from pipeline.video import write_video
from tools import models

COMMANDS = {
    "extract": "extract videos --json",
    "enroll": "enroll people --json",
    "reindex": "gallery reindex --encoder other.safetensors",
    "forget": "gallery forget person-1 --yes",
    "train": "train --data people --recipe recipe.yaml",
}
RECIPE = """
encoder: {options: {width: 32, depth: 1}, frames: 32, features: 0}
batch: {people: 2, walks: 2, simulated: 0}
schedule: {steps: 12}
validation: {checks: 1}
trial: {cameras: 1, people: 4, whiten: false}
"""
IMPORTS = ["pipeline.cli", "pipeline.train", "pipeline.review", "pipeline.studio.dataset"]
IMPORTS += ["openvino", "torch._dynamo", "matplotlib.figure", "matplotlib.backends.backend_agg"]  # which are lazy
PAGE = 4096

#: What can be read in a folder: each file's or enrolled walk's digest.
State = dict[str, object]


class Broken(Exception):
    """A promise was not kept."""


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str
    seconds: float  # of CPU
    writes: int


def make_inputs(command: str, folder: Path) -> None:
    if command == "extract":
        actor = Actor(Walkers.sample(1, Dice(0)), Look.sample(np.random.default_rng(0)))
        for seed in range(3):
            write_video(folder / "videos" / f"{seed}.mp4", Shot([actor], 0.4, seed=seed, size=(320, 288)))
        return
    list(write_people(folder / "people", 3, 3, 0, video=False))
    if command == "train":
        (folder / "recipe.yaml").write_text(RECIPE)
    if command in ("reindex", "forget"):
        enroll(folder / "people", folder / "gallery.db")
    if command == "reindex":
        shipped = Bundle.load()
        other = Bundle.pack(shipped.module().with_features(0.5), shipped.calibration, "other")
        write(folder / "other.safetensors", other.data)


def state_of(folder: Path) -> State:
    """It raises where a file that bears its final name is not whole."""
    state: State = {}
    for file in folder.glob("skeletons/*/[!.]*"):
        state[file.name] = [fingerprint(track) for track in native.load(file).tracks]
    for run in map(Run, folder.glob("runs/*")):
        if run.pending:
            run.load(), run.record, run.recipe, run.exposure(own=True)
        if run.finished:
            state[f"{run.folder.name}/encoder"] = Bundle.load(run.folder).sha256
            state[f"{run.folder.name}/metrics"] = sha256(run.folder / "metrics.csv")
            state |= {} if run.pending else {run.folder.name: "ended"}
    if (gallery := Gallery(folder / "gallery.db")).exists():
        index, walks = gallery.since(0)
        if abs(index.matcher.summary.scatter - Summary.of(as_walks(walks)).scatter).max() > 1e-5:
            raise Broken("the gallery's summary is not that of its walks")
        state["gallery"], names = index.encoder.sha256, dict(zip(index.matcher.people, index.names, strict=True))
        for walk in walks:
            [source], [track] = gallery.sources([walk.id]), gallery.skeletons(walk).tracks
            digest = hashlib.sha256((walk.embedding or b"") + track.keypoints.tobytes()).hexdigest()
            state[f"people/{source.parent.name}/{source.name}"] = names[walk.person], digest
    return state


def _child(words: list[str], folder: Path, logs: Path, limit: int | None) -> None:
    os.setsid()
    os.chdir(folder)
    for stream, name in ((sys.stdout, "out"), (sys.stderr, "err")):
        os.dup2(os.open(logs / name, os.O_WRONLY), stream.fileno())
    if limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    loop.COPY_EVERY, loop.SAVE_EVERY = 0, 0.05  # so that a second of training has checkpoints
    tqdm.set_lock(threading.RLock())  # its own would be a semaphore, which outlives a kill
    cli.main(words, "gaitpipe")


def run(
    words: list[str], folder: Path, kill: Callable[[float, int], bool] | None = None, limit: int | None = None
) -> Outcome:
    """`kill` is asked again and again, with the CPU seconds and the number of writes so far."""
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    multiprocessing.set_forkserver_preload(IMPORTS)
    with tempfile.TemporaryDirectory() as name:
        logs, seconds, writes = Path(name), 0.0, 0
        for file in ("out", "err"):
            (logs / file).touch()
        child = multiprocessing.get_context("forkserver").Process(target=_child, args=(words, folder, logs, limit))
        child.start()
        try:
            with suppress(psutil.Error):  # it has ended
                process = psutil.Process(child.pid)
                while kill and not kill(seconds, writes):
                    time.sleep(0.001)
                    seconds, writes = sum(process.cpu_times()[:2]), process.io_counters().write_count
            child.join(0 if kill else 600)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid or 0, signal.SIGKILL)
            child.kill()
            child.join()
        return Outcome(child.exitcode or 0, (logs / "out").read_text(), (logs / "err").read_text(), seconds, writes)


class Trials:
    """One command, with what an undisturbed run of it does."""

    def __init__(self, command: str, scratch: Path, seed: int = 0) -> None:
        self.command, self.inputs, self.folder = command, scratch / "inputs", scratch / "work"
        self.words, self.random = COMMANDS[command].split(), random.Random(seed)
        self.folder.mkdir()
        make_inputs(command, self.inputs)
        self.before = state_of(self.inputs)
        for _ in range(2):
            self.whole = run(self.words, self.fresh(), lambda *_: False)
            if "Preparing" not in self.whole.err:  # a network is converted once, which takes longer than the rest
                break
        self.after = state_of(self.folder)
        if self.whole.status or self.after == self.before or not all(self.after.values()):
            raise Broken(f"it did nothing, though undisturbed: {self.whole.err}")
        written = (
            file for file in self.folder.rglob("*") if not (self.inputs / file.relative_to(self.folder)).exists()
        )
        self.sizes = [file.stat().st_size for file in written if file.is_file()] or [_used(self.inputs)]

    def kill(self, number: int) -> str:
        """Odd numbers are timed by writes. Half of `train`'s have --out."""
        words = self.words + ["--out", "runs/strider-1"] * (self.command == "train" and number % 4 > 1)
        while True:
            share, by_writes = self.random.random(), number % 2
            writes = self.random.choice([share * self.whole.writes, self.whole.writes**share])  # most are SQLite's
            moment = writes if by_writes else share * self.whole.seconds
            outcome = run(words, self.fresh(), lambda *done, at=moment, kind=by_writes: done[kind] > at)
            if outcome.status == -signal.SIGKILL:
                return self.recover(words, outcome)

    def fill(self, disk: str) -> str:
        """With a random amount of room, which is halved until it is too little."""
        room = self.random.random() * (sum(self.sizes) if disk == "tmpfs" else max(self.sizes))
        room *= self.random.choice([1, 0.1])  # the small files come first
        while True:
            room = max(int(room), PAGE)
            with _tmpfs(self.folder) if disk == "tmpfs" else nullcontext():
                self.fresh()
                with _only(room, self.folder) if disk == "tmpfs" else nullcontext():
                    outcome = run(self.words, self.folder, limit=room if disk == "limit" else None)
                if outcome.status or room == PAGE:
                    told = [line for line in outcome.err.splitlines() if line.startswith("Error: ")]
                    places = ("gallery.db", "skeletons/", "runs/", tempfile.gettempdir())
                    if outcome.status != 1 or "Traceback" in outcome.err or not told:
                        raise Broken(f"with {room} bytes of room it ended with {outcome.status}: {outcome.err}")
                    if not all(line[7:].startswith(places) and "room" in line for line in told):
                        raise Broken(f"the message lacks the file or the way out: {told}")
                    self.recover(self.words, outcome)
                    return "named the file"
            room /= 2

    def recover(self, words: list[str], outcome: Outcome) -> str:
        """Check what a fault has left, and run the command again. Returns how far it had come."""
        midway = bool(self._leftovers())
        with tempfile.TemporaryDirectory() as copy:  # since reading a gallery would tidy up for the next command
            state = state_of(Path(shutil.copytree(self.folder, copy, dirs_exist_ok=True)))
        if self.command in ("reindex", "forget"):
            sound = state == self.after or (
                state == self.before and not outcome.err.startswith(("gallery.db", "Forgot"))
            )
        else:
            sound = all(self.after.get(key) == value for key, value in state.items())
        if self.command == "train" and "gallery" in state:  # which it makes all at once
            sound &= self.after.keys() - state.keys() <= {"strider-1"}
        if not sound or not state.keys() >= set(self._reported(outcome)):
            raise Broken(f"it left {state}, having said: {outcome.out}{outcome.err}")
        done = state == self.after
        # Once all is done, these two rightly refuse, and train a second run.
        if not (done and (self.command == "forget" or words == COMMANDS["train"].split())):
            again = run(words, self.folder)
            if again.status or state_of(self.folder) != self.after:
                raise Broken(f"running it again ended with {again.status}, and {state_of(self.folder)}: {again.err}")
        if leftovers := self._leftovers() + sorted(self.folder.glob("runs/*"))[1:]:
            raise Broken(f"these were left: {leftovers}")
        if self.command == "forget" and b"person-1" in (self.folder / "gallery.db").read_bytes():
            raise Broken("the name is still in the file")
        return "inside a write" if midway else "after the last write" if done else "outside a write"

    def _reported(self, outcome: Outcome) -> Iterator[str]:
        for line in outcome.out.split("\n")[:-1]:
            if line.startswith("Wrote "):
                yield "strider-1"
            elif line.startswith("{") and (row := json.loads(line))["status"] == "ok":
                yield row.get("clip") or Path(row["skeletons"]).name

    def _leftovers(self) -> list[Path]:
        return [*self.folder.rglob(".writing-*"), *self.folder.glob("*-journal")]

    def fresh(self) -> Path:
        for entry in self.folder.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        return Path(shutil.copytree(self.inputs, self.folder, dirs_exist_ok=True))


def _used(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*"))


@contextmanager
def _tmpfs(folder: Path) -> Iterator[None]:
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", folder], check=True)


@contextmanager
def _only(room: int, disk: Path) -> Iterator[None]:
    """Another file takes the rest."""
    (filler := disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - room))
    yield
    filler.unlink()


@click.command(help=__doc__)
@click.argument("commands", nargs=-1, type=click.Choice(list(COMMANDS)))
@click.option("--kills", default=50, show_default=True)
@click.option("--fills", default=10, show_default=True)
@click.option("--disk", type=click.Choice(["tmpfs", "limit"]), default="tmpfs", show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(commands: tuple[str, ...], kills: int, fills: int, disk: str, seed: int) -> None:
    models.prepare()
    broken = False
    for command in commands or COMMANDS:
        with tempfile.TemporaryDirectory() as scratch:
            trials = Trials(command, Path(scratch), seed)
            for fault, number in (("kills", kills), ("full disks", fills)):
                tally = Counter[str]()
                for turn in range(number):
                    try:
                        tally[trials.kill(turn) if fault == "kills" else trials.fill(disk)] += 1
                    except (Broken, GaitpipeError) as error:
                        click.echo(f"{command}, trial {turn}: {error}", err=True)
                        tally["BROKEN"], broken = tally["BROKEN"] + 1, True
                click.echo(f"{command}, {number} {fault}: {', '.join(f'{n} {how}' for how, n in tally.most_common())}")
            click.echo(f"{command} takes {trials.whole.seconds:.1f} s of CPU, and {trials.whole.writes} writes.")
    sys.exit(broken)


if __name__ == "__main__":
    main()
