"""CaiT (Touvron et al., 2021): LayerScale, talking heads, and a class token that only reads the finished patches."""

import torch
from torch import Tensor, nn

from gaitmodels.encoders.blocks import Block, split_heads
from gaitmodels.encoders.image import SIDE, ImageNetwork, Patches, Upsampling

LAYER_SCALE = 0.1


class CaiT(ImageNetwork):
    def __init__(
        self,
        frames: int,
        *,
        upsampling: Upsampling = "bicubic",
        tssi: bool = True,
        patch_height: int = 64,
        patch_width: int = 1,
        width: int = 512,
        depth: int = 4,
        class_depth: int = 2,
        heads: int = 4,
        head_width: int = 64,
        hidden: int = 2048,
        dropout: float = 0.0,
        embedding: int = 128,
    ) -> None:
        super().__init__(frames, upsampling, tssi, embedding)
        if not class_depth:
            raise ValueError("class_depth must be 1 or more")

        def blocks(count: int) -> list[Block]:
            return [
                Block(width, TalkingHeads(width, heads, head_width), hidden, dropout, LAYER_SCALE) for _ in range(count)
            ]

        self.patches = Patches(3, patch_height, patch_width, width)
        self.positions = nn.Parameter(torch.randn(SIDE**2 // (patch_height * patch_width), width))
        self.token = nn.Parameter(torch.randn(width))
        self.blocks = nn.Sequential(*blocks(depth))
        self.class_blocks = nn.ModuleList(blocks(class_depth))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, embedding))

    def see(self, image: Tensor) -> Tensor:
        patches = self.blocks(self.patches(image).flatten(1, 2) + self.positions)
        token = self.token.expand_as(patches[:, :1])
        for block in self.class_blocks:
            token = block(token, patches)
        return self.head(token[:, 0])


class TalkingHeads(nn.Module):
    """Attention whose heads mix their scores, before the softmax and after it."""

    def __init__(self, width: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.mixes = nn.Parameter(torch.randn(2, heads, heads))
        self.query = nn.Linear(width, heads * head_width, bias=False)
        self.key_value = nn.Linear(width, 2 * heads * head_width, bias=False)
        self.out = nn.Linear(heads * head_width, width)

    def forward(self, x: Tensor, *context: Tensor) -> Tensor:
        """(B, T, D) tokens attend to themselves and to any (B, T', D) `context`."""
        (query,) = split_heads(self.query(x), 1, self.heads)
        key, value = split_heads(self.key_value(torch.cat([x, *context], 1)), 2, self.heads)
        scores = query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5
        weights = self._mix(self._mix(scores, 0).softmax(-1), 1)
        return self.out((weights @ value).transpose(1, 2).flatten(2))

    def _mix(self, scores: Tensor, number: int) -> Tensor:
        return (self.mixes[number].T @ scores.flatten(2)).view_as(scores)
