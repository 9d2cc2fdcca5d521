"""Decides which walks are trained on, which are scored, and which people stay strangers."""

from dataclasses import dataclass, field

import numpy as np

from gaitmodels.data.store import Store
from gaitmodels.errors import GaitpipeError
from gaitmodels.training.recipe import Recipe

#: Validation is kept this small, so that it costs little and withholds little of a large data set.
MAX_PEOPLE, MAX_ENROLLED, MAX_PROBES = 50, 6, 4


@dataclass(frozen=True, eq=False)
class Exposure:
    """What some weights were trained on."""

    people: list[str] = field(default_factory=list)  # names or, where tracks have no labels, files
    walks: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # fingerprints of tracks and videos
    identities: list[str] = field(default_factory=list)  # see `Label.identity`
    untraced: list[str] = field(default_factory=list)  # encoder files whose own training is not on record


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


def split(store: Store, recipe: Recipe, earlier: Exposure) -> Split:
    """The same for the same store and seed. It raises where there is too little to train on.

    What the weights were trained on `earlier` is never scored, and those people are no strangers.
    """
    rng = np.random.default_rng(recipe.seed)
    people = set(earlier.people)
    files, seen = store.origins[:, 0], np.isin(store.origins[:, 2], earlier.walks)
    # A video that was extracted again has other joints, and nothing says which of its tracks were trained on.
    again = np.isin([source.video[0] if source.video else -1 for source in store.sources], earlier.walks)
    again[files[seen]] = False
    seen |= again[files]
    return _by_person(store, seen, people, recipe, rng) if recipe.labelled else _by_walk(seen, recipe, rng)


def _by_walk(seen: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> Split:
    if (count := len(seen)) < 2:
        raise GaitpipeError(f"Training needs two usable tracks, and there are {count}. Extract more footage.")
    strangers = _held_out(np.flatnonzero(~seen), count, recipe.validation.people, rng)
    training = np.delete(np.arange(count), strangers)
    others = rng.choice(training, min(len(training), MAX_PEOPLE), replace=False).tolist()
    return Split([], np.arange(count), training, strangers, enrolled=strangers + others)


def _by_person(store: Store, seen: np.ndarray, known: set[str], recipe: Recipe, rng: np.random.Generator) -> Split:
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
    met = np.union1d(owners[seen], [number[name] for name in known & set(number)])
    strangers = _held_out(np.setdiff1d(usable, met), len(usable), recipe.validation.people, rng)
    trained = np.isin(owners, np.setdiff1d(usable, strangers))
    strangers += np.setdiff1d(single, met)[:MAX_PEOPLE].tolist() if recipe.validation.people else []
    others = rng.permutation(np.setdiff1d(usable, strangers))[:MAX_PEOPLE].tolist()

    enrolled, probes = [], []
    for person in sorted(strangers + others):
        walks = rng.permutation(np.flatnonzero(owners == person))
        # Passes of one file share their clothes and their camera, so whole files are left out where there are several.
        units = files[walks] if np.ptp(files[walks]) else walks
        distinct = list(dict.fromkeys(units))
        fresh = np.array(distinct)[~np.isin(distinct, units[seen[walks]])]
        taken = np.clip(round(recipe.validation.walks * len(distinct)), 1, MAX_PROBES)
        left_out = np.isin(units, fresh[:taken]) & (len(distinct) > 1 and recipe.validation.walks > 0)
        trained[walks[left_out]] = False
        enrolled += walks[~left_out][:MAX_ENROLLED].tolist()
        probes += walks[left_out][:MAX_PROBES].tolist()
    training = np.flatnonzero(trained)
    by_person = training[np.argsort(owners[training], kind="stable")]
    return Split(list(number), owners, by_person, strangers, single, enrolled, probes)


def _held_out(candidates: np.ndarray, people: int, share: float, rng: np.random.Generator) -> list[int]:
    """Nobody, where that would leave fewer than three."""
    count = np.clip(round(share * people), 1, MAX_PEOPLE) if share and people > 3 else 0
    return sorted(rng.choice(candidates, min(count, len(candidates)), replace=False).tolist())
