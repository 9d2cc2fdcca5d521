"""Puts a walk in front of a perspective camera."""

import math
from dataclasses import dataclass, fields
from typing import Self

import torch
from torch import Tensor

from gaitmodels.simulate.dice import Dice

WAIST = 1.0  # metres; a camera with no elevation is at this height


@dataclass(frozen=True, eq=False)
class Views:
    """Where each walk lies before its camera. Every field is (N,); angles are radians."""

    heading: Tensor  # half way through: 0 crosses the picture to the right, pi / 2 comes at the camera
    turning: Tensor  # radians a second
    distance: Tensor  # metres along the ground, half way through
    elevation: Tensor  # of the camera, seen from the walker's waist
    offset: Tensor  # metres to the right of the camera's aim, half way through
    aim: Tensor  # how far the camera points above the waist
    roll: Tensor
    pan: Tensor  # 1 where the camera follows the walker, 0 where it is fixed

    @classmethod
    def sample(cls, count: int, dice: Dice) -> Self:
        """Any view, and most often the side view that people choose when they film a walk on purpose."""
        side = math.pi * dice.chance(0.5, count) + 0.15 * dice.normal(count)
        high = dice.chance(0.3, count)
        distance = dice.log_uniform(3.5, 25, count)
        return cls(
            heading=torch.where(dice.chance(0.45, count), side, dice.uniform(0, 2 * math.pi, count)),
            turning=dice.normal(count) * torch.where(dice.chance(0.15, count), 0.25, 0.03),
            distance=distance,
            elevation=torch.where(high, dice.uniform(0.1, 0.7, count), dice.uniform(-0.05, 0.25, count)),
            offset=distance * 0.13 * dice.normal(count),
            aim=0.07 * dice.normal(count),
            roll=0.025 * dice.normal(count),
            pan=dice.chance(0.15, count).float(),
        )

    def __getitem__(self, rows: Tensor | list[int]) -> Self:
        return type(self)(**{field.name: getattr(self, field.name)[rows] for field in fields(self)})


def project(points: Tensor, speed: Tensor, views: Views, fps: float) -> Tensor:
    """(N, T, P, 3) treadmill positions -> (N, T, P, 3): x right and y down in focal lengths, and depth in metres."""
    heading, turning, distance, elevation, offset, aim, roll, pan = (
        getattr(views, field.name)[:, None, None] for field in fields(views)
    )
    frames = points.shape[1]
    times = (torch.arange(frames, device=points.device)[:, None] - (frames - 1) / 2) / fps
    chord, travel = heading + turning * times / 2, speed[:, None, None] * times
    heading = heading + turning * times
    path_right, path_away = offset + travel * chord.cos(), distance - travel * chord.sin()

    forward, up, rightward = points.unbind(-1)
    right = path_right + forward * heading.cos() - rightward * heading.sin()
    away = path_away - forward * heading.sin() - rightward * heading.cos()
    down = WAIST + distance * elevation.tan() - up

    right, away = _rotate(right, away, pan * torch.atan2(path_right, path_away))
    down, away = _rotate(down, away, elevation - aim)
    right, down = _rotate(right, down, roll)
    away = away.clamp(min=0.3)
    return torch.stack([right / away, down / away, away], -1)


def _rotate(a: Tensor, b: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = angle.cos(), angle.sin()
    return a * cos - b * sin, a * sin + b * cos
