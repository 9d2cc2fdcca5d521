"""GaitPT, the Gait Pyramid Transformer (Catruna, Cosma and Radoi, 2024).

Four stages see joints, limbs, groups of limbs and the whole body. Each attends across the parts of a frame, then along
time for each part. B clips, T frames, P parts, D width.
"""

from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from gaitmodels.encoders.blocks import Attention, in_f32, in_pieces, transformer, with_class_token
from gaitmodels.skeleton import ANKLES, EARS, ELBOWS, EYES, HIPS, KNEES, NOSE, SHOULDERS, WRISTS

#: Each half of the head has the nose, which makes 18 joints.
LIMBS = [
    limb
    for chain in (([NOSE, NOSE], EYES, EARS), (SHOULDERS, ELBOWS, WRISTS), (HIPS, KNEES, ANKLES))
    for limb in zip(*chain, strict=True)
]
HEAD = (0, 1)
LEFT_ARM, RIGHT_ARM, LEFT_LEG, RIGHT_LEG = range(2, 6)
PAIRINGS = {
    "upper-lower": [(LEFT_ARM, RIGHT_ARM), (LEFT_LEG, RIGHT_LEG)],
    "left-right": [(LEFT_ARM, LEFT_LEG), (RIGHT_ARM, RIGHT_LEG)],
    "opposite": [(LEFT_ARM, RIGHT_LEG), (RIGHT_ARM, LEFT_LEG)],
}
PAIRINGS["all"] = [pair for pairs in PAIRINGS.values() for pair in pairs]


class GaitPT(nn.Module):
    def __init__(
        self,
        frames: int,
        *,
        stages: tuple[int, ...] = (1, 2, 3, 4),
        partition: Literal["upper-lower", "left-right", "opposite", "all"] = "upper-lower",
        width: int = 32,
        depth: int = 3,
        heads: int = 8,
        dropout: float = 0.05,
        embedding: int = 256,
    ) -> None:
        """`width` is the first stage's, and doubles in each. A stage that is left out only joins its parts."""
        super().__init__()
        if not stages or not set(stages) <= {1, 2, 3, 4}:
            raise ValueError("stages must be some of 1, 2, 3 and 4")
        groups = [HEAD, *PAIRINGS[partition]]
        merges: list[list[tuple[int, ...]]] = [
            [(joint,) for limb in LIMBS for joint in limb],
            [(3 * limb, 3 * limb + 1, 3 * limb + 2) for limb in range(len(LIMBS))],
            [*groups],
            [tuple(range(len(groups)))],
        ]
        self.merges = nn.ModuleList(map(Merge, merges[: max(stages)]))
        self.stages = nn.ModuleDict()
        inputs, summary = 2, 0
        for number, parts in enumerate(merges, 1):
            inputs *= len(parts[0])
            if number in stages:
                self.stages[str(number)] = Stage(frames, len(parts), inputs, width, depth, heads, dropout)
                inputs, summary = width, summary + len(parts) * width
            width *= 2
        self.head = nn.Linear(summary, embedding)
        self.embedding = embedding

    def forward(self, poses: Tensor) -> Tensor:
        """(B, T, 17, 3) -> (B, embedding). Confidences are not read."""
        return in_pieces(self._embed, poses[..., :2])

    def _embed(self, x: Tensor) -> Tensor:
        summaries = []
        for number, merge in enumerate(self.merges, 1):
            x = merge(x)
            if str(number) in self.stages:
                x, summary = self.stages[str(number)](x)
                summaries.append(summary)
        return in_f32(self.head, torch.cat(summaries, 1).float())


class Merge(nn.Module):
    members: Tensor

    def __init__(self, groups: list[tuple[int, ...]]) -> None:
        super().__init__()
        self.parts = len(groups)
        self.register_buffer("members", torch.tensor(groups).flatten(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """(B, T, P, D) -> (B, T, groups, members * D)"""
        return x.index_select(2, self.members).flatten(2).unflatten(2, (self.parts, -1))


class Stage(nn.Module):
    def __init__(self, frames: int, parts: int, inputs: int, width: int, depth: int, heads: int, dropout: float):
        super().__init__()
        encoder = partial(transformer, width, depth, partial(Attention, width, heads), 4 * width, dropout)
        self.project = nn.Linear(inputs, width)
        self.places = nn.Parameter(torch.zeros(parts, width)) if parts > 1 else None
        self.spatial = encoder() if parts > 1 else None
        self.token = nn.Parameter(torch.zeros(width))
        self.times = nn.Parameter(torch.zeros(1 + frames, width))
        self.temporal = encoder()

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """(B, T, P, inputs) -> (B, T, P, D), and the parts' class tokens as (B, P * D)."""
        x = in_f32(self.project, x)
        frames, parts = x.shape[1:3]
        if self.spatial is not None and self.places is not None:
            x = x + self.places
            x = x + self.spatial(x.flatten(0, 1)).unflatten(0, (-1, frames))
        series = with_class_token(x.transpose(1, 2).flatten(0, 1), self.token) + self.times  # (B * P, 1 + T, D)
        series = self.temporal(series).unflatten(0, (-1, parts))
        return x + series[:, :, 1:].transpose(1, 2), series[:, :, 0].flatten(1)
