"""Optimisers, and the learning rate of each layer at each step."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from gaitmodels.encoders.blocks import Block
from gaitmodels.training.losses import Objective
from gaitmodels.training.recipe import Recipe, Schedule


def rate_share(schedule: Schedule, step: int) -> float:
    """Of the peak learning rate."""
    if schedule.shape == "cosine":
        rise = min((step + 1) / max(schedule.warmup * schedule.steps, 1), 1)
        height = rise * (1 + math.cos(math.pi * step / schedule.steps)) / 2
    else:
        epoch = (
            step * schedule.epochs // schedule.steps if schedule.per_epoch else step * schedule.epochs / schedule.steps
        )
        height = (1 - abs(epoch / schedule.half_cycle % 2 - 1)) * schedule.decay**epoch
    return schedule.floor + (1 - schedule.floor) * height


def make_optimisers(
    network: nn.Module, objective: Objective, recipe: Recipe, bf16: bool
) -> list[torch.optim.Optimizer]:
    """Each group of parameters has the key `peak`, its highest learning rate."""
    settings = recipe.optimiser
    rate, decay = (recipe.tuning.rate, recipe.tuning.layer_decay) if recipe.init else (1, 1)
    layers = list(_layers(network))
    shares: dict[Tensor, float] = {parameter: rate * decay ** (layers[-1][1] - depth) for parameter, depth in layers}
    shares |= dict.fromkeys(objective.project.parameters(), rate) | {objective.reader: 1}

    def groups(chosen: Iterable[Tensor]) -> list[dict[str, Any]]:
        by_share = defaultdict(list)
        for parameter in chosen:
            by_share[shares[parameter]].append(parameter)
        return [{"params": own, "peak": share * settings.learning_rate} for share, own in by_share.items()]

    if settings.kind != "muon":
        kind = torch.optim.AdamW if settings.kind == "adamw" else torch.optim.Adam
        return [kind(groups(shares), weight_decay=settings.weight_decay, fused=True)]
    # Muon is for the hidden matrices; AdamW takes the thin ones at the input, and the rest.
    linear = [layer.weight for layer in network.modules() if isinstance(layer, nn.Linear)]
    hidden = dict.fromkeys(weight for weight in linear if min(weight.shape) >= 16)
    adamw = torch.optim.AdamW(
        groups([p for p in shares if p not in hidden]), betas=(0.9, 0.98), weight_decay=0, fused=True
    )
    return [adamw, Muon(groups(hidden), settings.weight_decay, bf16)] if hidden else [adamw]


def _layers(network: nn.Module) -> Iterator[tuple[nn.Parameter, int]]:
    """Each parameter with its depth. Networks list their parts from input to output, and a block is one layer."""
    depth = 0
    inside = {part for block in network.modules() if isinstance(block, Block) for part in block.modules()}
    last = [module for module in network.modules() if module in inside][-1:]
    for module in network.modules():
        depth += isinstance(module, Block)
        yield from ((parameter, depth) for parameter in module.parameters(recurse=False))
        depth += module in last


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates (Jordan et al., 2024), as large as AdamW's.

    torch's own always works in bf16, which is 25 times slower than f32 on a CPU that lacks it.
    """

    MOMENTUM = 0.95
    POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # of each Newton-Schulz step

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float, bf16: bool) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})
        self.precision = torch.bfloat16 if bf16 else torch.float32

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        by_shape = defaultdict(list)
        for group in self.param_groups:
            for weight in group["params"]:
                if not (state := self.state[weight]):
                    state["momentum"] = torch.zeros_like(weight)
                state["momentum"].lerp_(weight.grad, 1 - self.MOMENTUM)
                by_shape[weight.shape].append((weight, group, weight.grad.lerp(state["momentum"], self.MOMENTUM)))
        for shape, members in by_shape.items():
            updates = self._orthogonalised(torch.stack([update for *_, update in members]))
            for (weight, group, _), update in zip(members, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update, alpha=-0.2 * math.sqrt(max(shape)) * group["lr"])

    def _orthogonalised(self, x: Tensor) -> Tensor:
        if x.shape[1] > x.shape[2]:
            return self._orthogonalised(x.mT.contiguous()).mT
        a, b, c = self.POLYNOMIAL
        x = (x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)).to(self.precision)
        for _ in range(5):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
        return x
