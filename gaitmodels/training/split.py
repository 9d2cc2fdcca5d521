"""Decides which walks are trained on, which are scored, and which people stay strangers."""

from dataclasses import dataclass, field

import numpy as np

from gaitmodels.data.store import Store
from gaitmodels.errors import GaitpipeError
from gaitmodels.training.recipe import Recipe

#: Validation is kept this small, so that it costs little and withholds little of a large data set.
MAX_PEOPLE, MAX_ENROLLED, MAX_PROBES = 100, 8, 4


@dataclass(frozen=True, eq=False)
class Split:
    """People are numbers here, and walks are places in the store."""

    names: list[str]  # by person; empty where each walk is a person of its own
    owners: np.ndarray  # (W,) each walk's person
    training: np.ndarray  # walks, by person
    strangers: list[int]  # people who are not trained on
    single: list[int] = field(default_factory=list)  # people who are left out, since they have one walk
    enrolled: list[int] = field(default_factory=list)  # walks that validation matches against
    probes: list[int] = field(default_factory=list)  # walks that it scores


def split(store: Store, recipe: Recipe) -> Split:
    """The same for the same store and seed. It raises where there is too little to train on."""
    rng = np.random.default_rng(recipe.seed)
    return _by_person(store, recipe, rng) if recipe.labelled else _by_walk(len(store), recipe, rng)


def _by_walk(count: int, recipe: Recipe, rng: np.random.Generator) -> Split:
    if count < 2:
        raise GaitpipeError(f"Training needs two usable tracks, and there are {count}. Extract more footage.")
    strangers = _held_out(np.arange(count), recipe.validation.people, rng)
    return Split([], np.arange(count), np.delete(np.arange(count), strangers), strangers)


def _by_person(store: Store, recipe: Recipe, rng: np.random.Generator) -> Split:
    files = store.origins[:, 0]
    people = [str(store.sources[file].person) for file in files]
    number = {name: place for place, name in enumerate(sorted(set(people)))}
    owners = np.array([number[name] for name in people], int)
    counts = np.bincount(owners, minlength=len(number))
    needed = 1 if recipe.batch.views > 1 else 2
    usable, single = np.flatnonzero(counts >= needed), np.flatnonzero(counts < needed).tolist()
    if len(usable) < 2:
        raise GaitpipeError(
            f"Training needs two people with {'a usable walk' if needed == 1 else 'two usable walks'} each, and there "
            f"{'is one' if len(usable) else 'are none'}. Add clips, or pass --unlabelled to learn from the tracks "
            "alone. `gaitpipe enroll` needs no training."
        )
    strangers = _held_out(usable, recipe.validation.people, rng)
    trained = np.isin(owners, np.setdiff1d(usable, strangers))
    strangers += single[:MAX_PEOPLE] if recipe.validation.people else []
    others = rng.permutation(np.setdiff1d(usable, strangers))[:MAX_PEOPLE].tolist()

    enrolled, probes = [], []
    for person in sorted(strangers + others) if strangers or recipe.validation.walks else ():
        walks = rng.permutation(np.flatnonzero(owners == person))
        # Passes of one file share their clothes and their camera, so whole files are left out where there are several.
        units = files[walks] if np.ptp(files[walks]) else walks
        distinct = list(dict.fromkeys(units))
        taken = np.clip(round(recipe.validation.walks * len(distinct)), 1, MAX_PROBES)
        left_out = np.isin(units, distinct[:taken]) & (len(distinct) > 1 and recipe.validation.walks > 0)
        trained[walks[left_out]] = False
        enrolled += walks[~left_out][:MAX_ENROLLED].tolist()
        probes += walks[left_out][:MAX_PROBES].tolist()
    training = np.flatnonzero(trained)
    by_person = training[np.argsort(owners[training], kind="stable")]
    return Split(list(number), owners, by_person, strangers, single, enrolled, probes)


def _held_out(people: np.ndarray, share: float, rng: np.random.Generator) -> list[int]:
    """Nobody, where that would leave fewer than three."""
    count = np.clip(round(share * len(people)), 1, MAX_PEOPLE) if share and len(people) > 3 else 0
    return sorted(rng.choice(people, count, replace=False).tolist())
