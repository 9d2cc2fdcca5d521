"""The networks by name. Each maps (B, T, 17, 3) normalised poses and (B, T) presence to (B, its `embedding`)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from gaitmodels.config import as_whole, parse
from gaitmodels.encoders.blocks import Standardise
from gaitmodels.encoders.catalog import MAKERS, MODELS
from gaitmodels.encoders.spec import EncoderSpec
from gaitmodels.encoders.strider import Strider
from gaitmodels.errors import CallError
from gaitmodels.skeleton import JOINTS

MAX_OPTION, MAX_WEIGHTS = 8192, 300_000_000
PAPERS: dict[str, Callable[..., nn.Module]] = {
    name: resolve_name(f"{__package__}.{maker}") for name, maker in MAKERS.items()
}


def check_model(name: object) -> None:
    if name not in MODELS:
        raise CallError(f"There is no model {name}. Choose from: {', '.join(MODELS)}.")


def make_network(spec: EncoderSpec) -> "Strider | Looped":
    check_model(spec.model)
    where = f"The options of {spec.model}"
    with _limited(spec.options, where):
        if spec.model in PAPERS:
            network: Strider | Looped = Looped(parse(PAPERS[spec.model], spec.options, where, spec.frames), spec)
        else:
            network = parse(Strider, spec.options, where)
    if not all(parameter.numel() for parameter in network.parameters()):
        raise CallError(f"{where} leave a layer with a size of 0.")
    return network


@contextmanager
def _limited(options: dict[str, Any], where: str) -> Iterator[None]:
    """Stops building a network that would fill the memory. A layer is counted before its weights are drawn."""
    for key, value in options.items():
        sizes = map(as_whole, value if isinstance(value, list | tuple) else [value])
        if any(type(size) is int and size > MAX_OPTION for size in sizes):
            raise CallError(f"{where}: {key} is above the limit of {MAX_OPTION:,}.")
    total = 0

    def count(module: nn.Module, name: str, weights: Tensor) -> None:
        nonlocal total
        if (total := total + weights.numel()) > MAX_WEIGHTS:
            raise CallError(f"{where} make a network of more than the limit of {MAX_WEIGHTS:,} weights.")

    with register_module_parameter_registration_hook(count):
        yield


class Looped(nn.Module):
    """Fills each clip by repeating the frames that are present, for a network that reads them all."""

    def __init__(self, body: nn.Module, spec: EncoderSpec) -> None:
        super().__init__()
        self.standardise = Standardise(len(JOINTS) * 3) if spec.normalising.standardise else None
        self.body = body
        self.embedding = cast(int, body.embedding)

    def measure(self, poses: Tensor) -> None:
        """Fit the input's statistics to (N, 17, 3) poses."""
        if self.standardise:
            self.standardise.fit(poses.flatten(1))

    def forward(self, poses: Tensor, present: Tensor) -> Tensor:
        values = self.standardise(poses.flatten(2)) if self.standardise else poses.flatten(2)
        seen = present.float().cumsum(1)
        middles, count = torch.ones_like(seen).cumsum(1) - 0.5, seen[:, -1:].clamp(min=1)
        # Half way between whole numbers, because OpenVINO's 50 % 50 is sometimes 50.
        wanted = middles - (middles / count).floor() * count
        source = (seen[:, None, :-1] < wanted[..., None]).sum(2)
        return self.body(values.gather(1, source[..., None].expand_as(values)).unflatten(2, (len(JOINTS), 3)))
