"""The shipped architecture: a temporal transformer that needs no fixed start and no fixed length.

Each frame's head, arms and legs are embedded, four frames make a token, and the tokens are averaged at the end.
Left and right limbs are embedded alike and summed, so it does not matter which of them an estimator calls left.
Position comes from mixing each token with its neighbours, so a walk looks the same wherever its clip begins.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gaitmodels.data.normalise import lengths, masked_mean, pair, trunk_middle
from gaitmodels.encoders.blocks import Attention, BatchNorm, Block, Standardise, mlp
from gaitmodels.skeleton import ANKLES, EARS, ELBOWS, EYES, HIPS, KNEES, NOSE, SHOULDERS, WRISTS

STRIDE = 4  # frames to a token


class Strider(nn.Module):
    def __init__(self, *, width: int = 192, depth: int = 3, embedding: int = 128) -> None:
        super().__init__()
        if width < 8 or width % max(width // 64, 1) or embedding < 2:
            raise ValueError("width must be 8 or more and divide into heads of about 64, and embedding 2 or more")
        part = width // 2
        self.arm_scale, self.leg_scale, self.trunk_scale = Standardise(12), Standardise(12), Standardise(14)
        self.arm, self.leg, self.trunk = nn.Linear(12, part), nn.Linear(12, part), nn.Linear(14, part)
        self.embedding = embedding
        self.tokens = nn.Linear(STRIDE * 3 * part, width)
        self.neighbours = nn.Parameter(0.15 * torch.randn(depth, 5, width))
        self.blocks = nn.ModuleList(
            Block(width, Attention(width, max(width // 64, 1)), 3 * width) for _ in range(depth)
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Sequential(BatchNorm(width), mlp(width, 4 * width, embedding))

    def measure(self, poses: Tensor) -> None:
        """Fit the input's statistics to (N, 17, 3) poses."""
        for scale, values in zip((self.arm_scale, self.leg_scale, self.trunk_scale), _parts(poses), strict=True):
            scale.fit(values)

    def forward(self, poses: Tensor, present: Tensor) -> Tensor:
        """(B, T, 17, 3) normalised poses and (B, T) presence -> (B, embedding)."""
        arms, legs, trunk = _parts(poses)
        arms, legs = F.gelu(self.arm(self.arm_scale(arms))), F.gelu(self.leg(self.leg_scale(legs)))
        frames = torch.cat([arms.sum(2), legs.sum(2), self.trunk(self.trunk_scale(trunk))], -1)
        present = present[..., None].to(frames.dtype)
        spare = (0, 0, 0, -int(poses.shape[1]) % STRIDE)
        frames, present = (
            F.pad(own, spare).unflatten(1, (-1, STRIDE)).flatten(2) for own in (frames * present, present)
        )

        x, present = self.tokens(frames), present.amax(2)  # (B, T / STRIDE, D)
        absent = (present - 1)[:, None, None] * 1e4  # finite, so that an empty clip gives no NaN
        for taps, block in zip(self.neighbours, self.blocks, strict=True):
            padded = F.pad(x * present[..., None], (0, 0, 2, 2))
            x = x + sum(tap * padded[:, shift : shift - 4 or None] for shift, tap in enumerate(taps))
            x = block(x, absent)
        return self.head(masked_mean(self.norm(x), present)[:, 0])


def _parts(poses: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(..., 17, 3) -> the arms and the legs as (..., side, 12), and the head and trunk as (..., 14)."""
    middle = trunk_middle(poses[..., :2])
    joints = poses[..., :2] - middle[..., None, :]
    eyes, ears, shoulders, hips = (pair(joints, kind).mean(-2) for kind in (EYES, EARS, SHOULDERS, HIPS))
    nose, spread = joints[..., NOSE, :], (joints[..., EARS[0], :] - joints[..., EARS[1], :]).abs()
    trunk = torch.cat([nose - ears, eyes - ears, spread, ears - shoulders, shoulders - hips, hips, middle], -1)
    return _limbs(joints, SHOULDERS, ELBOWS, WRISTS), _limbs(joints, HIPS, KNEES, ANKLES), trunk


def _limbs(joints: Tensor, *kinds: list[int]) -> Tensor:
    """Each limb's three joints, its two bones and their lengths."""
    root, middle, end = (pair(joints, kind) for kind in kinds)
    bones = torch.stack([middle - root, end - middle], -2)
    return torch.cat([root, middle, end, bones.flatten(-2), lengths(bones)], -1)
