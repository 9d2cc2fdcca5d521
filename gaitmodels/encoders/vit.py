"""ViT (Dosovitskiy et al., 2021) in its simple form: fixed positions, mean pooling and no class token."""

from functools import partial

import torch
from torch import Tensor, nn

from gaitmodels.encoders.blocks import Attention, transformer
from gaitmodels.encoders.image import SIDE, ImageNetwork, Patches, Upsampling


class ViT(ImageNetwork):
    positions: Tensor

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
        heads: int = 4,
        head_width: int = 64,
        hidden: int = 2048,
        dropout: float = 0.0,
        embedding: int = 128,
    ) -> None:
        """Height is time and width is joints, so the default token is one joint's whole trajectory."""
        super().__init__(frames, upsampling, tssi, embedding)
        if width < 8 or width % 4:
            raise ValueError("width must be 8 or more, and a multiple of 4")
        self.patches = Patches(3, patch_height, patch_width, width)
        self.register_buffer("positions", _waves(SIDE // patch_height, SIDE // patch_width, width), persistent=False)
        attention = partial(Attention, width, heads, head_width, qkv_bias=False, out_bias=False)
        self.blocks = transformer(width, depth, attention, hidden, dropout)
        self.head = nn.Linear(width, embedding)

    def see(self, image: Tensor) -> Tensor:
        return self.head(self.blocks(self.patches(image).flatten(1, 2) + self.positions).mean(1))


def _waves(rows: int, columns: int, width: int) -> Tensor:
    """(rows * columns, width): sines and cosines of each token's column, then of its row."""
    places = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1)
    phases = places[..., None] * torch.logspace(0, -4, width // 4)
    return torch.stack([phases.sin(), phases.cos()], 2).flatten(1)
