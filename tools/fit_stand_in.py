"""Trains the tests' stand-in for ViTPose: the same network and layout, tiny, and good for drawn walkers alone.

    python -m tools.fit_stand_in

It takes a few minutes, and writes tests/stand_in/.
"""

from pathlib import Path

import click
import numpy as np
import torch
from tqdm import trange

from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.walkers import Walkers
from gaitmodels.skeleton import ARMS, JOINTS, LEGS, MIRROR, bounding_boxes
from pipeline.pose.windows import View, Windows
from pipeline.studio.figure import Look
from pipeline.studio.stage import Actor, Shot, there_or_back

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "stand_in"
SIZE = (48, 64)
SIGMA = 1.3  # cells


def examples(people: int) -> tuple[torch.Tensor, torch.Tensor]:
    """(N, height, width, 3) crops of side views, and (N, 17, 2) joints as shares of each crop."""
    rng, walkers = np.random.default_rng(11), Walkers.sample(people, Dice(11))
    crops, joints = [], []
    for i in trange(people, leave=False):
        actor = Actor(walkers[[i]], Look.sample(rng), heading=there_or_back(i) + rng.normal(0, 0.1))
        shot = Shot([actor], 1.2, seed=i, size=(400, 288), fps=10)
        for frame, truth in zip(shot, shot.joints[0], strict=True):
            # So small a network cannot tell left from right, and would put both ankles on one foot. It learns to
            # call the limb further right in the picture the left one, and cleaning then repairs the swaps.
            for limbs in (ARMS, LEGS):
                if truth[limbs[-2], 0] < truth[limbs[-1], 0]:
                    truth[limbs] = truth[MIRROR][limbs]
            box = bounding_boxes(truth)
            windows = Windows.around(box + rng.normal(0, 0.025 * (box[3] - box[1]), (4, 4)), SIZE, udp=True)
            crops += [View(frame.image, windows, row).cut()[0] for row in range(4)]
            joints.append((truth - windows.corners[:, None]) / windows.spans[:, None])
    return torch.tensor(np.array(crops)), torch.tensor(np.concatenate(joints), dtype=torch.float32)


@click.command(help=__doc__)
@click.option("--steps", default=7000, show_default=True)
def main(steps: int) -> None:
    from transformers import VitPoseBackboneConfig, VitPoseConfig, VitPoseForPoseEstimation, VitPoseImageProcessor
    from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

    torch.manual_seed(0)
    backbone = VitPoseBackboneConfig(
        image_size=SIZE[::-1], patch_size=(8, 8), hidden_size=48, num_hidden_layers=3, num_attention_heads=3,
        mlp_ratio=2, out_indices=[3], initializer_range=0.05,
    )  # fmt: skip
    model = VitPoseForPoseEstimation(VitPoseConfig(backbone_config=backbone, num_labels=len(JOINTS)))
    crops, joints = examples(250)
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps, pct_start=0.1)
    mean, spread = torch.tensor(IMAGENET_DEFAULT_MEAN), torch.tensor(IMAGENET_DEFAULT_STD)
    for _ in (bar := trange(steps, mininterval=10)):
        rows = torch.randint(len(crops), (16,))
        maps = model(((crops[rows] / 255 - mean) / spread).permute(0, 3, 1, 2)).heatmaps
        x, y = (
            torch.exp(-((torch.arange(cells) - joints[rows, :, axis, None] * (cells - 1)) ** 2) / (2 * SIGMA**2))
            for axis, cells in enumerate(maps.shape[:1:-1])
        )
        wanted = y[..., None] * x[..., None, :]
        loss = 100 * ((maps - wanted) ** 2 * (1 + 5 * wanted)).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        bar.set_postfix(loss=loss.item(), refresh=False)
    model.half().save_pretrained(FOLDER)
    VitPoseImageProcessor(size={"width": SIZE[0], "height": SIZE[1]}).save_pretrained(FOLDER)


if __name__ == "__main__":
    main()
