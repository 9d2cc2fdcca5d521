"""The training loop, with its checkpoints."""

import math
import sys
import time
from collections.abc import Callable

import torch
from tqdm import tqdm

from gaitmodels import ranks
from gaitmodels.errors import GaitpipeError
from gaitmodels.training.folder import Checkpoint, Run
from gaitmodels.training.optimise import rate_share
from gaitmodels.training.trainer import Trainer

COPY_EVERY, SAVE_EVERY = 2.0, 20.0  # seconds


def fit(trainer: Trainer, run: Run, check: Callable[[], float] | None = None) -> None:
    """Train from the run's checkpoint to its last step. `check` scores the encoder, for the metrics alone.

    A state is good once it has given a finite loss and gradient. Only good states are saved.
    """
    recipe, first = trainer.recipe, ranks.rank() == 0
    steps, checks = recipe.schedule.steps, recipe.validation.checks if check else 0
    check_after = {steps * number // checks for number in range(1, checks + 1)}
    peak = recipe.optimiser.learning_rate * (recipe.tuning.rate if recipe.init else 1)
    good, rows = run.load()
    trainer.load(good.state)
    copied = saved = time.monotonic()
    pause = 0.2 if sys.stderr.isatty() else 10  # a log file gets the time left too, but seldom
    with (
        tqdm(
            desc="Training", total=steps, initial=good.step, unit="step", disable=not first, mininterval=pause
        ) as progress,
        torch.random.fork_rng([]),
    ):
        try:
            # The step after the last one only proves that the final state is good.
            for step in range(good.step, steps + 1):
                candidate = None
                if step == steps or time.monotonic() - copied > COPY_EVERY:
                    candidate, copied = Checkpoint(step, trainer.state()), time.monotonic()
                loss, norm = trainer.step(step).tolist()
                if not math.isfinite(loss + norm):
                    raise GaitpipeError(
                        f"The loss stopped being a number at step {step + 1}. {run.checkpoint_file} keeps the last "
                        f"good weights, from step {good.step}, and --init {run.folder} starts from them. "
                        "Lower optimiser.learning_rate."
                    )
                good = candidate or good
                if step == steps:
                    break
                score = check() if check and first and step + 1 in check_after else math.nan
                rows.append([loss, norm, peak * rate_share(recipe.schedule, step), score])
                progress.set_postfix(loss=f"{loss:.3f}", refresh=False)
                progress.update()
                if first and candidate and time.monotonic() - saved > SAVE_EVERY:
                    run.save(good, rows)
                    saved = time.monotonic()
        finally:
            if first:
                run.save(good, rows)
                if good.step:
                    run.plot(rows[: good.step])
    trainer.load(good.state)
