"""Batches of simulated clips, as cleaning would hand them to an encoder."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gaitmodels.data.clean import Cleaning
from gaitmodels.simulate import faults
from gaitmodels.simulate.camera import Views, project
from gaitmodels.simulate.dice import Dice, constant
from gaitmodels.simulate.motion import walk
from gaitmodels.simulate.walkers import NEXT_PASS, Walkers

FOCAL_LENGTH = 1500  # pixels


@dataclass(frozen=True)
class Simulation:
    """How much of each nuisance there is. 1 is the usual amount."""

    days: int = 2  # per person, each with its own outfit
    passes: int = 2  # per day
    variation: float = 1.0  # of the gait from day to day
    clothes: float = 1.0
    averaging: float = 0.5  # the share of each body's own proportions that the estimator misses
    habits: float = 1.0  # of real estimators, as learned on drawn walkers
    convention: float = 1.0  # how far from the usual places one estimator puts all its joints
    noise: float = 1.0
    swaps: float = 1.0  # the share of clips that may have left and right exchanged

    def __post_init__(self) -> None:
        if min(self.days, self.passes) < 1 or self.days * self.passes < 2:
            raise ValueError("each person needs at least two walks")


def film(
    people: Walkers, frames: int, fps: float, settings: Simulation, dice: Dice, views: Views | None = None
) -> Tensor:
    """People as one estimator sees them -> (people * days * passes, frames, 17, 2) pixels about the centre.

    Rows go by person, then day, then pass. Each row has a camera of its own unless `views` gives them.
    """
    everyone = people.averaged(settings.averaging * dice.uniform(0.3, 1.7, 1))
    days = everyone.repeat(settings.days).varied(settings.variation, dice).laden(0.12, dice)
    shifts = faults.convention(settings.convention, dice) + faults.outfits(len(days), settings.clothes, dice)
    walkers = days.repeat(settings.passes).varied(NEXT_PASS, dice)
    motion = walk(walkers, frames, fps, dice)
    joints = motion.joints + shifts.repeat_interleave(settings.passes, 0)
    seen = project(joints, motion.speed, views or Views.sample(len(walkers), dice), fps)
    if settings.habits:
        seen = faults.habitual(seen, settings.passes, fps, settings.habits, dice)
    return FOCAL_LENGTH * faults.estimate(seen, fps, settings.noise, settings.swaps, dice)


def training_clips(people: Walkers, frames: int, cleaning: Cleaning, settings: Simulation, dice: Dice) -> Tensor:
    """(people * days * passes, frames, 17, 3). Some were filmed at a low rate, end early or have a gap."""
    joints = film(people, frames, cleaning.fps, settings, dice)
    count, index = len(joints), torch.arange(frames, device=dice.device)

    # Resampling blends neighbouring frames, more so the slower the camera was.
    spacing = torch.where(dice.chance(0.15, count, 1), dice.uniform(1.5, 3.6, count, 1), 1).round()
    before = (index // spacing * spacing).long()
    after = (before + spacing.long()).clamp(max=frames - 1)
    share = (index - before) / spacing + (spacing == 1) * dice.chance(0.4, count, 1) * (index * 0.2 % 1)
    rows = torch.arange(count, device=dice.device)[:, None]
    joints = torch.lerp(joints[rows, before], joints[rows, after], share[..., None, None])

    shortest = min(cleaning.min_seconds * cleaning.fps, frames)
    length = dice.uniform(shortest, 1.25 * frames, count, 1).clamp(max=frames)
    gap = dice.chance(0.15, count, 1) * dice.uniform(0, 1, count, 1) * (length - shortest).clamp(max=cleaning.fps)
    gap_start = 1 + dice.uniform(0, 1, count, 1) * (length - gap)
    present = (index < length) & ~((index >= gap_start) & (index < gap_start + gap))
    clips = torch.cat([joints, torch.ones_like(joints[..., :1])], -1) * present[..., None, None]
    return clips / constant(cleaning.units(None), dice.device)
