"""Writes simulated people with a public data set's walks, views and names."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from gaitmodels.datasets.labels import CASIA_VIEWS, CASIA_WALKS, fvg_condition
from gaitmodels.errors import CallError
from gaitmodels.formats import native
from gaitmodels.simulate.camera import Views
from gaitmodels.simulate.clips import FOCAL_LENGTH, Simulation, film
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.tracks import as_track
from gaitmodels.simulate.walkers import NEXT_PASS, Walkers
from pipeline.studio.figure import Look
from pipeline.studio.stage import Actor, Shot
from pipeline.video import write_video

PEOPLE = {"casia-b": 124, "fvg": 226}
SECONDS, FPS, SIZE = 3, 25, (320, 240)
DISTANCE, FOCAL = 8.0, 560.0  # metres and pixels; a person is half as tall as the picture
_PACES = {"fast": 1.2, "slow": 0.8}


@dataclass(frozen=True)
class Take:
    """One walk of one person, before one camera."""

    person: int  # from 0
    name: str
    labels: dict[str, str]
    walk: int  # from 0; cameras may share one
    kind: str  # normal, bag, coat, fast or slow
    view: int  # degrees; 0 faces the camera


def takes(layout: str, people: int, views: int | None = None) -> list[Take]:
    """Fewer people than the data set has are spread over its numbers, so that each protocol has both kinds."""
    if not 4 <= people <= PEOPLE[layout]:
        raise CallError(f"The layout {layout} takes 4 to {PEOPLE[layout]} people.")
    found = []
    angles = [CASIA_VIEWS[place] for place in np.linspace(0, 10, views or 11).round().astype(int)]
    for person, number in enumerate(np.linspace(1, PEOPLE[layout], people).round().astype(int)):
        subject = f"{number:03}"
        labels = {"dataset": layout, "subject": subject}
        for walk, condition in enumerate(CASIA_WALKS if layout == "casia-b" else ()):
            kind = {"nm": "normal", "bg": "bag", "cl": "coat"}[condition[:2]]
            for view in angles:
                own = labels | {"condition": condition, "view": view}
                found.append(Take(person, f"{subject}-{condition}-{view}", own, walk, kind, int(view)))
        session = 1 if number <= 147 else 2
        for walk in range(12 if layout == "fvg" else 0):
            kind = ("normal", "fast", *(("slow", "bag") if session == 1 else ("coat", "normal")))[walk // 3]
            own = labels | {"condition": fvg_condition(session, walk + 1)}
            found.append(Take(person, f"session{session}/{subject}_{walk + 1:02}", own, walk, kind, walk % 3 * 45 - 45))
    return found


def skeletons(out: Path, wanted: list[Take], seed: int) -> Iterator[Path]:
    everyone = _people(wanted, seed)
    passes = max(take.walk for take in wanted) + 1
    for kind, view in dict.fromkeys((take.kind, take.view) for take in wanted):
        place = torch.tensor([_heading(view), 0, DISTANCE, 0, 0, 0, 0, 0])[:, None].expand(-1, len(everyone) * passes)
        settings = Simulation(days=1, passes=passes, clothes=1.5 if kind == "coat" else 0.3)
        # The same dice each time give each camera the same walks, and everyone one estimator.
        people = _in_kind(everyone, kind, Dice(seed + 1))
        joints = film(people, SECONDS * FPS, FPS, settings, Dice(seed + 2), Views(*place)).numpy()
        joints = joints * (FOCAL / FOCAL_LENGTH) + np.divide(SIZE, 2, dtype=np.float32)
        for take in (take for take in wanted if (take.kind, take.view) == (kind, view)):
            track, made = as_track(joints[take.person * passes + take.walk], FPS), {"pose": "simulated", "seed": seed}
            own = native.Skeletons((track,), made, frames=SECONDS * FPS, labels=take.labels)
            native.save(own, path := out / f"{take.name}.npz")
            yield path


def videos(out: Path, wanted: list[Take], seed: int) -> Iterator[Path]:
    everyone = _people(wanted, seed)
    for take in wanted:
        rng = np.random.default_rng([seed, take.person])
        look, own = Look.sample(rng), int(rng.integers(2**32)) + take.walk
        look = look.dressed(rng) if take.kind == "coat" else look
        walker = _in_kind(everyone[[take.person]], take.kind, Dice(own)).varied(NEXT_PASS, Dice(own))
        actor = Actor(walker, look, _heading(take.view), DISTANCE)
        shot = Shot([actor], SECONDS, seed=own, size=SIZE, fps=FPS, focal=FOCAL)
        write_video(path := out / f"{take.name}.mp4", shot)
        yield path


def _people(wanted: list[Take], seed: int) -> Walkers:
    """Each layout has its own. torch reads only a seed's low 32 bits."""
    return Walkers.sample(wanted[-1].person + 1, Dice(seed ^ (wanted[0].labels["dataset"] == "fvg") << 31))


def _heading(view: int) -> float:
    return math.radians(90 + view)


def _in_kind(people: Walkers, kind: str, dice: Dice) -> Walkers:
    return people.laden(1, dice) if kind == "bag" else replace(people, pace=people.pace * _PACES.get(kind, 1))
