"""GaitFormer (Cosma and Radoi, 2022): each frame's skeleton is one token, and attention runs along time alone."""

import torch
from torch import Tensor, nn

from gaitmodels.data.normalise import with_neck
from gaitmodels.encoders.blocks import Attention, Block, in_f32


class GaitFormer(nn.Module):
    def __init__(
        self,
        frames: int,
        *,
        width: int = 256,
        depth: int = 4,
        heads: int = 8,
        hidden: int = 512,
        dropout: float = 0.1,
        embedding: int = 128,
    ) -> None:
        super().__init__()
        self.project = nn.Linear(18 * 3, width)
        self.times = nn.Parameter(0.02 * torch.randn(frames, width))
        self.blocks = nn.Sequential(*(Block(width, Attention(width, heads), hidden, dropout) for _ in range(depth)))
        self.head = nn.Linear(width, embedding, bias=False)
        self.embedding = embedding

    def forward(self, poses: Tensor) -> Tensor:
        """(B, T, 17, 3) -> (B, embedding). The first frame's token stands for the clip."""
        tokens = in_f32(self.project, with_neck(poses).flatten(2)) + self.times
        return self.head(self.blocks(tokens)[:, 0])
