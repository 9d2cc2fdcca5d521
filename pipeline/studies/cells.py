"""Makes a cell of each setting and arm, with a job for every seed and fold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from gaitmodels.data.clean import Cleaning
from gaitmodels.encoders.bundle import Bundle
from gaitmodels.errors import CallError
from gaitmodels.training.batches import Sampler
from gaitmodels.training.recipe import Recipe
from gaitmodels.training.split import Exposure, split
from pipeline import leaks, packing
from pipeline.studies import splits
from pipeline.studies.arms import Arm
from pipeline.studies.design import POSE, Design
from pipeline.studies.jobs import Job, Training, Walks, Workshop
from pipeline.studies.settings import Setting
from pipeline.wording import some


@dataclass(frozen=True, eq=False)
class Cell:
    levels: dict[str, str]  # by axis
    arm: Arm
    jobs: list[list[Job]]  # by seed, then by fold

    @property
    def trainings(self) -> list[Training]:
        """Each job's, after its pretraining."""
        last = [job.training for seed in self.jobs for job in seed if job.training]
        return [own for training in last for own in (training.start, training) if own]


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
        self._unusable: dict[Cleaning, dict[str, dict[str, str]]] = {}
        self.splits = splits.divide(arms, design.folds, trains=trains)
        self._walks, self._labels = cache(Arm.walks), arms[0].labels
        self._pretraining = {name: own.walks(own.labels, "folder") for name, own in sets.items()}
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

    def left_out(self) -> dict[tuple[str, str], str]:
        """Why an arm cannot use a walk, by the walk's key and the arm's name."""
        arms = (pair for each in self._unusable.values() for pair in each.items())
        return {(key, arm): reason for arm, own in arms for key, reason in own.items()}

    def _lost(self, cleaning: Cleaning) -> set[str]:
        if len(self.arms) > 1 and cleaning not in self._unusable:
            self._unusable[cleaning] = splits.unusable(self.arms, cleaning, self.workshop.workers)
        lost = {key for own in self._unusable.get(cleaning, {}).values() for key in own}
        if any(own.test <= lost for own in self.splits):
            arm, reasons = max(self._unusable[cleaning].items(), key=lambda item: len(item[1]))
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
