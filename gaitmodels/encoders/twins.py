"""Twins-SVT (Chu et al., 2021): a pyramid that attends within windows, then to one summary of each window."""

from torch import Tensor, nn

from gaitmodels.encoders.blocks import Attention, Block, attend, split_heads
from gaitmodels.encoders.image import SIDE, ImageNetwork, Patches, Upsampling, convolve, fit_window, tiles, untiled


class Twins(ImageNetwork):
    def __init__(
        self,
        frames: int,
        *,
        upsampling: Upsampling = "bicubic",
        tssi: bool = True,
        patch_height: int = 2,
        patch_width: int = 2,
        widths: tuple[int, int, int, int] = (16, 32, 64, 128),
        window: int = 4,
        heads: int = 8,
        head_width: int = 64,
        dropout: float = 0.1,
        embedding: int = 128,
    ) -> None:
        """The patch is the first stage's. Each later one joins 2 x 2 tokens, and the last has no local attention."""
        super().__init__(frames, upsampling, tssi, embedding)

        def blocks(width: int, size: tuple[int, int], local: bool) -> list[Block]:
            kinds = (LocalAttention, SummaryAttention) if local else (SummaryAttention,)
            return [Block(width, kind(width, heads, head_width, size), 4 * width, dropout) for kind in kinds]

        self.stages = nn.Sequential()
        channels, grid, patch = 3, (SIDE, SIDE), (patch_height, patch_width)
        for number, width in enumerate(widths, 1):
            self.stages.append(Patches(channels, *patch, width))
            channels, grid, patch = width, (grid[0] // patch[0], grid[1] // patch[1]), (2, 2)
            size, local = fit_window(window, grid), number < len(widths)
            self.stages.extend([*blocks(width, size, local), Positions(width), *blocks(width, size, local)])
        self.head = nn.Linear(channels, embedding)

    def see(self, image: Tensor) -> Tensor:
        return self.head(self.stages(image).mean((1, 2)))


class Positions(nn.Module):
    """Tokens learn where they are from a convolution over their neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(width, width, 3, padding=1, groups=width)

    def forward(self, x: Tensor) -> Tensor:
        return x + convolve(self.mix, x)


class LocalAttention(nn.Module):
    def __init__(self, width: int, heads: int, head_width: int, window: tuple[int, int]) -> None:
        super().__init__()
        self.window, self.attention = window, Attention(width, heads, head_width, qkv_bias=False)

    def forward(self, x: Tensor) -> Tensor:
        windows = tiles(x, *self.window)
        return untiled(self.attention(windows.flatten(3, 4).flatten(0, 2)).view_as(windows))


class SummaryAttention(nn.Module):
    def __init__(self, width: int, heads: int, head_width: int, window: tuple[int, int]) -> None:
        super().__init__()
        self.heads, self.window, inner = heads, window, heads * head_width
        self.query = nn.Linear(width, inner, bias=False)
        self.key_value = nn.Linear(window[0] * window[1] * width, 2 * inner, bias=False)
        self.out = nn.Linear(inner, width)

    def forward(self, x: Tensor) -> Tensor:
        (query,) = split_heads(self.query(x.flatten(1, 2)), 1, self.heads)
        key, value = split_heads(self.key_value(tiles(x, *self.window).flatten(3).flatten(1, 2)), 2, self.heads)
        return self.out(attend(query, key, value)).view_as(x)
