"""From crops to joints, around a heatmap network. These are torch layers, so OpenVINO and a GPU run the same code.

DARK is by Zhang et al. (2020) and UDP by Huang et al. (2020). The details follow mmpose and transformers, so that
the same weights give the same joints. One departure: a joint is kept within a cell of its heatmap.
"""

import numpy as np
import torch
from torch import Tensor, nn

from gaitmodels.skeleton import MIRROR
from pipeline.pose.topdown import Codec

BLUR_RADIUS = 5  # cells


class CropsToJoints(nn.Module):
    """(B, H, W, 3) RGB uint8 -> (B, 17, 3) x and y as shares of the window, and confidence."""

    mean: Tensor
    spread: Tensor
    mirror: Tensor

    def __init__(self, network: nn.Module, codec: Codec, *, flip: bool = False) -> None:
        super().__init__()
        self.network, self.flip, self.udp = network.eval(), flip, codec.udp
        self.register_buffer("mean", 255 * torch.tensor(codec.mean))
        self.register_buffer("spread", 255 * torch.tensor(codec.spread))
        self.register_buffer("mirror", torch.tensor(MIRROR))
        with torch.no_grad():
            height, width = network(torch.zeros(1, 3, *codec.size[::-1])).shape[2:]
        self.decoder = Decoder(codec.decoding, width, height)

    def forward(self, crops: Tensor) -> tuple[Tensor]:
        pixels = ((crops.float() - self.mean) / self.spread).permute(0, 3, 1, 2)
        pixels = pixels.to(next(self.network.parameters()).dtype)
        maps = self.network(pixels).float()
        if self.flip:
            mirrored = self.network(pixels.flip(3)).float().flip(3).index_select(1, self.mirror)
            if not self.udp:  # mirroring moves the other crops' cells by most of a cell
                mirrored = torch.cat([mirrored[..., :1], mirrored[..., :-1]], 3)
            maps = (maps + mirrored) / 2
        return (self.decoder(maps),)


class Decoder(nn.Module):
    """(B, J, height, width) heatmaps -> (B, J, 3)."""

    across: Tensor
    down: Tensor

    def __init__(self, decoding: str, width: int, height: int) -> None:
        super().__init__()
        self.decoding, self.width, self.height = decoding, width, height
        self.register_buffer("across", _blur(width, narrow=decoding == "udp-narrow").T)
        self.register_buffer("down", _blur(height, narrow=decoding == "udp-narrow"))

    def forward(self, maps: Tensor) -> Tensor:
        peak, index = maps.flatten(2).max(2)
        y = row_of(index, self.width)
        x = index - y * self.width
        udp = self.decoding.startswith("udp")
        if self.decoding == "plain":
            dx, dy = self._quarter(maps, x, y)
        else:
            smooth = self.down @ maps @ self.across
            if self.decoding != "udp-narrow":
                smooth = smooth * (peak / smooth.flatten(2).amax(2).clamp(min=1e-12))[..., None, None]
            dx, dy = self._udp(smooth, x, y) if udp else self._dark(smooth, x, y)
        across = (x + dx).clamp(-1, self.width) / (self.width - udp)
        down = (y + dy).clamp(-1, self.height) / (self.height - udp)
        return torch.stack([across, down, peak.clamp(0, 1)], 2)

    def _near(self, maps: Tensor, x: Tensor, y: Tensor, *offsets: tuple[int, int]) -> Tensor:
        """(offsets, B, J) values at each (right, down) from the peaks. Past an edge is the edge again."""
        cells = [
            (y + down).clamp(0, self.height - 1) * self.width + (x + right).clamp(0, self.width - 1)
            for right, down in offsets
        ]
        return maps.flatten(2).gather(2, torch.stack(cells, 2)).permute(2, 0, 1)

    def _quarter(self, maps: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """A quarter of a cell towards the higher neighbour."""
        east, west, south, north = self._near(maps, x, y, (1, 0), (-1, 0), (0, 1), (0, -1))
        dx = (east - west).sign() * ((x > 1) & (x < self.width - 1) & (y > 0))
        dy = (south - north).sign() * ((y > 1) & (y < self.height - 1) & (x > 0))
        return dx / 4, dy / 4

    def _dark(self, maps: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        offsets = [(right, down) for down in range(-2, 3) for right in range(-2, 3)]
        at = dict(zip(offsets, self._near(maps, x, y, *offsets).clamp(min=1e-10).log(), strict=True))
        xx = (at[2, 0] - 2 * at[0, 0] + at[-2, 0]) / 4
        yy = (at[0, 2] - 2 * at[0, 0] + at[0, -2]) / 4
        xy = (at[1, 1] - at[1, -1] - at[-1, 1] + at[-1, -1]) / 4
        inside = (x > 1) & (x < self.width - 2) & (y > 1) & (y < self.height - 2)
        dx, dy = _newton(at, xx, yy, xy)
        return dx * inside, dy * inside

    def _udp(self, maps: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        offsets = [(right, down) for down in range(-1, 2) for right in range(-1, 2)]
        at = dict(zip(offsets, self._near(maps, x, y, *offsets).clamp(1e-3, 50).log(), strict=True))
        xx = at[1, 0] - 2 * at[0, 0] + at[-1, 0]
        yy = at[0, 1] - 2 * at[0, 0] + at[0, -1]
        xy = (at[1, 1] - 2 * at[0, 0] + at[-1, -1] - xx - yy) / 2
        return _newton(at, xx, yy, xy)


def _newton(at: dict[tuple[int, int], Tensor], xx: Tensor, yy: Tensor, xy: Tensor) -> tuple[Tensor, Tensor]:
    """The step to the top of the paraboloid with these second derivatives; none where that is flat."""
    x, y = (at[1, 0] - at[-1, 0]) / 2, (at[0, 1] - at[0, -1]) / 2
    determinant = xx * yy - xy * xy
    curved = determinant.abs() > 1e-12
    scale = curved / torch.where(curved, determinant, torch.ones_like(determinant))
    return (xy * y - yy * x) * scale, (xy * x - xx * y) * scale


def _blur(cells: int, *, narrow: bool) -> Tensor:
    """(cells, cells) that blurs along one axis. mmpose pads with zeros; transformers mirrors, and blurs less."""
    kernel = np.exp(-0.5 * (np.arange(-BLUR_RADIUS, BLUR_RADIUS + 1) / (0.8 if narrow else 2.0)) ** 2)
    padded = np.pad(np.eye(cells), ((BLUR_RADIUS, BLUR_RADIUS), (0, 0)), "symmetric" if narrow else "constant")
    windows = np.lib.stride_tricks.sliding_window_view(padded, len(kernel), axis=0)
    return torch.tensor(windows @ (kernel / kernel.sum()), dtype=torch.float32)


def row_of(index: Tensor, width: int) -> Tensor:
    """`index // width`. OpenVINO divides inexactly, so that a whole quotient can fall just short."""
    return ((index.float() + 0.5) / width).floor().long()
