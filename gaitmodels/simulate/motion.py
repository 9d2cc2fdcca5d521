"""Makes simulated people walk: from their joint-angle curves to COCO-17 joints in space."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gaitmodels.simulate.dice import Dice, constant
from gaitmodels.simulate.layout import CURVES, GRAVITY, HARMONICS, SEGMENTS, TERMS
from gaitmodels.simulate.walkers import Walkers, population

#: Laboratories put the elbow's marker on its back, which makes the upper arm seem to trail by about this much.
MARKER_TILT = 0.1


@dataclass(frozen=True, eq=False)
class Motion:
    joints: Tensor  # (N, T, 17, 3) metres as on a treadmill: x forward, y up from the ground, z to the right
    speed: Tensor  # (N,) metres a second


def walk(walkers: Walkers, frames: int, fps: float, dice: Dice) -> Motion:
    stats, count = population(dice.device), len(walkers)
    gait = stats.mean + (walkers.pace[:, None] - stats.pace[0]) * stats.slope + walkers.style
    leg = walkers.length("thigh") + walkers.length("shank")
    period = gait[:, -2].exp() * (leg / GRAVITY).sqrt()
    curves = _curves(walkers, gait, period, frames, fps, dice)

    def curve(name: str) -> Tensor:
        return curves[..., CURVES.index(name), None]  # (N, T, 1)

    def length(name: str) -> Tensor:
        return walkers.length(name)[:, None, None, None]

    side = constant((-1.0, 1.0), dice.device)
    angles = curves[..., : 4 * len(SEGMENTS)].unflatten(-1, (len(SEGMENTS), 2, 2))  # segment, swing or spread, side
    swing, spread = (dict(zip(SEGMENTS, angle.unbind(2), strict=True)) for angle in angles.unbind(3))
    swing["upper_arm"] = swing["upper_arm"] + MARKER_TILT
    # Knees and elbows do not bend backwards.
    swing["shank"] = torch.minimum(swing["shank"], swing["thigh"] + 0.08)
    swing["forearm"] = torch.maximum(swing["forearm"] + walkers.elbow_bend[:, None], swing["upper_arm"])

    def limb(name: str) -> Tensor:
        return length(name) * _direction(swing[name], side * spread[name], up=-1)

    def girdle(name: str) -> Tensor:
        turn, roll = curve(f"{name}_turn"), curve(f"{name}_roll")
        across = torch.stack([turn.sin() * roll.cos(), roll.sin(), turn.cos() * roll.cos()], -1)
        return length(f"{name}_width") / 2 * side[:, None] * across

    pelvis = leg[:, None, None, None] * torch.stack([curve("surge"), curve("rise"), curve("sway")], -1)
    chest = pelvis + length("trunk") * _direction(curve("lean"), curve("tilt"), up=1)
    hips, shoulders = pelvis + girdle("hip"), chest + girdle("shoulder")
    knees, elbows = hips + limb("thigh"), shoulders + limb("upper_arm")
    ankles, wrists = knees + limb("shank"), elbows + limb("forearm")

    lean, pitch = walkers.head[:, None, :, None].unbind(2)
    glance = dice.drift(0.8 * fps, count, frames, 2) * dice.log_uniform(0.03, 0.3, count, 1, 1)
    skull = chest + length("neck") * _direction(lean + 0.5 * curve("lean"), 0.5 * curve("tilt"), up=1)
    face = skull + _face(walkers, pitch + 0.5 * glance[..., :1], glance[..., 1:])

    joints = torch.cat([face, shoulders, elbows, wrists, hips, knees, ankles], 2)
    joints[..., 1] += (walkers.length("ankle_height") - ankles[..., 1].amin(2).mean(1))[:, None, None]
    return Motion(joints, gait[:, -1].exp() * leg / period)


def _curves(walkers: Walkers, gait: Tensor, period: Tensor, frames: int, fps: float, dice: Dice) -> Tensor:
    """(N, T, CURVES). No two strides are quite alike, in timing or in shape."""
    stats, count = population(dice.device), len(walkers)
    tempo = 1 + 0.02 * dice.drift(0.7 * fps, count, frames)
    phase = 2 * math.pi * (dice.uniform(0, 1, count, 1) + tempo.cumsum(1) / (fps * period[:, None]))
    angles = phase[..., None] * torch.arange(1, HARMONICS + 1, device=dice.device)
    basis = torch.cat([torch.ones_like(phase)[..., None], angles.cos(), angles.sin()], -1)  # (N, T, TERMS)

    terms = gait[:, :-2].reshape(count, len(CURVES), TERMS).clone()
    for segment in ("upper_arm", "forearm"):
        first = CURVES.index(f"{segment}_swing_l")
        terms[:, first : first + 4, 1:] *= walkers.arm_swing.repeat(1, 2)[..., None]
    wander = (dice.normal(2, count, len(stats.within)) @ stats.within)[..., :-2].unflatten(-1, (len(CURVES), TERMS))
    weights = 0.35 * dice.drift(0.7 * fps, count, frames, 2).permute(2, 0, 1)[..., None]
    return basis @ terms.mT + (weights * (basis @ wander.mT)).sum(0)


def _direction(forward: Tensor, rightward: Tensor, *, up: int) -> Tensor:
    return torch.stack([forward.sin() * rightward.cos(), up * forward.cos() * rightward.cos(), rightward.sin()], -1)


def _face(walkers: Walkers, pitch: Tensor, yaw: Tensor) -> Tensor:
    """(N, T, 5, 3) nose, eyes and ears, from the point between the ears."""
    device = pitch.device
    length, width, gap = (walkers.length(name)[:, None, None] for name in ("head_length", "head_width", "eye_gap"))
    x = length * constant((0.54, 0.42, 0.42, 0.0, 0.0), device)
    y = length * constant((-0.06, 0.11, 0.11, 0.0, 0.0), device)
    z = gap * constant((0.0, -0.5, 0.5, 0.0, 0.0), device) + width * constant((0.0, 0.0, 0.0, -0.5, 0.5), device)
    x, y = x * pitch.cos() + y * pitch.sin(), y * pitch.cos() - x * pitch.sin()
    return torch.stack([x * yaw.cos() - z * yaw.sin(), y, x * yaw.sin() + z * yaw.cos()], -1)
