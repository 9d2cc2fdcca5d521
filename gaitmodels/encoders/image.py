"""Skeletons as a picture, for the vision transformers (Cosma, Catruna and Radoi, 2023).

Rows are time, columns are joints, and the channels are x, y and confidence. Pictures are (B, H, W, C).
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gaitmodels.data.normalise import pair, with_neck
from gaitmodels.encoders.blocks import BatchNorm, in_f32, in_pieces
from gaitmodels.skeleton import ANKLES, EARS, ELBOWS, EYES, HIPS, JOINTS, KNEES, NOSE, SHOULDERS, WRISTS

SIDE = 64
NECK, PELVIS, SPINE = range(len(JOINTS), len(JOINTS) + 3)
Upsampling = Literal["bicubic", "bilinear", "linear", "linear-flat", "deconv", "deconv-2d"]


def _visit(root: int, *kinds: list[int]) -> list[int]:
    """From `root` out along the left limb and back, then the right."""
    limbs = zip(*kinds, strict=True)
    return [root, *(joint for limb in limbs for joint in (*limb, *limb[-2::-1], root))]


#: The tree-structure skeleton image: a depth-first tour, so that neighbouring columns are neighbouring joints.
TSSI = [
    SPINE,
    *_visit(PELVIS, HIPS, KNEES, ANKLES),
    SPINE,
    *_visit(NECK, SHOULDERS, ELBOWS, WRISTS),
    *_visit(NOSE, EYES, EARS),
    NECK,
    SPINE,
]


class SkeletonImage(nn.Module):
    columns: Tensor

    def __init__(self, frames: int, upsampling: Upsampling, tssi: bool) -> None:
        """Without `tssi`, and for `linear-flat`, the columns are the 17 joints and the neck."""
        super().__init__()
        columns = TSSI if tssi and upsampling != "linear-flat" else list(range(NECK + 1))
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.norm = BatchNorm(3)
        self.lengthen = Resize(frames, "bilinear" if upsampling == "bilinear" else "bicubic")
        self.upsampling, self.widen = upsampling, _widener(len(columns), upsampling)

    def forward(self, poses: Tensor) -> Tensor:
        """(B, T, 17, 3) -> (B, 64, 64, 3)"""
        joints, pelvis = with_neck(poses), pair(poses, HIPS).mean(2, keepdim=True)
        x = torch.cat([joints, pelvis, (joints[:, :, NECK:] + pelvis) / 2], 2).index_select(2, self.columns)
        x = self.norm(x.flatten(0, 2)).view_as(x)
        x = in_f32(self.lengthen, x.permute(0, 3, 2, 1)).transpose(2, 3)  # (B, 3, 64, columns)
        if self.upsampling == "linear-flat":
            return in_f32(self.widen, x.permute(0, 2, 3, 1).flatten(2)).unflatten(2, (SIDE, 3))
        if self.upsampling == "deconv":
            return in_f32(self.widen, x.flatten(0, 1)).unflatten(0, (-1, 3)).permute(0, 2, 3, 1)
        return in_f32(self.widen, x).permute(0, 2, 3, 1)


class Resize(nn.Module):
    """Interpolates the last axis to 64, with aligned corners, as one matrix product."""

    matrix: Tensor

    def __init__(self, size: int, mode: str) -> None:
        super().__init__()
        matrix = F.interpolate(torch.eye(size)[None, None], (size, SIDE), mode=mode, align_corners=True)[0, 0]
        self.register_buffer("matrix", matrix, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.matrix


def _widener(columns: int, upsampling: Upsampling) -> nn.Module:
    growth = SIDE - columns
    match upsampling:
        case "linear":  # along the joints
            return nn.Linear(columns, SIDE)
        case "linear-flat":  # on each whole skeleton
            return nn.Linear(3 * columns, 3 * SIDE)
        case "deconv":  # along the joints, with frames as channels
            return nn.ConvTranspose1d(SIDE, SIDE, growth + 1)
        case "deconv-2d":
            first = nn.ConvTranspose2d(3, 8, (3, growth // 2 + 1), padding=(1, 0))
            return nn.Sequential(first, nn.GELU(), nn.ConvTranspose2d(8, 3, (3, growth - growth // 2 + 1), 1, (1, 0)))
    return Resize(columns, upsampling)


class Patches(nn.Module):
    """Embeds each patch: (B, H, W, C) -> (B, H / height, W / width, D)."""

    def __init__(self, channels: int, height: int, width: int, outputs: int) -> None:
        super().__init__()
        if min(height, width) < 1 or SIDE % height or SIDE % width:
            raise ValueError(f"a patch's height and width must divide {SIDE}")
        self.size, values = (height, width), channels * height * width
        self.embed = nn.Sequential(nn.LayerNorm(values), nn.Linear(values, outputs), nn.LayerNorm(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return self.embed(tiles(x, *self.size).flatten(3)).float()


def tiles(x: Tensor, height: int, width: int) -> Tensor:
    """(B, H, W, C) -> (B, H / height, W / width, height, width, C)"""
    return x.unflatten(2, (-1, width)).unflatten(1, (-1, height)).transpose(2, 3)


def untiled(x: Tensor) -> Tensor:
    return x.transpose(2, 3).flatten(3, 4).flatten(1, 2)


def convolve(layer: nn.Module, x: Tensor) -> Tensor:
    """Applies a layer that wants its channels first."""
    return layer(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def fit_window(side: int, grid: tuple[int, int]) -> tuple[int, int]:
    """A square window, cut down where the grid of tokens is smaller."""
    if side < 1 or SIDE % side or not min(grid):
        raise ValueError(f"windows must divide {SIDE}, and patches must leave a token for the last stage")
    return min(side, grid[0]), min(side, grid[1])


class ImageNetwork(nn.Module):
    """What the five vision transformers share. Each adds `see`, from a picture to its embedding."""

    def __init__(self, frames: int, upsampling: Upsampling, tssi: bool, embedding: int) -> None:
        super().__init__()
        self.image, self.embedding = SkeletonImage(frames, upsampling, tssi), embedding

    def forward(self, poses: Tensor) -> Tensor:
        return in_pieces(self.see, self.image(poses))

    def see(self, image: Tensor) -> Tensor:
        raise NotImplementedError
