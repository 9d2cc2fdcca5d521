"""A run from start to finish: planning it, training, and calibrating the encoder."""

import hashlib
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save

from gaitmodels.data.store import Store
from gaitmodels.encoders.bundle import SHIPPED, Bundle
from gaitmodels.encoders.encoder import Encoder
from gaitmodels.errors import CallError
from gaitmodels.evaluation.calibration import SIMULATED_POSES, Calibration
from gaitmodels.evaluation.matching import calibration_of
from gaitmodels.files import write
from gaitmodels.training import budget, calibrate
from gaitmodels.training.batches import Batches
from gaitmodels.training.folder import Record, Run, Start
from gaitmodels.training.loop import fit
from gaitmodels.training.recipe import Recipe
from gaitmodels.training.split import Exposure, split
from gaitmodels.training.trainer import Trainer
from gaitmodels.training.validate import Examiner, Marks, Score

FEW_SCORES = 10  # of real strangers say nothing
MANY_STRANGERS = 20  # settle the threshold for any estimator
INCIDENTAL = ("device", "gallery", "no_enroll")  # the options that a run may be resumed with anew


class Data:
    """A folder's packed walks, as one recipe divides them."""

    def __init__(
        self, folder: Path, store: Store, recipe: Recipe, earlier: Exposure | None = None, source: Path | None = None
    ) -> None:
        """`source` is what the folder's skeleton files were made from, where the user gave that."""
        self.source = source or folder
        self.folder, self.store, self.split = folder, store, split(store, recipe, earlier or Exposure())
        self.examiner = Examiner(store, self.split, folder, recipe.encoder.cleaning)

    def names(self, people: list[int]) -> list[str]:
        """Where tracks have no labels, their files'."""
        if self.split.names:
            return [self.split.names[person] for person in sorted(set(people))]
        return [self.store.sources[file].file for file in sorted(set(self.store.origins[people, 0].tolist()))]

    def exposure(self) -> Exposure:
        """What training adds."""
        files, _, walks = self.store.origins[self.split.training].T
        sources = [self.store.sources[file] for file in np.unique(files)]
        videos = np.array([mark for source in sources for mark in source.video], np.int64)
        people = self.names(self.split.owners[self.split.training].tolist())
        return Exposure(people, np.append(walks, videos), sorted({own for one in sources for own in one.identities}))


@dataclass(frozen=True)
class Comparison:
    """On the walks that training left out."""

    new: Score
    shipped: Score


def make_trainer(recipe: Recipe, data: Data | None, device: torch.device) -> Trainer:
    return Trainer(Batches(recipe, (data.store, data.split) if data else None, device))


def timed(recipe: Recipe, call: dict[str, Any]) -> bool:
    """Whether minutes set the length. Those of the `call` overrule the recipe's steps and epochs."""
    return "minutes" in call or not (recipe.schedule.steps or recipe.schedule.epochs)


def request(recipe: Recipe, start: Start | None, data: Data | None, call: dict[str, Any]) -> str:
    """Equal for calls that would train the same run."""
    options = sorted(item for item in call.items() if item[0] not in INCIDENTAL)
    words = ascii((options, recipe, data and data.store.digest))
    return hashlib.sha256(words.encode() + save(start.weights if start else {})).hexdigest()


def begin(
    run: Run,
    recipe: Recipe,
    start: Start | None,
    data: Data | None,
    device: torch.device,
    call: dict[str, Any],
    speeds: Path | None = None,
) -> None:
    """Settle the number of steps, and write the first checkpoint. `call` is kept in the record."""
    trainer, record, schedule = make_trainer(recipe, data, device), Record(call), recipe.schedule
    own, earlier = data.exposure() if data else Exposure(), start.exposure if start else Exposure()
    if data:
        people = own.people, data.names(data.split.strangers)
        record = Record(call, str(data.source.absolute()), data.store.digest, data.store.pose, *people)
    identities = sorted({*own.identities, *earlier.identities})
    record = replace(record, inherited=earlier.people, identities=identities, untraced=earlier.untraced)
    record = replace(record, request=request(recipe, start, data, call))
    if start:
        _take_weights(trainer, start)
        steps, epochs = (math.ceil(recipe.tuning.length * one) for one in (schedule.steps, schedule.epochs))
        schedule = replace(schedule, steps=steps, epochs=epochs) if steps or epochs else schedule
    else:
        trainer.measure()
    if timed(recipe, call):
        recipe = budget.fitted(trainer, data.examiner.clips(recipe.encoder) if data else 0, speeds)
        schedule = replace(schedule, steps=recipe.schedule.steps)
    elif not schedule.steps and trainer.batches.sampler:
        schedule = replace(schedule, steps=schedule.epochs * trainer.batches.sampler.epoch)
    recipe = replace(recipe, schedule=schedule, tuning=replace(recipe.tuning, length=1))
    run.begin(recipe, record, trainer.state(), own.walks, earlier.walks)


def train(run: Run, data: Data | None, device: torch.device) -> Encoder:
    """Every process of a launcher calls this."""
    trainer = make_trainer(run.recipe, data, device)

    def rank_1() -> float:
        assert data
        score = data.examiner(trainer.encoder).score(Calibration())
        return score.first / score.walks

    fit(trainer, run, rank_1 if data and data.examiner.probes else None)
    return trainer.encoder.eval()


def finish(run: Run, encoder: Encoder, data: Data | None) -> tuple[float, Marks | None]:
    """Calibrate the encoder and write it. Returns its rank-1 among simulated people, and its marks for `compare`."""
    for parameter in encoder.parameters():
        parameter.data = parameter.data.half().float()  # as its file will have them
    trial, marks = calibrate.finish(encoder, run.recipe), None
    calibration = replace(trial.calibration, poses=run.recipe.trial.poses)
    if run.recipe.init == SHIPPED:  # its trial was larger, and a small one can be lenient by chance
        calibration = calibration.covering(Bundle.load().calibration)
    if data:
        calibration = _with_real_strangers(calibration, marks := data.examiner(encoder), data, run.recipe)
    write(run.encoder_file, Bundle.pack(encoder, calibration, str(run.folder)).data)
    return trial.rank_1, marks


def compare(run: Run, data: Data | None, device: torch.device, marks: Marks | None = None) -> Comparison | None:
    if not data or not data.examiner.probes:
        return None
    new, shipped = (
        (known or data.examiner(bundle.module().to(device))).score(bundle.calibration.for_pose(data.store.pose))
        for bundle, known in ((Bundle.load(run.folder), marks), (Bundle.load(), None))
    )
    return Comparison(new, shipped)


def _with_real_strangers(simulated: Calibration, marks: Marks, data: Data, recipe: Recipe) -> Calibration:
    """Training can draw all real people toward those it knows, which simulated strangers would not show."""
    impostors, everyones = marks.impostors(), marks.impostors(everyone=True)
    if len(impostors[0]) < FEW_SCORES:
        # People who were trained on lie further apart than strangers will, so their scores can only raise it.
        return replace(simulated.covering(calibration_of(*everyones)) if len(everyones[0]) else simulated, poses=())
    pose, many = data.store.pose, data.examiner.strangers >= MANY_STRANGERS
    real = replace(calibration_of(*impostors), poses=(pose,) if many or pose in SIMULATED_POSES else ())
    return real if many and not recipe.batch.simulated else real.covering(simulated)


def _take_weights(trainer: Trainer, start: Start) -> None:
    """The network's, and the measured features'. The whitening belongs to the old weights."""
    own, spec = trainer.encoder.state_dict(), trainer.recipe.encoder
    if spec.features and not start.spec.features:
        trainer.measure()
    parts = ("network.", "features.") if start.spec.features else ("network.",)
    theirs = {key: value for key, value in start.weights.items() if key.startswith(parts)}
    shapes = [{key: value.shape for key, value in state.items() if key.startswith(parts)} for state in (own, theirs)]
    if shapes[0] != shapes[1]:
        raise CallError(
            f"The weights of {trainer.recipe.init} do not fit the recipe's encoder. "
            'Give it the same model, options and frames, or set init: "" in the recipe.'
        )
    trainer.encoder.load_state_dict(own | theirs)
