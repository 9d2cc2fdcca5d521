"""Turns a number of minutes into a number of steps, and a trial that fits beside them."""

import hashlib
import json
import math
import platform
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from gaitmodels import ranks
from gaitmodels.files import write
from gaitmodels.simulate.dice import Dice
from gaitmodels.training.calibrate import trial
from gaitmodels.training.recipe import Recipe, TrialSize
from gaitmodels.training.trainer import Trainer

TRIAL, CHECKS = 0.15, 0.05  # the most that each takes of the time
SMALLEST = TrialSize(cameras=5, people=10)
#: A speed within this factor of the one that was remembered counts as the same, so that runs repeat exactly.
SAME_SPEED = 1.4
TIMING = 1.5  # seconds


def fitted(trainer: Trainer, validation_clips: int, memory: Path | None = None) -> Recipe:
    """The trainer's recipe, cut to its minutes. `memory` is a folder that remembers this machine's speeds."""
    recipe = trainer.recipe
    step, walk = _remembered(_measure(trainer), trainer, memory)
    seconds, size = 60 * recipe.schedule.minutes, recipe.trial
    person = walk * recipe.simulation.days * recipe.simulation.passes * (1 + size.whiten)
    shrink = math.sqrt(min(TRIAL * seconds / (size.cameras * size.people * person), 1))
    cameras, people = (
        max(int(shrink * own), min(own, least))
        for own, least in ((size.cameras, SMALLEST.cameras), (size.people, SMALLEST.people))
    )
    check = walk * validation_clips
    checks = min(recipe.validation.checks, int(CHECKS * seconds / check)) if check else 0
    left = max(seconds - cameras * people * person - (checks + 2) * check, seconds / 2)
    return replace(
        recipe,
        schedule=replace(recipe.schedule, steps=max(int(left / step) - 1, 1)),
        validation=replace(recipe.validation, checks=checks),
        trial=replace(size, cameras=cameras, people=people),
    )


def _measure(trainer: Trainer) -> list[float]:
    """The seconds that a step takes, and that judging one walk does. The trainer is left as it was."""
    state, recipe = trainer.state(), trainer.recipe
    times: list[float] = []
    with torch.random.fork_rng([]):
        while len(times) < 2 or sum(times[1:]) < TIMING:  # the first one warms up, or compiles
            start = time.perf_counter()
            result = trainer.backward(trainer.batches(0), 0)
            trainer.update(0)
            result.tolist()
            times.append(time.perf_counter() - start)
    trainer.load(state)
    start, size = time.perf_counter(), replace(SMALLEST, cameras=1)
    trial(trainer.encoder.eval(), replace(recipe, trial=size), Dice(0))
    walks = size.people * recipe.simulation.days * recipe.simulation.passes
    return [sum(times[1:]) / len(times[1:]), (time.perf_counter() - start) / walks]


def _remembered(speeds: list[float], trainer: Trainer, memory: Path | None) -> list[float]:
    if memory is None:
        return speeds
    recipe, sampler = trainer.recipe, trainer.batches.sampler
    work = (recipe.encoder, recipe.batch, sampler and sampler.size, recipe.optimiser.kind, trainer.bf16)
    machine = (platform.node(), trainer.device.type, torch.get_num_threads(), ranks.count())
    file = memory / f"{hashlib.sha256(repr((work, machine)).encode()).hexdigest()[:16]}.json"
    with suppress(OSError, ValueError):
        step, walk = json.loads(file.read_bytes())
        if 1 / SAME_SPEED < speeds[0] / step < SAME_SPEED:
            return [step, walk]
    with suppress(OSError):
        write(file, json.dumps(speeds).encode())
    return speeds
