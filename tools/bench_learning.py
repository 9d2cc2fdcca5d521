"""Each model's rank-1 on unseen simulated people, at random weights and after a short run on other simulated people.

    python -m tools.bench_learning [MODEL...]

docs/models.md describes the measure.
"""

import time
from dataclasses import replace
from pathlib import Path

import click
import torch
from torch.nn import functional as F

from gaitmodels.encoders.networks import MODELS
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.walkers import Walkers
from gaitmodels.training.cookbook import load_recipe
from gaitmodels.training.run import Data, make_trainer
from gaitmodels.training.trainer import Trainer
from pipeline.device import training_device
from pipeline.packing import packed, skeleton_files

GROUPS, PEOPLE = 10, 20


@torch.no_grad()
def rank_1(trainer: Trainer) -> float:
    """Of the network alone. Each walk has a camera of its own, and is matched against everybody's other walks."""
    dice, network, hits = Dice(2**40, trainer.device), trainer.encoder.network.eval(), []
    for _ in range(GROUPS):
        clips = trainer.batches.simulated(Walkers.sample(PEOPLE, dice), dice)
        embeddings = torch.cat([network(*some) for some in zip(*(part.split(16) for part in clips), strict=True)])
        walks = F.normalize(embeddings).unflatten(0, (PEOPLE, -1)).transpose(0, 1)
        scores = walks @ F.normalize(walks.sum(0) - walks, dim=-1).mT
        hits.append(scores.argmax(-1).cpu() == torch.arange(PEOPLE))
    return torch.cat(hits).float().mean().item()


@click.command(help=__doc__)
@click.argument("models", nargs=-1, type=click.Choice(MODELS))
@click.option("--steps", default=300, show_default=True)
@click.option("--recipe", default="simulated", show_default=True)
@click.option("--data", type=click.Path(path_type=Path), help="From `gaitpipe simulate`, for a recipe that needs data.")
def main(models: tuple[str, ...], steps: int, recipe: str, data: Path | None) -> None:
    device = training_device(None)
    click.echo("| Model | Parameters | Random weights | Trained | Clips | Seconds |")
    for model in models or MODELS:
        settings = load_recipe(recipe, model, device.type)
        settings = replace(settings, init="", schedule=replace(settings.schedule, steps=steps))
        store = data and packed(data, skeleton_files(data), settings.encoder.cleaning, settings.labelled)
        trainer = make_trainer(settings, data and Data(data, store, settings), device)
        trainer.measure()
        before, start = rank_1(trainer), time.perf_counter()
        for step in range(steps):
            trainer.step(step)
        seconds, size = time.perf_counter() - start, sum(map(torch.numel, trainer.encoder.parameters()))
        figures = (
            f"{size:,} | {100 * before:.1f} | {100 * rank_1(trainer):.1f} | {steps * len(trainer.batches(0).poses):,}"
        )
        click.echo(f"| `{model}` | {figures} | {seconds:.0f} |")


if __name__ == "__main__":
    main()
