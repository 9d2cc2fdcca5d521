"""Learn how BlazePose and YOLO misplace joints, from drawn walkers whose true joints are known.

    python -m tools.fit_habits

The simulator's network is the decoder of a variational autoencoder over those errors. It takes about 15 minutes.
"""

import math
from pathlib import Path

import click
import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from tqdm import trange

from gaitmodels.data.swaps import GROUPS
from gaitmodels.encoders.blocks import mlp
from gaitmodels.simulate import habits
from gaitmodels.simulate.camera import Views
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.habits import ESTIMATORS, LASTING, PASSING, POSE, Habits
from gaitmodels.simulate.walkers import Walkers
from gaitmodels.skeleton import JOINTS, MIRROR
from pipeline.pose import load_estimator
from pipeline.studio.figure import Look
from tools import models
from tools.portraits import any_camera, estimate, portrait

OUT = Path(habits.__file__).with_suffix(".safetensors")
FRAMES, FPS = 16, 12.5
STEPS, BATCH, HELD_OUT = 5000, 48, 100
LOST = 5  # units of median error, past which the estimator has lost the person


def draw(clips: int) -> tuple[np.ndarray, np.ndarray]:
    """(clips, T, 17, 3) true joints with their depths, and (clips, estimators, T, 17, 3) estimates."""
    estimators, truths, estimates = list(map(load_estimator, ESTIMATORS)), [], []
    for seed in trange(clips, desc="Drawing"):
        dice, rng = Dice(seed), np.random.default_rng(seed)
        walker, view = Walkers.sample(1, dice).varied(1, dice).laden(0.12, dice), Views.sample(1, dice)
        distance, pixels = max(float(view.distance), 4.5), math.exp(rng.uniform(math.log(55), math.log(240)))
        look, camera = Look.sample(rng).for_any_weather(rng), any_camera(distance, float(view.elevation), rng)
        shot = portrait(walker, look, float(view.heading), distance, camera, pixels, FRAMES, FPS, seed)
        truths.append(np.concatenate([shot.joints[0], shot.depths[0, ..., None]], -1))
        estimates.append(estimate(shot, estimators, rng))
    return np.array(truths, np.float32), np.array(estimates)


def errors(truth: np.ndarray, estimates: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
    """The poses, the errors, and which frames count. Left and right are put right, as exchanges are simulated apart."""
    estimates = estimates.copy()
    for own in GROUPS:
        other = [MIRROR[joint] for joint in own]
        kept, exchanged = (
            np.linalg.norm((estimates[:, :, j] - truth[:, :, own])[..., :2], axis=-1) for j in (own, other)
        )
        better = (exchanged.sum(-1) < kept.sum(-1))[..., None, None]
        estimates[:, :, own] = np.where(better, estimates[:, :, other], estimates[:, :, own])
    pose, unit = habits.describe(torch.tensor(truth))
    error = torch.tensor(estimates - truth)[..., :2] / unit
    found = torch.tensor(estimates[..., 2].max(-1) > 0) & (error.norm(dim=-1).median(-1).values < LOST)
    return pose, error * found[..., None, None], found


class Autoencoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        seen = POSE + 2 * len(JOINTS)
        self.habits, self.frame, self.lasting = Habits(), mlp(seen, 128, 64), mlp(64, 64, 2 * LASTING)
        self.passing = mlp(seen + LASTING, 128, 2 * PASSING)
        self.log_scale = nn.Parameter(torch.zeros(len(ESTIMATORS), len(JOINTS), 2))

    def forward(self, pose: Tensor, error: Tensor, found: Tensor, estimator: Tensor) -> Tensor:
        """The loss for a frame. What the causes leave unexplained has a Laplace distribution."""
        seen, weight = torch.cat([pose, error.flatten(2).asinh()], -1), found[..., None].float()
        lasting, once = _cause(self.lasting((self.frame(seen) * weight).sum(1) / weight.sum(1).clamp(min=1)))
        passing, each = _cause(self.passing(torch.cat([seen, lasting[:, None].expand(-1, FRAMES, -1)], -1)))
        log_scale = self.log_scale[estimator][:, None]
        misfit = (self.habits(pose, estimator, lasting, passing) - error).abs() / log_scale.exp() + log_scale
        return ((misfit.sum((2, 3)) + each) * found).mean() + 2 * once.mean() / FRAMES


def _cause(guess: Tensor) -> tuple[Tensor, Tensor]:
    """A draw from the guessed mean and log deviation, and its divergence from the unit normal."""
    mean, log_spread = guess.chunk(2, -1)
    divergence = (mean.square() + (2 * log_spread).exp() - 1) / 2 - log_spread
    return mean + log_spread.exp() * torch.randn_like(mean), divergence.sum(-1)


def fit(truth: np.ndarray, estimates: np.ndarray) -> Habits:
    torch.manual_seed(0)
    flip = np.array([-1, 1, 1], np.float32)
    parts = [
        (*errors(*pair), torch.full((len(truth),), number))
        for number, own in enumerate(estimates.swapaxes(0, 1))
        for pair in ((truth, own), (truth[:, :, MIRROR] * flip, own[:, :, MIRROR] * flip))
    ]
    data = list(map(torch.cat, zip(*parts, strict=True)))
    held_out = torch.arange(len(data[0])) % len(truth) < min(HELD_OUT, len(truth) // 4)
    rows = (~held_out & (data[2].float().mean(1) > 0.7)).nonzero()[:, 0]
    model = Autoencoder()
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, STEPS, pct_start=0.1)
    for _ in trange(STEPS, desc="Fitting"):
        batch = rows[torch.randint(len(rows), (BATCH,))]
        optimiser.zero_grad()
        model(*(own[batch] for own in data)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        fitted, unseen = (model(*(own[some] for own in data)) for some in (rows, held_out))
    click.echo(f"The loss is {fitted:.1f}, and {unseen:.1f} on clips that were held out.")
    return model.habits


@click.command(help=__doc__)
@click.option("--clips", type=click.IntRange(8), default=2400, show_default=True)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=OUT)
def main(clips: int, out: Path) -> None:
    models.prepare()
    save_file({name: value.half() for name, value in fit(*draw(clips)).state_dict().items()}, out)


if __name__ == "__main__":
    main()
