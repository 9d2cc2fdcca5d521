"""Whole training steps, data included, beside a plain baseline in the same run.

    python -m tools.bench_train [MODEL...]

Both sides draw, augment and learn from the same packed walks, by the paper's recipe. GaitPT's baseline is the same
network built from nn.TransformerEncoder. Each other model's is itself. Baselines run eagerly in f32.
"""

import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click
import torch
from torch import nn

from gaitmodels.encoders.gaitpt import Stage
from gaitmodels.encoders.networks import MODELS
from gaitmodels.training.cookbook import load_recipe
from gaitmodels.training.optimise import make_optimisers
from gaitmodels.training.recipe import Recipe
from gaitmodels.training.run import Data, make_trainer
from gaitmodels.training.trainer import Trainer
from pipeline.device import training_device
from pipeline.packing import packed, skeleton_files
from pipeline.studio.dataset import write_people

PEOPLE, WALKS = 74, 6


def sized(model: str, clips: int | None, device: torch.device) -> Recipe:
    name = {"gaitpt": "gaitpt-casia-b", "strider": "default"}.get(model, "gait-vit-code-casia-b")
    recipe = load_recipe(name, model, device.type)
    people = max(clips // (recipe.batch.walks * recipe.batch.views), 2) if clips else recipe.batch.people
    batch = replace(recipe.batch, people=people, simulated=0 if clips else recipe.batch.simulated)
    return replace(recipe, init="", batch=batch, schedule=replace(recipe.schedule, steps=10_000))


def in_f32(recipe: Recipe) -> Recipe:
    return replace(recipe, optimiser=replace(recipe.optimiser, mixed_precision=False))


def baseline(recipe: Recipe, data: Data, device: torch.device) -> Trainer:
    trainer = make_trainer(in_f32(recipe), data, device)
    trainer.network = network = trainer.encoder.network
    for stage in [module for module in network.modules() if isinstance(module, Stage)]:
        width = len(stage.token)
        layer = nn.TransformerEncoderLayer(width, 8, 4 * width, 0.05, "gelu", batch_first=True, norm_first=True)
        for name in ("spatial", "temporal") if stage.spatial else ("temporal",):
            setattr(stage, name, nn.TransformerEncoder(layer, 3, nn.LayerNorm(width), False).to(device))
    trainer.parameters = list(trainer.model.parameters())
    trainer.optimisers = make_optimisers(network, trainer.objective, recipe, False)
    return trainer


def speed(trainer: Trainer, steps: range) -> float:
    """Clips a second."""
    clips = len(trainer.batches(0).poses)
    trainer.step(steps.start - 1).tolist()
    start = time.perf_counter()
    for step in steps:
        trainer.step(step).tolist()
    return clips * len(steps) / (time.perf_counter() - start)


@click.command(help=__doc__)
@click.argument("models", nargs=-1, type=click.Choice(MODELS))
@click.option("--clips", type=int, help="Per step.  [default: the recipe's on a GPU, and 48 on a CPU]")
@click.option("--rounds", default=3, show_default=True)
def main(models: tuple[str, ...], clips: int | None, rounds: int) -> None:
    device = training_device(None)
    steps, clips = (20, clips) if device.type == "cuda" else (2, clips or 48)
    click.echo(f"{device}, {torch.get_num_threads()} threads. Clips a second, as medians of {rounds} rounds in turn.")
    click.echo("| Model | Clips a step | Baseline | Ours | Ratio | Ours in f32 | Ratio |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        list(write_people(folder, PEOPLE, WALKS, 0, video=False))
        for model in models or MODELS:
            recipe = sized(model, clips, device)
            data = Data(folder, packed(folder, skeleton_files(folder), recipe.encoder.cleaning, True), recipe)
            torch.compiler.reset()
            sides = [baseline(recipe, data, device), *(make_trainer(r, data, device) for r in (recipe, in_f32(recipe)))]
            times = [[speed(side, range(1 + n * 99, 1 + n * 99 + steps)) for side in sides] for n in range(rounds)]
            plain, *ours = map(statistics.median, zip(*times, strict=True))
            figures = " | ".join(f"{own:.1f} | {own / plain:.2f}" for own in ours)
            click.echo(f"| `{model}` | {len(sides[0].batches(0).poses)} | {plain:.1f} | {figures} |")


if __name__ == "__main__":
    main()
