"""Spreads a study's design into cells, each with a job for every seed and fold."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import torch

from gaitmodels.data.clean import Cleaning
from gaitmodels.encoders.bundle import Bundle
from gaitmodels.encoders.networks import make_network
from gaitmodels.errors import CallError
from gaitmodels.training.batches import Sampler
from gaitmodels.training.cookbook import load_recipe
from gaitmodels.training.recipe import Recipe
from gaitmodels.training.split import Exposure, split
from pipeline import leaks, packing
from pipeline.studies import splits
from pipeline.studies.arms import Arm
from pipeline.studies.design import MODEL, POSE, START, Design, Level, Start
from pipeline.studies.jobs import Job, Training, Walks, Workshop
from pipeline.wording import some

MAX_JOBS = 20_000
NAMES = {"shipped": "zero-shot", "trained": "trained", "scratch": "from scratch"}
#: Every training person is trained on, and no score is looked at before the test.
_ALWAYS = {"validation": {"people": 0, "walks": 0}}


@dataclass(frozen=True)
class Setting:
    """A cell, before it has data."""

    levels: dict[str, str]  # by axis
    start: Start
    pretraining: str = ""  # the set's name
    recipe: Recipe | None = None  # of the training on the study's data
    before: Recipe | None = None  # of the pretraining
    walks: int = 0
    fraction: float = 1.0


@dataclass(frozen=True, eq=False)
class Cell:
    levels: dict[str, str]  # by axis
    arm: Arm
    jobs: list[list[Job]]  # by seed, then by fold

    @property
    def trainings(self) -> list[Training]:
        """Each job's, after its pretraining."""
        last = [job.encoder for seed in self.jobs for job in seed if isinstance(job.encoder, Training)]
        return [own for training in last for own in (training.start, training) if own]


def settings(
    design: Design, sets: Sequence[str], encoder: str, steps: int | None, only: Mapping[str, Sequence[str]], device: str
) -> list[Setting]:
    """Wrong recipes and options are refused here, before any data is read."""
    starts: dict[str, tuple[Start, str]] = {}
    for start in design.starts:
        if start in NAMES:
            starts[NAMES[start]] = start, ""
        else:
            starts |= {f"{start} from {name}": (start, name) for name in sets}
    if not starts:
        raise CallError("Each start of this study is from a pretraining. Give its data with --pretrain.")
    models = design.models or [load_recipe(design.recipe, None, device, [design.changes]).encoder.model]
    axes = _only({MODEL: dict.fromkeys(models), START: starts, **design.axes}, only)
    if (count := math.prod(map(len, axes.values())) * design.seeds) > MAX_JOBS:
        raise CallError(f"The study has {count:,} runs, and the limit is {MAX_JOBS:,}. Choose some with --only.")
    found, make = [], _recipes(design, steps, device)
    for names in product(*axes.values()):
        levels = dict(zip(axes, names, strict=True))
        (start, source), own = starts[levels[START]], [design.axes[axis][levels[axis]] for axis in design.axes]
        if start == "shipped":  # no axis changes it
            spec = Bundle.load(encoder).spec
            setting = Setting(dict.fromkeys(levels, "") | {MODEL: spec.model, START: levels[START]}, start)
            found += [setting] * (setting not in found)
            continue
        recipe = before = None
        if source:
            name = design.pretraining.get(source.casefold(), next(iter(design.pretraining.values()), design.recipe))
            before = replace(make(name, levels[MODEL], own, 1), labelled=False, init="")
        if start != "zero-shot":
            recipe = make(design.recipe, levels[MODEL], own, design.length)
            recipe = recipe if start == "trained" else replace(recipe, init="", encoder=(before or recipe).encoder)
        walks = min((level.walks for level in own if level.walks), default=0)
        found.append(Setting(levels, start, source, recipe, before, walks, math.prod(level.fraction for level in own)))
    return found


class Planner:
    """Gives settings their walks, once the arms are ready."""

    def __init__(
        self,
        design: Design,
        arms: Sequence[Arm],
        sets: Mapping[str, Arm],
        encoder: str,
        workshop: Workshop,
        trains: bool,
    ) -> None:
        self.design, self.arms, self.sets, self.encoder, self.workshop = design, arms, sets, encoder, workshop
        #: What each arm cannot use under each kind of cleaning. With one arm, evaluation leaves those out by itself.
        self.unusable: dict[Cleaning, dict[str, dict[str, str]]] = {}
        self.splits = splits.divide(arms, design.folds, trains=trains)
        self._walks, self._labels = cache(Arm.walks), arms[0].labels
        self._pretraining = {name: own.walks(set(own.keys.values()), "folder") for name, own in sets.items()}
        self._shipped = Bundle.load(encoder).spec.cleaning
        self._weights = cache(lambda init: Bundle.load(init).sha256 if init else "")
        tested = [self._labels[key] for own in self.splits for key in own.test]
        for name, own in sets.items():
            exposure = Exposure(identities=sorted({walk.identity for walk in own.listing.labels}))
            if met := leaks.History(name, exposure).met(tested):
                raise CallError(f"The pretraining set {name} has test people: {some(sorted(met))}. Pretrain on others.")

    def cells(self, wanted: Sequence[Setting]) -> list[Cell]:
        found = []
        for setting in wanted:
            seeds = range(1 if setting.start == "shipped" else self.design.seeds)
            jobs = [[list(self._jobs(setting, seed, own)) for own in self.splits] for seed in seeds]
            for row, arm in enumerate(self.arms):
                own = [[fold[row] for fold in seed] for seed in jobs]
                found.append(Cell({POSE: arm.name, **setting.levels}, arm, own))
        return found

    def _jobs(self, setting: Setting, seed: int, whole: splits.Split) -> Iterator[Job]:
        """One for each arm."""
        recipe, before = (own and replace(own, seed=own.seed + seed) for own in (setting.recipe, setting.before))
        last = recipe or before
        lost = self._lost(last.encoder.cleaning if last else self._shipped)
        start = Training(self._pretraining[setting.pretraining], before) if before else None
        keys = splits.fewer(self._labels, whole.training - lost, setting.walks, setting.fraction, seed)
        if recipe and not recipe.schedule.steps and len(self.arms) > 1:
            recipe = self._in_steps(recipe, self._walks(self.arms[0], keys))
        for arm in self.arms:
            own = Training(self._walks(arm, keys), recipe, start, self._weights(recipe.init)) if recipe else start
            yield Job(own or self.encoder, self._walks(arm, whole.test - lost))

    def _lost(self, cleaning: Cleaning) -> set[str]:
        if len(self.arms) > 1 and cleaning not in self.unusable:
            self.unusable[cleaning] = splits.unusable(self.arms, cleaning, self.workshop.workers)
        lost = {key for own in self.unusable.get(cleaning, {}).values() for key in own}
        if any(own.test <= lost for own in self.splits):
            arm, reasons = max(self.unusable[cleaning].items(), key=lambda item: len(item[1]))
            key, reason = next(iter(reasons.items()))
            raise CallError(
                f"No test walk is usable in every arm. {arm} loses {len(reasons):,}, such as {key}: {reason}."
            )
        return lost

    def _in_steps(self, recipe: Recipe, walks: Walks) -> Recipe:
        """An epoch counts tracks, and one estimator may cut a walk in two. So the first arm's epoch serves all."""
        files = self.arms[0].listing.only(walks=walks.names).files
        how = recipe.encoder.cleaning, recipe.labelled, self.workshop.workers, packing.SUBSET
        store = packing.packed(walks.folder, files, *how)
        epoch = Sampler(store, split(store, recipe, Exposure()), recipe.batch).epoch
        return replace(recipe, schedule=replace(recipe.schedule, steps=epoch * recipe.schedule.epochs))


def _only(axes: Mapping[str, Collection[str]], only: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    for axis, levels in only.items():
        if axis not in axes:
            raise CallError(f"--only names the axis {axis}. Choose from: {', '.join(axes)}.")
        if unknown := [level for level in levels if level not in axes[axis]]:
            raise CallError(f"The axis {axis} has no level {some(unknown)}. Choose from: {', '.join(axes[axis])}.")
    return {axis: [level for level in own if level in only.get(axis, own)] for axis, own in axes.items()}


def _recipes(design: Design, steps: int | None, device: str) -> Callable[[str, str, Sequence[Level], float], Recipe]:
    """Makes a cell's recipe from a name, a model, its levels and a length. Many cells share one."""
    made: dict[str, Recipe] = {}

    def recipe(name: str, model: str, levels: Sequence[Level], length: float) -> Recipe:
        changes = [own for level in levels for own in (level.changes, {"encoder": {"options": level.options}})]
        if (key := repr((name, model, changes))) not in made:
            made[key] = load_recipe(name, model, device, [design.changes, *changes, _ALWAYS])
            if not made[key].batch.people:
                raise CallError(f"The recipe {name} trains on simulated people alone, and a study trains on its data.")
            with torch.device("meta"):  # it checks the options, and makes no weights
                make_network(made[key].encoder)
        own = made[key].schedule
        own = replace(own, steps=math.ceil(length * own.steps), epochs=math.ceil(length * own.epochs))
        return replace(made[key], schedule=replace(own, steps=steps or own.steps or design.steps * (not own.epochs)))

    return recipe
