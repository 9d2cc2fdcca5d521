"""CrossFormer (Wang et al., 2022): a pyramid that embeds patches at several scales, and attends near and then far."""

import torch
from torch import Tensor, nn

from gaitmodels.encoders.blocks import Attention, Block
from gaitmodels.encoders.image import SIDE, ImageNetwork, Upsampling, convolve, fit_window, tiles, untiled

#: Each stage's kernels, as multiples of its stride.
SCALES = ((1, 2, 4, 8), (1, 2), (1, 2), (1, 2))
HEAD_WIDTH = 32


class CrossFormer(ImageNetwork):
    def __init__(
        self,
        frames: int,
        *,
        upsampling: Upsampling = "bicubic",
        tssi: bool = True,
        patch_height: int = 2,
        patch_width: int = 2,
        widths: tuple[int, int, int, int] = (32, 64, 128, 256),
        window: int = 4,
        far_windows: tuple[int, int, int, int] = (4, 2, 2, 1),
        dropout: float = 0.0,
        embedding: int = 128,
    ) -> None:
        """The patch is the first stage's stride and smallest kernel. Each later stage halves the grid."""
        super().__init__(frames, upsampling, tssi, embedding)
        if min(patch_height, patch_width) < 1 or SIDE % patch_height or SIDE % patch_width or min(widths) < 8:
            raise ValueError(f"a patch's height and width must divide {SIDE}, and widths must be 8 or more")
        self.stages = nn.Sequential()
        channels, grid, stride = 3, (SIDE, SIDE), (patch_height, patch_width)
        for width, scales, far_window in zip(widths, SCALES, far_windows, strict=True):
            self.stages.append(CrossScale(channels, width, stride, scales))
            channels, grid, stride = width, (grid[0] // stride[0], grid[1] // stride[1]), (2, 2)
            for side, far in ((window, False), (far_window, True)):
                self.stages.append(Block(width, GroupAttention(width, fit_window(side, grid), far), 4 * width, dropout))
        self.head = nn.Linear(channels, embedding)

    def see(self, image: Tensor) -> Tensor:
        return self.head(self.stages(image).mean((1, 2)))


class CrossScale(nn.Module):
    """Patches of several sizes about one centre. Each larger one gets half the channels that remain."""

    def __init__(self, channels: int, width: int, stride: tuple[int, int], scales: tuple[int, ...]) -> None:
        super().__init__()
        shares = [width >> halvings for halvings in range(1, len(scales))]
        self.scales, self.stride = nn.ModuleList(), stride
        for scale, share in zip(scales, [*shares, width - sum(shares)], strict=True):
            height, breadth = (scale * step for step in stride)
            padding = ((height - stride[0] + 1) // 2, (breadth - stride[1] + 1) // 2)
            self.scales.append(nn.Conv2d(channels, share, (height, breadth), stride, padding))

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = x.shape[1] // self.stride[0], x.shape[2] // self.stride[1]
        return torch.cat([convolve(scale, x)[:, :rows, :columns] for scale in self.scales], -1).float()


class GroupAttention(nn.Module):
    """Within a window of neighbours or, if `far`, of tokens that are spread evenly over the grid."""

    offsets: Tensor

    def __init__(self, width: int, window: tuple[int, int], far: bool) -> None:
        super().__init__()
        self.window, self.far = window, far
        self.attention = Attention(width, max(width // HEAD_WIDTH, 1), qkv_bias=False)
        size = width // 4
        hidden = [(nn.Linear(inputs, size), nn.LayerNorm(size), nn.ReLU()) for inputs in (2, size, size)]
        self.bias = nn.Sequential(*(layer for layers in hidden for layer in layers), nn.Linear(size, 1))
        self.register_buffer("offsets", _offsets(*window), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        height, width = self.window
        if self.far:
            groups = tiles(x, x.shape[1] // height, x.shape[2] // width).permute(0, 3, 4, 1, 2, 5)
        else:
            groups = tiles(x, height, width)
        groups = self.attention(groups.flatten(3, 4).flatten(0, 2), self.bias(self.offsets)[..., 0]).view(groups.shape)
        return untiled(groups.permute(0, 3, 4, 1, 2, 5) if self.far else groups)


def _offsets(height: int, width: int) -> Tensor:
    """(tokens, tokens, 2) a code for how each token of a window lies from each other.

    The paper's models come from vit-pytorch, which numbers the offsets on one grid and reads them from a wider one.
    Each offset still has a code of its own, so that is kept.
    """
    places = torch.cartesian_prod(torch.arange(height), torch.arange(width))
    rows, columns = (places[:, None] - places).unbind(-1)
    number = (rows + height - 1) * (2 * width - 1) + columns + width - 1
    return torch.stack([number // (2 * width + 1) - height, number % (2 * width + 1) - width], -1).float()
