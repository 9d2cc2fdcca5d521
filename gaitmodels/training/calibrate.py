"""Finishes a trained encoder on simulated people that it has not seen, through the cleaning that real tracks get."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from gaitmodels.data.clean import Walk, clean
from gaitmodels.data.windows import windows
from gaitmodels.encoders.embed import embed
from gaitmodels.encoders.encoder import Encoder
from gaitmodels.errors import GaitpipeError
from gaitmodels.evaluation.calibration import Calibration
from gaitmodels.evaluation.matching import Matcher, calibration_of
from gaitmodels.evaluation.rehearsal import impostors
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.tracks import one_camera
from gaitmodels.simulate.walkers import Walkers
from gaitmodels.training.recipe import Recipe

SECONDS = 2.4


@dataclass(frozen=True)
class Trial:
    calibration: Calibration
    rank_1: float  # among the people of one camera


def finish(encoder: Encoder, recipe: Recipe) -> Trial:
    """Fit the whitening in place, then calibrate on other people. They are the same people on every device."""
    dice = Dice(recipe.seed + 1)
    if recipe.trial.whiten:
        cameras = []
        for people in _cameras(encoder, recipe, 0, dice):
            clips = np.stack([windows(walk.stretches, encoder.spec.frames)[0] for walks in people for walk in walks])
            cameras.append(torch.from_numpy(encoder.run(clips, whitened=False)).unflatten(0, (len(people), -1)))
        encoder.whiten.fit(cameras)
    return trial(encoder, recipe, dice)


def trial(encoder: Encoder, recipe: Recipe, dice: Dice) -> Trial:
    """At each camera, everybody's last walk is matched against everybody's others."""
    scores, hits = [], []
    for people in _cameras(encoder, recipe, recipe.trial.likeness, dice):
        embeddings = embed([walk for walks in people for walk in walks], encoder.spec, encoder.run)
        embeddings = embeddings.reshape(len(people), -1, embeddings.shape[1])
        enrolled, probes = embeddings[:, :-1].reshape(-1, embeddings.shape[2]), embeddings[:, -1]
        owners = np.arange(len(people)).repeat(embeddings.shape[1] - 1)
        matcher = Matcher(enrolled, owners, np.ones(len(owners)))
        scores.append(impostors(matcher, probes, matcher.people))
        hits.append(matcher(probes).argmax(1) == matcher.people)
    calibration = calibration_of(*np.concatenate(scores, 1)).stricter(recipe.trial.margin)
    return Trial(calibration, float(np.concatenate(hits).mean()))


def _cameras(encoder: Encoder, recipe: Recipe, likeness: float, dice: Dice) -> list[list[list[Walk]]]:
    """Each camera's people's walks. Anyone with an unusable walk is left out."""
    cleaning, cameras = encoder.spec.cleaning, []
    seconds = max(SECONDS, cleaning.min_seconds + 2 / cleaning.fps)
    for _ in range(recipe.trial.cameras):
        walkers = Walkers.sample(recipe.trial.people, dice).alike(likeness)
        footage = replace(recipe.simulation, noise=recipe.simulation.noise * float(dice.log_uniform(0.6, 2, 1)))
        tracks = one_camera(walkers, seconds, cleaning.fps, footage, dice)
        people = [[clean(track, None, cleaning) for track in own] for own in tracks]
        if len(whole := [walks for walks in people if all(walk.stretches for walk in walks)]) > 1:
            cameras.append(whole)
    if not cameras:
        raise GaitpipeError(f"The recipe's cleaning leaves nothing of simulated walks of {seconds:g} s. Loosen it.")
    return cameras
