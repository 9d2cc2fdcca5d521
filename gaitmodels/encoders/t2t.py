"""Tokens-to-Token ViT (Yuan et al., 2021): overlapping patches are joined in two steps, with attention between."""

from functools import partial

import torch
from torch import Tensor, nn

from gaitmodels.encoders.blocks import Attention, transformer, with_class_token
from gaitmodels.encoders.image import SIDE, ImageNetwork, Upsampling

Size = tuple[int, int]


class TokensToToken(ImageNetwork):
    def __init__(
        self,
        frames: int,
        *,
        upsampling: Upsampling = "bicubic",
        tssi: bool = True,
        patch_height: int = 2,
        patch_width: int = 8,
        stride: Size = (2, 4),
        second_patch: Size = (4, 16),
        width: int = 512,
        depth: int = 4,
        heads: int = 4,
        head_width: int = 64,
        hidden: int = 2048,
        dropout: float = 0.0,
        embedding: int = 128,
    ) -> None:
        """The first patches lie `stride` apart. The second are counted in tokens, and do not overlap."""
        super().__init__(frames, upsampling, tssi, embedding)
        self.first = SoftSplit((SIDE, SIDE), (patch_height, patch_width), stride)
        values = 3 * patch_height * patch_width
        self.between = transformer(values, 1, partial(_one_head, values), values, dropout)
        self.second = SoftSplit(self.first.grid, second_patch, second_patch)
        self.project = nn.Linear(values * second_patch[0] * second_patch[1], width)
        self.positions = nn.Parameter(torch.randn(1 + self.second.grid[0] * self.second.grid[1], width))
        self.token = nn.Parameter(torch.randn(width))
        attention = partial(Attention, width, heads, head_width, qkv_bias=False)
        self.blocks = transformer(width, depth, attention, hidden, dropout)
        self.head = nn.Linear(width, embedding)

    def see(self, image: Tensor) -> Tensor:
        tokens = self.between(self.first(image)).unflatten(1, self.first.grid)
        tokens = with_class_token(self.project(self.second(tokens)).float(), self.token) + self.positions
        return self.head(self.blocks(tokens)[:, 0])


class SoftSplit(nn.Module):
    """(B, H, W, C) -> (B, tokens, C * patch), in the rows and columns of `grid`."""

    def __init__(self, size: Size, patch: Size, stride: Size) -> None:
        super().__init__()
        padding = (stride[0] // 2, stride[1] // 2)
        spare = [side + 2 * pad - own for side, pad, own in zip(size, padding, patch, strict=True)]
        if min(*patch, *stride) < 1 or min(spare) < 0:
            raise ValueError(f"patches of {patch} at a stride of {stride} do not fit a grid of {size}")
        self.grid = (spare[0] // stride[0] + 1, spare[1] // stride[1] + 1)
        self.unfold = nn.Unfold(patch, padding=padding, stride=stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.unfold(x.permute(0, 3, 1, 2)).transpose(1, 2)


def _one_head(width: int) -> Attention:
    attention = Attention(width, 1, qkv_bias=False)
    attention.out = nn.Identity()  # there are no heads to join
    return attention
