"""Writes simulated people as a folder of skeleton files or of videos."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gaitmodels.errors import CallError
from gaitmodels.files import write
from gaitmodels.formats import native
from gaitmodels.simulate.camera import Views
from gaitmodels.simulate.clips import Simulation, film
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.tracks import as_track
from gaitmodels.simulate.walkers import NEXT_PASS, Walkers
from pipeline.inputs import SIMULATED
from pipeline.studio import layouts
from pipeline.studio.figure import Look
from pipeline.studio.stage import Actor, Shot, there_or_back
from pipeline.video import write_video

SECONDS, FPS = 4, 30
BATCH = 1000  # walks simulated at once


def write_people(out: Path, people: int, walks: int, seed: int, *, video: bool) -> Iterator[Path]:
    """Yields each `out/person-N/walk-N` file as it is written. Every two walks share a day and an outfit."""
    _begin(out, video)
    folders = [out / f"person-{number:0{len(str(people))}}" for number in range(1, people + 1)]
    return (_videos if video else _skeletons)(folders, walks, seed)


def write_takes(out: Path, takes: list[layouts.Take], seed: int, *, video: bool = False) -> Iterator[Path]:
    """The same in a public data set's layout. `layouts.takes` lists its walks."""
    _begin(out, video)
    return (layouts.videos if video else layouts.skeletons)(out, takes, seed)


def _begin(out: Path, video: bool) -> None:
    if out.exists() and any(out.iterdir()):
        raise CallError(f"{out} is not empty. Give a new folder, so that simulated and real people do not mix.")
    if video:
        write(out / SIMULATED, b"")


def _skeletons(folders: list[Path], walks: int, seed: int) -> Iterator[Path]:
    dice, settings = Dice(seed), Simulation(days=math.ceil(walks / 2), passes=2)
    rows = 2 * settings.days
    for first in range(0, len(folders), BATCH // rows):
        batch = folders[first : first + BATCH // rows]
        views = Views.sample(len(batch) * rows, dice)
        joints = film(Walkers.sample(len(batch), dice), SECONDS * FPS, FPS, settings, dice, views).numpy()
        for person, folder in enumerate(batch):
            for number in range(walks):
                row = person * rows + number
                view = round(90 - math.degrees(views.heading[row])) % 360  # 0 faces the camera
                labels = {"subject": folder.name, "condition": f"day-{number // 2 + 1}", "view": f"{view:03}"}
                made = {"pose": "simulated", "seed": seed}
                skeletons = native.Skeletons((as_track(joints[row], FPS),), made, frames=SECONDS * FPS, labels=labels)
                native.save(skeletons, path := folder / f"walk-{number + 1}.npz")
                yield path


def _videos(folders: list[Path], walks: int, seed: int) -> Iterator[Path]:
    dice, rng = Dice(seed), np.random.default_rng(seed)
    for folder in folders:
        person, look = Walkers.sample(1, dice), Look.sample(rng)
        for number in range(walks):
            if number % 2 == 0:
                today, look = person.varied(1, dice), look.dressed(rng)
            actor = Actor(
                today.varied(NEXT_PASS, dice), look, there_or_back(number) + rng.normal(0, 0.1), rng.uniform(8.5, 11)
            )
            write_video(
                path := folder / f"walk-{number + 1}.mp4", Shot([actor], SECONDS, seed=int(rng.integers(2**32)))
            )
            yield path
