"""Augmentations of whole batches. N clips, T frames."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gaitmodels.data.normalise import masked_mean, mirrored
from gaitmodels.simulate.dice import Dice, constant
from gaitmodels.skeleton import JOINTS, MIRROR


@dataclass(frozen=True)
class Augmentation:
    """Of real walks, which are always cropped at random. Distances are in the units of normalised joints."""

    paces: tuple[float, ...] = (0.94, 0.97, 1.0, 1.03, 1.06)  # each clip plays at one of these speeds
    shortest: float = 0.6  # clips keep between this share of their frames and all
    reverse: float = 0.0  # the chance of playing backwards
    mirror: float = 0.0  # the chance
    noise: float = 0.003  # the deviation, for each joint in each frame
    shift: float = 0.005  # the deviation, for each joint throughout a clip
    drop_joints: float = 0.0  # the share of joints that are set to 0 ...
    drop_chance: float = 0.0  # ... in this share of clips

    def __post_init__(self) -> None:
        if not self.paces or min(self.paces) < 0.1 or not self.shortest:
            raise ValueError("it needs paces of 0.1 or more, and shortest above 0")
        if max(self.shortest, self.reverse, self.mirror, self.drop_joints, self.drop_chance) > 1:
            raise ValueError("shares and chances must be between 0 and 1")


def crop(lengths: Tensor, frames: int, settings: Augmentation, dice: Dice) -> tuple[Tensor, Tensor]:
    """(N,) stretches' lengths -> (N, T) where in its stretch each frame of a clip lies, and whether it is used."""
    count, index, last = len(lengths), torch.arange(frames), lengths[:, None] - 1
    pace = torch.tensor(settings.paces)[dice.uniform(0, len(settings.paces), count, 1).long() % len(settings.paces)]
    steps = (last / pace).floor().clamp(max=frames - 1)
    steps = (steps * dice.uniform(settings.shortest, 2 - settings.shortest, count, 1).clamp(max=1)).round()
    start = (dice.uniform(0, 1, count, 1) * (last - steps * pace + 1).floor()).floor()
    order = torch.where(dice.chance(settings.reverse, count, 1), steps - index, index)
    return (start + order * pace).clamp(torch.zeros_like(pace), last.float()), index <= steps


def between(before: Tensor, after: Tensor, share: Tensor, used: Tensor) -> Tensor:
    """(N, T, 17, 3) frames that lie `share` of the way between two. Beside a missing frame they are missing too."""
    present = used & (before[..., 2].amax(-1) > 0) & (after[..., 2].amax(-1) > 0)
    return torch.lerp(before, after, share[..., None, None]) * present[..., None, None]


def mirror(clips: Tensor, chance: float, dice: Dice) -> Tensor:
    """Some clips reflected where they are in the picture, with left and right exchanged."""
    if not chance:
        return clips
    present = clips[..., 2].amax(-1) > 0
    other = mirrored(clips, constant(tuple(MIRROR), clips.device))
    other[..., 0] += 2 * masked_mean(clips[..., 0].mean(2, keepdim=True), present) * present[..., None]
    return torch.where(dice.chance(chance, len(clips), 1, 1, 1), other, clips)


def disturb(poses: Tensor, present: Tensor, settings: Augmentation, dice: Dice) -> Tensor:
    """Noise and lost joints, on (N, T, 17, 3) normalised poses."""
    count, frames = present.shape
    error = settings.noise * dice.normal(count, frames, len(JOINTS), 2)
    error = error + settings.shift * dice.normal(count, 1, len(JOINTS), 2)
    lost = dice.chance(settings.drop_chance, count, 1, 1) & dice.chance(
        settings.drop_joints, count, frames, len(JOINTS)
    )
    return torch.cat([poses[..., :2] + error, poses[..., 2:]], -1) * (present[..., None] & ~lost)[..., None]
