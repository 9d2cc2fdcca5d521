"""Simulated people: a body, a way of walking, and how that changes from day to day."""

import json
from dataclasses import dataclass, fields, replace
from functools import cache
from importlib.resources import files
from typing import Self

import torch
from torch import Tensor

from gaitmodels.simulate.dice import Dice, constant
from gaitmodels.simulate.layout import BODY, CURVES, GAIT_SIZE, HARMONICS, TERMS

# The motion capture has 45 people, who span few of the ways to walk. So a part of each person's style is drawn
# separately for legs, arms and trunk, and a part separately for every term.
SHARED, BY_PART, BY_TERM = 0.45, 0.45, 0.2  # shares of the measured variance
# Each pace was measured on one day, so its spread holds the day's hurry as well as the person's habit.
OWN_PACE = 0.7
NEXT_PASS = 0.4  # how much a walk changes within a day, where 1 is from day to day


@dataclass(frozen=True, eq=False)
class Population:
    body_mean: Tensor  # (sex, BODY) logarithms
    body_factors: Tensor  # (sex, BODY, BODY)
    pace: tuple[float, float]  # mean and deviation of speed / sqrt(g * leg)
    mean: Tensor  # (GAIT_SIZE,) at the mean pace
    slope: Tensor  # (GAIT_SIZE,) per unit of pace
    between: Tensor  # (factors, GAIT_SIZE) from person to person
    within: Tensor  # (factors, GAIT_SIZE) from stride to stride
    parts: Tensor  # (3, GAIT_SIZE) which terms belong to the legs, the arms and the trunk


@cache
def population(device: torch.device) -> Population:
    data = json.loads((files("gaitmodels.simulate") / "population.json").read_bytes())
    trunk = ("lean", "tilt", "shoulder")
    part = [1 if "arm" in name else 2 if name.startswith(trunk) else 0 for name in CURVES for _ in range(TERMS)]
    return Population(
        body_mean=torch.tensor([sex["mean"] for sex in data["bodies"]], device=device),
        body_factors=torch.tensor([sex["factors"] for sex in data["bodies"]], device=device),
        pace=tuple(data["gait"].pop("pace")),
        parts=torch.eye(3, device=device)[[*part, 0, 0]].T,
        **{name: torch.tensor(values, device=device) for name, values in data["gait"].items()},
    )


@dataclass(frozen=True, eq=False)
class Walkers:
    body: Tensor  # (N, BODY) metres
    style: Tensor  # (N, GAIT_SIZE) departure from the mean gait at equal pace
    pace: Tensor  # (N,)
    arm_swing: Tensor  # (N, 2) how much of their usual swing the left and right arm have
    elbow_bend: Tensor  # (N, 2) radians beyond the laboratory's relaxed arms
    head: Tensor  # (N, 2) radians: the neck's forward lean, and the face's downward pitch

    @classmethod
    def sample(cls, count: int, dice: Dice) -> Self:
        stats = population(dice.device)
        bodies = stats.body_mean[:, None] + dice.normal(2, count, len(BODY)) @ stats.body_factors
        factors = len(stats.between)
        style = (
            SHARED**0.5 * dice.normal(count, factors) @ stats.between
            + BY_PART**0.5 * (dice.normal(3, count, factors) @ stats.between * stats.parts[:, None]).sum(0)
            + BY_TERM**0.5 * dice.normal(count, GAIT_SIZE) * stats.between.norm(dim=0)
        )
        return cls(
            body=torch.where(dice.chance(0.5, count, 1), bodies[0], bodies[1]).exp(),
            style=style * (1 + 0.15 * stats.parts[1:].sum(0)),  # arms and trunk rest on the fewest adults
            pace=(stats.pace[0] + OWN_PACE * stats.pace[1] * dice.normal(count)).clamp(0.27, 0.6),
            arm_swing=(0.2 * dice.normal(count, 1) + 0.1 * dice.normal(count, 2)).exp(),
            elbow_bend=0.1 * (dice.normal(count, 1) + 0.4 * dice.normal(count, 2)).clamp(max=2.2).exp() - 0.08,
            head=constant((0.2, 0.1), dice.device) + 0.11 * dice.normal(count, 2),
        )

    def __len__(self) -> int:
        return len(self.pace)

    def __getitem__(self, rows: Tensor | slice | list[int]) -> Self:
        return type(self)(**{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    def repeat(self, times: int) -> Self:
        """Each person `times` times in a row."""
        return self[torch.arange(len(self) * times, device=self.pace.device) // times]

    def length(self, name: str) -> Tensor:
        return self.body[:, BODY.index(name)]

    def traits(self) -> Tensor:
        """(N, traits) what sets each person apart and could be seen, each at about unit variance in a large batch."""
        stats = population(self.pace.device)
        gait = stats.mean + (self.pace[:, None] - stats.pace[0]) * stats.slope + self.style
        curves = gait[:, :-2].unflatten(1, (len(CURVES), TERMS))
        slow = torch.cat([curves[..., :3], curves[..., HARMONICS + 1 : HARMONICS + 3]], 2)  # up to twice a stride
        arms = slice(CURVES.index("upper_arm_swing_l"), CURVES.index("lean"))
        slow[:, arms, 1:] *= self.arm_swing.repeat(1, 4)[..., None]
        leg = (self.length("thigh") + self.length("shank")).log()[:, None]
        main = torch.cat(
            [self.body[:, :10].log() - leg, gait[:, -2:-1] + leg / 2, gait[:, -1:], self.elbow_bend, self.head], 1
        )
        traits = torch.cat([slow.flatten(1), main.repeat(1, 3)], 1)
        return (traits - traits.mean(0)) / traits.std(0).clamp(min=1e-6)

    def varied(self, amount: float, dice: Dice) -> Self:
        """The same people on another occasion: 1 for another day, `NEXT_PASS` within a day."""
        stats, count = population(dice.device), len(self)
        hurry = 0.032 * dice.normal(count) * (1 + 1.5 * dice.chance(0.15, count))
        swing = 0.14 * dice.normal(count, 1) + 0.08 * dice.normal(count, 2)
        return replace(
            self,
            style=self.style + 0.7 * amount * dice.normal(count, len(stats.within)) @ stats.within,
            pace=(self.pace + amount * hurry).clamp(0.24, 0.64),
            arm_swing=self.arm_swing * (amount * swing).exp(),
            elbow_bend=(self.elbow_bend + 0.1) * (0.35 * amount * dice.normal(count, 2)).exp() - 0.1,
            head=self.head + amount * constant((0.05, 0.09), dice.device) * dice.normal(count, 2),
        )

    def laden(self, share: float, dice: Dice) -> Self:
        """Some with a bag in one hand, or their hands in their pockets."""
        count = len(self)
        still = dice.chance(share, count, 1) & dice.chance(0.65, count, 2)
        return replace(
            self,
            arm_swing=self.arm_swing * torch.where(still, dice.uniform(0.1, 0.6, count, 2), 1),
            elbow_bend=torch.where(still, dice.uniform(-0.2, 1, count, 1), self.elbow_bend),
        )

    def alike(self, share: float) -> Self:
        """Everyone moved by this share toward the mean of them all."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return type(self)(**{name: value.lerp(value.mean(0), share) for name, value in values.items()})

    def averaged(self, share: Tensor) -> Self:
        """Proportions moved toward the usual ones, as by an estimator that trusts its prior more than the picture."""
        logs = self.body.log()
        odd = logs - population(logs.device).body_mean.mean(0)
        leg = odd[:, : BODY.index("shank") + 1].mean(1, keepdim=True)  # it keeps its length, and so its tempo
        return replace(self, body=(logs - share * (odd - leg)).exp())
