"""Drawn people in any clothes, filmed from several places and put through extraction. The skeletons are kept."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from gaitmodels.formats import native
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.walkers import NEXT_PASS, Walkers
from pipeline.embed import Embedder
from pipeline.extract import Extractor
from pipeline.studio.figure import Look
from pipeline.studio.stage import Actor, Camera, Shot
from pipeline.video import Frame, write_video
from tools import models
from tools.cases import Case, Walks

PEOPLE, SECONDS, FOCAL = 24, 3, 600
SEED = 7_000_000  # far from those of the clips that the simulator learned from
#: Each walk's day. The first two are enrolled; the third repeats a day's clothes, and the fourth has new ones.
DAYS = (0, 1, 0, 2)


@dataclass(frozen=True)
class Place:
    heading: float
    distance: float
    camera: Camera
    size: tuple[int, int]


PLACES = {
    "side": Place(0, 6, Camera(1.2, 0.05, grain=2), (640, 288)),
    "corner": Place(math.pi / 4, 6, Camera(2.6, 0.31, grain=2), (640, 400)),
    "door": Place(math.pi / 2, 5, Camera(2.6, 0.41, grain=2), (320, 480)),
    "high door": Place(math.pi / 2, 5, Camera(4, 0.62, grain=2), (320, 480)),
}
#: Of one side view of each person: half of them in enrolled clothes, and half in new ones.
FORMS = ("30 fps", "15 fps", "60 fps", "mirrored", "half size", "panning")


def film(person: int, walk: int, place: str, fps: int = 25, *, pan: bool = False) -> Shot:
    seed, where = SEED + 1000 * person, PLACES[place]
    day, own = seed + 1 + DAYS[walk], seed + 10 + walk + 10 * list(PLACES).index(place)
    today = Walkers.sample(1, Dice(seed)).varied(1, dice := Dice(day)).laden(0.12, dice)
    look = Look.sample(np.random.default_rng(seed)).for_any_weather(np.random.default_rng(day))
    rng, back = np.random.default_rng(own), place == "side" and (person + walk) % 2
    heading = where.heading + math.pi * back + rng.normal(0, 0.06)
    actor = Actor(today.varied(NEXT_PASS, Dice(own)), look, heading, where.distance + rng.uniform(0, 0.5))
    camera = replace(where.camera, pan=pan)
    return Shot([actor], SECONDS, seed=own + 500, size=where.size, fps=fps, focal=FOCAL, camera=camera)


def at_place(place: str, pose: str) -> list[list[Path]]:
    """Each person's skeleton files, a walk each."""
    return [
        [_extracted(film(person, walk, place), pose, f"{place}/{person}-{walk}") for walk in range(len(DAYS))]
        for person in tqdm(range(PEOPLE), f"{place}, {pose}", leave=False)
    ]


def case(place: str, pose: str, embedder: Embedder) -> Case:
    """Two probes of each person in a row: in known clothes, and in new ones."""
    people, walk = np.divmod(np.arange(PEOPLE * len(DAYS)), len(DAYS))
    walks = Walks.read(chain(*at_place(place, pose)), people, embedder)
    return walks[walk < 2], walks[walk >= 2]


def in_forms(pose: str) -> list[list[Path]]:
    """Each person's skeleton files of one walk, a form each."""
    return [
        [_extracted(_form(person, form), pose, f"forms/{person}-{form}") for form in FORMS]
        for person in tqdm(range(PEOPLE), f"forms, {pose}", leave=False)
    ]


def _form(person: int, form: str) -> Iterator[Frame]:
    step = {"15 fps": 4, "60 fps": 1}.get(form, 2)
    for index, frame in enumerate(_fast(person, form == "panning")[::step]):
        image = cv2.flip(frame.image, 1) if form == "mirrored" else frame.image
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) if form == "half size" else image
        yield Frame(index, frame.time, image)


@lru_cache(maxsize=1)
def _fast(person: int, pan: bool) -> list[Frame]:
    return list(film(person, 2 + person % 2, "side", 60, pan=pan))


def _extracted(frames: Iterable[Frame], pose: str, name: str) -> Path:
    video, file = (models.FOLDER / "drawn" / kind / f"{name}.{end}" for kind, end in (("videos", "mp4"), (pose, "npz")))
    if not video.exists():
        write_video(video, frames)
    if not file.exists():
        native.save(_extractor(pose)(video), file)
    return file


_extractor = cache(Extractor)
