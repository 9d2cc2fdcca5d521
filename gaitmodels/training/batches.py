"""Training batches of real walks and simulated people. Each depends on the seed and its step alone."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gaitmodels.data import augment
from gaitmodels.data.normalise import Normalise
from gaitmodels.data.store import Store
from gaitmodels.simulate.clips import training_clips
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.walkers import Walkers
from gaitmodels.training.recipe import Batching, Recipe
from gaitmodels.training.split import Split

#: The share of a GPU's memory that the walks may take. Larger stores are read from disk at each step.
ON_GPU = 0.15
ROUND = 64  # batches that are kept to be repeated


@dataclass(frozen=True, eq=False)
class Batch:
    """The real clips come first."""

    poses: Tensor  # (N, T, 17, 3), normalised
    present: Tensor  # (N, T)
    labels: Tensor  # (real clips,) whose each is, on the CPU
    traits: Tensor | None  # (simulated people, traits)


class Sampler:
    def __init__(self, store: Store, split: Split, settings: Batching) -> None:
        self.settings, self.owners = settings, split.owners
        times = np.array([_times(source.condition, settings.oversample) for source in store.sources])
        self.walks = np.repeat(split.training, times[store.origins[split.training, 0]])
        self.bounds = np.flatnonzero(np.diff(split.owners[self.walks], prepend=-1, append=-1))
        people = len(self.bounds) - 1
        wanted = settings.people * settings.walks
        self.size = min(wanted, people * settings.walks if settings.balanced else len(self.walks))

    @property
    def epoch(self) -> int:
        """The steps in which as many walks are drawn as there are."""
        return math.ceil(len(self.walks) / self.size)

    def __call__(self, rng: np.random.Generator) -> np.ndarray:
        """A step's walks. A person's are repeated only when they have too few."""
        if not self.settings.balanced:
            return rng.choice(self.walks, self.size, replace=False)
        each = self.settings.walks
        people = rng.choice(len(self.bounds) - 1, self.size // each, replace=False)
        own = (self.walks[self.bounds[person] : self.bounds[person + 1]] for person in people)
        return np.concatenate([np.resize(rng.permutation(walks), each) for walks in own])


class Batches:
    def __init__(self, recipe: Recipe, data: tuple[Store, Split] | None, device: torch.device) -> None:
        self.recipe, self.device = recipe, device
        self.normalise = Normalise(recipe.encoder.normalising).to(device)
        self._kept: dict[int, Batch] = {}
        self.sampler = Sampler(*data, recipe.batch) if data else None
        if data:
            self.store = data[0]
            memory = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0
            fits = self.store.frames.nbytes < ON_GPU * memory
            self.resident = torch.tensor(self.store.frames, device=device) if fits else None

    def __call__(self, step: int) -> Batch:
        if (repeats := self.recipe.batch.repeats) == 1:
            return self._make(step)
        number = step // (repeats * ROUND) * ROUND + step % ROUND
        if number not in self._kept:
            self._kept.pop(number - ROUND, None)
            self._kept[number] = self._make(number)
        return self._kept[number]

    def _make(self, number: int) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, number])
        dice = Dice(int(rng.integers(2**63)), self.device)
        parts, labels, traits = [], torch.empty(0, dtype=torch.long), None
        if self.sampler:
            walks = self.sampler(rng).repeat(self.recipe.batch.views)
            parts.append(self._real(walks, rng, dice))
            labels = torch.from_numpy(self.sampler.owners[walks])
        if self.recipe.batch.simulated:
            people = Walkers.sample(self.recipe.batch.simulated, dice)
            parts.append(self.simulated(people, dice))
            traits = people.traits()
        poses, present = map(torch.cat, zip(*parts, strict=True))
        return Batch(poses, present, labels, traits)

    def simulated(self, people: Walkers, dice: Dice) -> tuple[Tensor, Tensor]:
        spec = self.recipe.encoder
        return self.normalise(training_clips(people, spec.frames, spec.cleaning, self.recipe.simulation, dice))

    def _real(self, walks: np.ndarray, rng: np.random.Generator, dice: Dice) -> tuple[Tensor, Tensor]:
        store, settings = self.store, self.recipe.augmentation
        stretches = store.stretches.searchsorted(rng.integers(store.walks[walks], store.walks[walks + 1]), "right")
        starts, stops = (torch.from_numpy(store.stretches[index]) for index in (stretches - 1, stretches))
        places, used = augment.crop(
            stops - starts, self.recipe.encoder.frames, settings, Dice(int(rng.integers(2**63)))
        )
        before, after = (self._frames(starts[:, None] + rows.long()) for rows in (places.floor(), places.ceil()))
        clips = augment.between(before, after, self._send(places.frac()), self._send(used))
        poses, present = self.normalise(augment.mirror(clips, settings.mirror, dice))
        return augment.disturb(poses, present, settings, dice), present

    def _frames(self, rows: Tensor) -> Tensor:
        if self.resident is not None:
            return self.resident[self._send(rows)]
        return self._send(torch.from_numpy(self.store.frames[rows.numpy()]))

    def _send(self, values: Tensor) -> Tensor:
        return values.to(self.device, non_blocking=True)


def _times(condition: str, oversample: dict[str, int]) -> int:
    return next((times for start, times in oversample.items() if condition.startswith(start)), 1)
