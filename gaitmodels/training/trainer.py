"""An encoder with everything that trains it, one step at a time."""

import os
import shutil
from collections import defaultdict
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gaitmodels import ranks
from gaitmodels.encoders.encoder import Encoder
from gaitmodels.errors import GaitpipeError
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.walkers import Walkers
from gaitmodels.training.batches import Batch, Batches
from gaitmodels.training.losses import Objective
from gaitmodels.training.optimise import make_optimisers, rate_share

State = dict[str, Tensor]


class Trainer:
    def __init__(self, batches: Batches) -> None:
        """It starts from random weights. Call `measure` or `load` next."""
        self.batches, self.recipe, self.device = batches, batches.recipe, batches.device
        with torch.random.fork_rng([]):
            torch.manual_seed(self.recipe.seed)
            self.encoder = Encoder(self.recipe.encoder).to(self.device)
            self.objective = Objective(self.recipe.loss, self.encoder.network.embedding).to(self.device)
        self.model = nn.ModuleDict({"encoder": self.encoder, "objective": self.objective})
        self.parameters = list(self.model.parameters())
        self.bf16 = self.recipe.optimiser.mixed_precision and _has_bf16(self.device)
        self.optimisers = make_optimisers(self.encoder.network, self.objective, self.recipe, self.bf16)
        self._ahead: dict[int, Batch] = {}
        self.network = torch.compile(self.encoder.network) if _compiles(self.device) else self.encoder.network

    @torch.no_grad()
    def measure(self) -> None:
        """Set the statistics that are measured and not learned."""
        first = self.batches(0)
        sample = [first, *map(self.batches, range(1, 512 // len(first.poses)))]
        self.encoder.network.measure(torch.cat([batch.poses[batch.present] for batch in sample]))
        if self.recipe.encoder.features:
            dice, features = Dice(self.recipe.seed, self.device), self.encoder.features
            crowds = (self.batches.simulated(Walkers.sample(64, dice), dice) for _ in range(16))
            features.fit(torch.cat([features.measure(*crowd).unflatten(0, (64, -1)) for crowd in crowds]))

    def backward(self, batch: Batch, step: int) -> Tensor:
        """Set the gradients. Returns the contrastive loss and their norm, and does not wait for a GPU."""
        self.model.train().zero_grad()
        seed = np.random.SeedSequence([self.recipe.seed, step, ranks.rank()])
        torch.manual_seed(int(seed.generate_state(1)[0]))  # for dropout
        own = ranks.own_rows(len(batch.poses))
        try:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
                embeddings = self.network(batch.poses[own], batch.present[own])
            contrast, loss = self.objective(ranks.gathered(embeddings.float(), len(batch.poses)), batch)
            loss.backward()
        except torch.OutOfMemoryError as error:
            raise GaitpipeError(
                f"{len(batch.poses[own])} clips a step do not fit in {self.device}'s memory. "
                "Lower the recipe's batch, or share it among more GPUs."
            ) from error
        ranks.average_gradients(self.parameters)
        norm = nn.utils.clip_grad_norm_(self.parameters, self.recipe.optimiser.clip or torch.inf)
        return torch.stack([contrast.detach(), norm])

    def update(self, share: float) -> None:
        """Apply the gradients, at this share of the peak learning rate."""
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * share
            optimiser.step()

    def step(self, step: int) -> Tensor:
        """A whole step of the recipe's schedule. Returns what `backward` does."""
        result = self.backward(self._ahead.get(step) or self.batches(step), step)
        self._ahead = {step + 1: self.batches(step + 1)}  # made while a GPU is still busy
        self.update(rate_share(self.recipe.schedule, step))
        return result

    def state(self) -> State:
        """A copy of all that the next step depends on."""
        tensors = self.model.state_dict()
        for number, optimiser in enumerate(self.optimisers):
            for index, values in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser.{number}.{index}.{name}": value for name, value in values.items()}
        return {key: value.clone(memory_format=torch.contiguous_format) for key, value in tensors.items()}

    def load(self, state: State) -> None:
        self.model.load_state_dict({key: value for key, value in state.items() if not key.startswith("optimiser.")})
        for number, optimiser in enumerate(self.optimisers):
            own: dict[int, Any] = defaultdict(dict)
            for key, value in state.items():
                if key.startswith(f"optimiser.{number}."):
                    index, name = key.split(".")[2:]
                    own[int(index)][name] = value.clone()
            optimiser.load_state_dict({**optimiser.state_dict(), "state": dict(own)})


def _compiles(device: torch.device) -> bool:
    """It needs Triton, and Triton needs a C compiler. On a CPU it would outlast most runs."""
    tools = find_spec("triton") and any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang")))
    return device.type == "cuda" and bool(tools) and torch.cuda.get_device_capability(device) >= (7, 0)


def _has_bf16(device: torch.device) -> bool:
    """Where it is only emulated, it is far slower than f32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    cpu = torch.cpu.get_capabilities()
    return bool(cpu.get("avx512_bf16") or cpu.get("amx_bf16"))
