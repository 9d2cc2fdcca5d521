"""Gait features that are measured and not learned: limb lengths, joint means and spreads, and cadence.

Each is the same whichever side the estimator calls left.
"""

import math

import torch
from torch import Tensor, nn

from gaitmodels.data.normalise import lengths, masked_mean, pair, trunk_middle
from gaitmodels.skeleton import ANKLES, EARS, ELBOWS, HIPS, KNEES, NOSE, SHOULDERS, WRISTS

COUNT = 46


class Features(nn.Module):
    """The measures, turned so that one person's own variation is equal in all directions."""

    mean: Tensor
    projection: Tensor
    steps: Tensor

    def __init__(self, fps: float, size: int = 24) -> None:
        super().__init__()
        self.fps, self.embedding = fps, size
        self.register_buffer("mean", torch.zeros(COUNT))
        self.register_buffer("projection", torch.eye(COUNT, size))
        self.register_buffer("steps", torch.linspace(1.1, 2.7, 65), persistent=False)  # a second

    def forward(self, poses: Tensor, present: Tensor) -> Tensor:
        """(B, T, 17, 3) normalised poses and (B, T) presence -> (B, size)."""
        return (self.measure(poses, present) - self.mean) @ self.projection

    def measure(self, poses: Tensor, present: Tensor) -> Tensor:
        """-> (B, COUNT)"""
        joints = (poses - trunk_middle(poses)[:, :, None])[..., :2]
        kinds = torch.stack([pair(joints, kind) for kind in (SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES)], 2)
        middles = kinds.mean(3)  # (B, T, kind, xy)
        head = torch.stack([joints[:, :, NOSE], pair(joints, EARS).mean(2)], 2)
        gaps = (kinds[:, :, :, 0] - kinds[:, :, :, 1]).abs()
        arms, legs = (lengths(kinds[:, :, i + 1 : i + 3] - kinds[:, :, i : i + 2]).mean(3) for i in (0, 3))
        places = torch.cat([head, middles[:, :, 1:]], 2).flatten(2)  # the shoulders are opposite the hips
        means = masked_mean(torch.cat([places, gaps.flatten(2), arms, legs], 2), present)[:, 0]
        moving = torch.cat(
            [middles[:, :, [1, 2, 4, 5]].flatten(2), gaps[:, :, [2, 4, 5]].flatten(2), head[:, :, 0, :1]], 2
        )
        spreads = masked_mean((moving - masked_mean(moving, present)).square(), present)[:, 0].sqrt()
        return torch.cat([means, spreads, self._cadence(lengths(gaps[:, :, -1]), present)], 1)

    def _cadence(self, gap: Tensor, present: Tensor) -> Tensor:
        """(B, 1) steps a second, from the distance between the ankles."""
        signal = (gap - masked_mean(gap, present)) * present
        phase = 2 * math.pi / self.fps * torch.ones_like(gap[0]).cumsum(0)[:, None] * self.steps
        power = (signal @ phase.cos()).square() + (signal @ phase.sin()).square()
        return torch.softmax(20 * power / power.amax(1, keepdim=True).clamp(min=1e-9), 1) @ self.steps[:, None]

    @torch.no_grad()
    def fit(self, measures: Tensor) -> None:
        """Linear discriminant analysis of (people, walks, COUNT) measures."""
        measures = measures.double()
        centres = measures.mean(1, keepdim=True)
        values, vectors = torch.linalg.eigh((measures - centres).flatten(0, 1).T.cov())
        whiten = vectors / (values + 1e-6).sqrt()
        _, directions = torch.linalg.eigh((centres[:, 0] @ whiten).T.cov())
        self.mean.copy_(centres.mean((0, 1)))
        self.projection.copy_(whiten @ directions[:, -self.projection.shape[1] :])
