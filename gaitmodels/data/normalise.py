"""Removes the walker's place, size and direction in the picture. It is every encoder's first layer."""

import torch
from torch import Tensor, nn

from gaitmodels.encoders.spec import Normalising
from gaitmodels.skeleton import ANKLES, EARS, HIPS, KNEES, MIRROR, NOSE, SHOULDER_TO_ANKLE, SHOULDERS

FLOOR = 0.1  # of the body's height: the least to divide by, as shoulders have no width from the side
STEADY = 7  # frames: the deviation of the window that finds the steady path, about half a step


def pair(joints: Tensor, kind: list[int]) -> Tensor:
    """(..., 17, C) -> (..., 2, C), the left and right joint of one kind. A slice, as a list would stall a GPU."""
    return joints[..., kind[0] : kind[1] + 1, :]


def masked_mean(values: Tensor, present: Tensor) -> Tensor:
    """(B, T, ...) and (B, T) -> (B, 1, ...), the mean over the frames that are present."""
    weights = present.reshape(*present.shape, *[1] * (values.dim() - 2)).to(values.dtype)
    return (values * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp(min=1)


def lengths(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-12).sqrt()


def links(joints: Tensor) -> Tensor:
    """(B, T, 17, 2) -> (B, T, 4, side, 2): shoulders, hips, knees and ankles."""
    return torch.stack([pair(joints, kind) for kind in (SHOULDERS, HIPS, KNEES, ANKLES)], 2)


def stature(chain: Tensor) -> Tensor:
    """`links` -> (B, T), as `skeleton.body_height` gives in NumPy."""
    return lengths(chain[:, :, 1:] - chain[:, :, :-1]).sum(2).mean(2) / SHOULDER_TO_ANKLE


def mirrored(poses: Tensor, mirror: Tensor) -> Tensor:
    """(B, T, 17, 3) reflected about x = 0, with left and right exchanged. `mirror` holds `MIRROR`."""
    swapped = poses.index_select(2, mirror)
    return torch.cat([-swapped[..., :1], swapped[..., 1:]], -1)


def trunk_middle(joints: Tensor) -> Tensor:
    """(..., 17, C) -> (..., C)"""
    return (pair(joints, SHOULDERS) + pair(joints, HIPS)).mean(-2) / 2


def with_neck(poses: Tensor) -> Tensor:
    """(..., 17, C) -> (..., 18, C)"""
    return torch.cat([poses, pair(poses, SHOULDERS).mean(-2, keepdim=True)], -2)


class Normalise(nn.Module):
    mirror: Tensor

    def __init__(self, steps: Normalising) -> None:
        super().__init__()
        self.steps = steps
        self.register_buffer("mirror", torch.tensor(MIRROR), persistent=False)

    def forward(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        """(B, T, 17, 3) cleaned clips -> (B, T, 17, 3) poses, and (B, T) which frames are present."""
        joints, present = clips[..., :2], clips[..., 2].amax(-1) > 0
        chain = links(joints)
        middles = chain.mean(3)
        if self.steps.centre:
            centre = trunk_middle(joints) if self.steps.by in ("body", "path") else middles[:, :, 1]
            joints = joints - (_steady(centre, present) if self.steps.by == "path" else centre)[:, :, None]
        if self.steps.scale:
            joints = joints / self._size(chain, present)[:, :, None]
        poses = torch.cat([joints, clips[..., 2:] if self.steps.confidence else torch.ones_like(clips[..., 2:])], -1)
        if self.steps.face_right:
            # The nose is ahead of the ears, and knees bend forwards.
            nose = clips[:, :, NOSE, 0] - pair(clips, EARS)[..., 0].mean(2)
            knees = middles[:, :, 2, 0] - (middles[:, :, 1, 0] + middles[:, :, 3, 0]) / 2
            leftward = masked_mean(nose + knees, present)[..., None, None] < 0
            poses = torch.where(leftward, mirrored(poses, self.mirror), poses)
        return poses * present[..., None, None], present

    def _size(self, chain: Tensor, present: Tensor) -> Tensor:
        """(B, T, 1 or 2) what x and y are divided by."""
        height = stature(chain).clamp(min=1e-6)
        if self.steps.by in ("body", "path"):
            return _trend(height.log(), present).exp()[..., None]
        torso = (chain[:, :, 0] - chain[:, :, 1]).mean(2)
        if self.steps.by == "torso":
            size = lengths(torso)[..., None]
        else:
            size = torch.stack([chain[:, :, 0, 0, 0] - chain[:, :, 0, 1, 0], torso[..., 1]], -1).abs()
        return torch.maximum(size, FLOOR * height[..., None])


def _steady(places: Tensor, present: Tensor) -> Tensor:
    """(B, T, 2) -> (B, T, 2): for each frame, the straight line that best fits those near it that are present."""
    time = torch.ones_like(places[0, :, :1]).cumsum(0)
    lag = (time.T - time) / STEADY
    middle = masked_mean(places, present)
    values = torch.cat([torch.ones_like(places[..., :1]), places - middle], -1) * present[..., None]
    level, slope, curve = (((-lag.square() / 2).exp() * lag**power) @ values for power in range(3))
    count, lean, spread = level[..., :1], slope[..., :1], curve[..., :1] + 1e-3
    return middle + (spread * level[..., 1:] - lean * slope[..., 1:]) / (count * spread - lean.square()).clamp(min=1e-4)


def _trend(values: Tensor, present: Tensor) -> Tensor:
    """(B, T) -> (B, T), the straight line that best fits the frames that are present."""
    time = torch.ones_like(values).cumsum(1)
    time = (time - masked_mean(time, present)) * present
    level = masked_mean(values, present)
    slope = masked_mean(time * (values - level), present) / masked_mean(time.square(), present).clamp(min=1)
    return level + slope * time
