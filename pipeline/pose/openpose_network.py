"""OpenPose's network, and the dense part of its decoding, as torch layers.

Departures: peaks are found at the network's input size and not the frame's, and are placed between pixels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.pose.heatmaps import row_of
from pipeline.pose.openpose import LIMBS, PARTS, STRIDE

CANDIDATES = 100  # of each part in a frame
MIN_PEAK = 0.1
SIGMA = 3  # pixels
SAMPLES = 10  # along a limb, of which all but one must agree with its field
MIN_AGREEMENT = 0.05

#: The trunk's blocks of layers, each with its width. The first three end in pooling.
_TRUNK = (
    {"conv1_1": 64, "conv1_2": 64},
    {"conv2_1": 128, "conv2_2": 128},
    {"conv3_1": 256, "conv3_2": 256, "conv3_3": 256, "conv3_4": 256},
    {"conv4_1": 512, "conv4_2": 512, "conv4_3_CPM": 256, "conv4_4_CPM": 128},
)
_BRANCHES = {"L1": 2 * len(LIMBS), "L2": PARTS + 1}  # fields; heatmaps and the background


class Body(nn.ModuleDict):
    """(B, 3, H, W) BGR from -0.5 to 0.5 -> (B, 38, H/8, W/8) fields and (B, 19, H/8, W/8) heatmaps."""

    def __init__(self) -> None:
        super().__init__()
        width = 3
        for block in _TRUNK:
            for name, out in block.items():
                self[name], width = nn.Conv2d(width, out, 3, padding=1), out
        self.stages: list[list[list[str]]] = []  # the layers of each branch of each stage
        for stage in range(1, 7):
            self.stages.append([self._branch(stage, branch, out) for branch, out in _BRANCHES.items()])

    def _branch(self, stage: int, branch: str, outputs: int) -> list[str]:
        if stage == 1:
            width, pattern, layers = 128, f"conv5_{{}}_CPM_{branch}", [(128, 3)] * 3 + [(512, 1)]
        else:
            width, pattern = 128 + sum(_BRANCHES.values()), f"Mconv{{}}_stage{stage}_{branch}"
            layers = [(128, 7)] * 5 + [(128, 1)]
        names = []
        for number, (out, kernel) in enumerate([*layers, (outputs, 1)], 1):
            names.append(pattern.format(number))
            self[names[-1]], width = nn.Conv2d(width, out, kernel, padding=kernel // 2), out
        return names

    def forward(self, x: Tensor) -> list[Tensor]:
        for block in _TRUNK:
            x = self._through(list(block), x).relu()
            x = x if block is _TRUNK[-1] else functional.max_pool2d(x, 2)
        maps: list[Tensor] = []
        for branches in self.stages:
            joined = torch.cat([*maps, x], 1)
            maps = [self._through(names, joined) for names in branches]
        return maps

    def _through(self, names: list[str], x: Tensor) -> Tensor:
        for name in names[:-1]:
            x = self[name](x).relu()
        return self[names[-1]](x)


class FramesToLimbs(nn.Module):
    """(B, H, W, 3) RGB uint8 -> what `Limbs` gives."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network, self.limbs = network, Limbs()

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        pixels = frames.permute(0, 3, 1, 2).to(next(self.network.parameters()).dtype).flip(1) / 256 - 0.5
        fields, heatmaps = self.network(pixels)
        return self.limbs(fields.float(), heatmaps.float())


class Limbs(nn.Module):
    """Fields and heatmaps -> each part's K candidates, and the score of each limb between two of them.

    They are (B, 18, K, 3) x and y in input pixels and height, and (B, 19, K, K). Height or score 0 means none.
    """

    kernel: Tensor
    along: Tensor
    starts: Tensor
    ends: Tensor
    channels: Tensor

    def __init__(self) -> None:
        super().__init__()
        kernel = torch.exp(-0.5 * (torch.arange(-3 * SIGMA, 3 * SIGMA + 1) / SIGMA) ** 2)
        self.register_buffer("kernel", (kernel / kernel.sum()).repeat(PARTS, 1, 1, 1))
        self.register_buffer("along", torch.linspace(0, 1, SAMPLES)[:, None])
        self.register_buffer("starts", torch.tensor([start for start, _, _ in LIMBS]))
        self.register_buffer("ends", torch.tensor([end for _, end, _ in LIMBS]))
        self.register_buffer("channels", torch.tensor([first + axis for _, _, first in LIMBS for axis in (0, 1)]))

    def forward(self, fields: Tensor, heatmaps: Tensor) -> tuple[Tensor, Tensor]:
        peaks = self._peaks(functional.interpolate(heatmaps[:, :PARTS], scale_factor=STRIDE, mode="bicubic"))
        return peaks, self._scores(fields, peaks)

    def _peaks(self, maps: Tensor) -> Tensor:
        smooth = functional.pad(maps, (3 * SIGMA,) * 4, mode="replicate")
        for kernel in (self.kernel, self.kernel.transpose(2, 3)):
            smooth = functional.conv2d(smooth, kernel, groups=PARTS)
        wide = functional.pad(smooth, (1,) * 4)
        west, east, north, south = wide[..., 1:-1, :-2], wide[..., 1:-1, 2:], wide[..., :-2, 1:-1], wide[..., 2:, 1:-1]
        # Of two equal neighbours, only the first is a peak.
        tops = (smooth > west) & (smooth >= east) & (smooth > north) & (smooth >= south)
        best, index = (smooth * tops).flatten(2).topk(CANDIDATES)

        def at(values: Tensor) -> Tensor:
            return values.flatten(2).gather(2, index)

        def between(before: Tensor, after: Tensor) -> Tensor:
            """Where in its pixel the parabola through three neighbours has its top."""
            return ((after - before) / (2 * best - before - after).clamp(min=1e-9) / 2 + 0.5).clamp(0, 1)

        y = row_of(index, maps.shape[3])
        x = index - y * maps.shape[3]
        height = at(maps).clamp(min=1e-3) * (best > MIN_PEAK)
        return torch.stack([x + between(at(west), at(east)), y + between(at(north), at(south)), height], 3)

    def _scores(self, fields: Tensor, peaks: Tensor) -> Tensor:
        height, width = fields.shape[2:]
        starts = peaks.index_select(1, self.starts)[:, :, :, None]  # (B, limb, K, 1, 3)
        ends = peaks.index_select(1, self.ends)[:, :, None]  # (B, limb, 1, K, 3)
        spans = (ends - starts)[..., :2]
        points = (starts[..., None, :2] + self.along * spans[..., None, :]) * (2 / STRIDE)
        grid = torch.stack([points[..., 0] / width - 1, points[..., 1] / height - 1], -1)
        field = functional.grid_sample(
            fields.index_select(1, self.channels).reshape(-1, 2, height, width),
            grid.reshape(-1, CANDIDATES**2, SAMPLES, 2),
            padding_mode="border",
            align_corners=False,
        ).reshape(-1, len(LIMBS), 2, CANDIDATES, CANDIDATES, SAMPLES)
        length = (spans * spans).sum(-1).sqrt().clamp(min=1e-3)
        agreement = (field[:, :, 0] * spans[..., :1] + field[:, :, 1] * spans[..., 1:]) / length[..., None]
        score = agreement.mean(-1) + (height * STRIDE / 2 / length - 1).clamp(max=0)  # no limb is half a frame long
        steady = (agreement > MIN_AGREEMENT).float().sum(-1) >= SAMPLES - 1
        return score.clamp(min=0) * (steady & (starts[..., 2] > 0) & (ends[..., 2] > 0))
