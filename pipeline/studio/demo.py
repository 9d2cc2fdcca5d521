"""The demo: drawn walkers go through the real detector, estimator and encoder."""

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaitmodels.errors import CallError
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.walkers import NEXT_PASS, Walkers
from gaitmodels.skeleton import Track
from pipeline.detect import load_detector
from pipeline.enroll import Clip, enrolments
from pipeline.identify import Identification, Identifier
from pipeline.render import render
from pipeline.studio.figure import Look
from pipeline.studio.stage import Actor, Shot, there_or_back
from pipeline.video import write_video

log = logging.getLogger(__name__)

NAMES = ("walker-a", "walker-b", "walker-c")
CLIPS_EACH = 4
MARKER = ".gaitpipe-demo"


@dataclass(frozen=True)
class Outcome:
    video: Path
    answers: list[Identification]
    enrolled: int
    named: int  # enrolled walkers who got their own name
    wrong: int  # tracks that got someone else's


def run(out: Path, seed: int, detector: str | None = None) -> Outcome:
    """Leaves the clips and the annotated video in `out`. The gallery is temporary."""
    if out.exists() and any(out.iterdir()) and not (out / MARKER).exists():
        raise CallError(f"{out} holds other files. Give the demo a new folder with --out.")
    detector = detector or load_detector().name  # chosen once, so that a fallback is announced once
    out.mkdir(parents=True, exist_ok=True)
    (out / MARKER).touch()

    log.info("Drawing %d simulated walkers in %s", len(NAMES), out / "videos")
    dice, rng = Dice(seed), np.random.default_rng(seed)
    people = Walkers.sample(len(NAMES) + 1, dice)
    looks = [Look.sample(rng) for _ in range(len(people))]
    clips = {name: [out / "videos" / name / f"walk-{n + 1}.mp4" for n in range(CLIPS_EACH)] for name in NAMES}
    for person, paths in enumerate(clips.values()):
        for number, path in enumerate(paths):
            actor = Actor(people[[person]].varied(NEXT_PASS, dice), looks[person], there_or_back(number))
            write_video(path, Shot([actor], 3, seed=int(rng.integers(2**32))))

    # They walk in file, the fastest first, so that nobody hides anybody.
    again = people.varied(NEXT_PASS, dice)
    order = (-again.pace * (again.length("thigh") + again.length("shank")).sqrt()).argsort().tolist()
    actors = [
        Actor(again[[person]], looks[person].dressed(rng), offset=1.8 * (1.5 - place))
        for place, person in enumerate(order)
    ]
    shot = Shot(actors, 8, seed=int(rng.integers(2**32)), size=(1120, 360))
    clip, video = out / "clip.mp4", out / "identified.mp4"
    write_video(clip, shot)

    with tempfile.TemporaryDirectory() as folder:
        gallery = Path(folder, "gallery.db")
        log.info("Enrolling %s", ", ".join(NAMES))
        mine = [Clip(name, path, path.relative_to(out)) for name, paths in clips.items() for path in paths]
        for result in enrolments(mine, gallery, detector=detector):
            if result.message:
                log.warning("%s: %s", result.clip, result.message)
        log.info("Identifying %s, where they wear other clothes and a stranger joins them", clip)
        identifier = Identifier(gallery, detector=detector)
        skeletons, _ = identifier.read(clip)
        answers = identifier.judge(skeletons, str(clip))
    render(clip, skeletons, answers, video)

    truth = [(*NAMES, None)[order[actor_of(track, shot)]] for track in skeletons.tracks]
    given = [(answer.identity, name) for answer, name in zip(answers, truth, strict=True) if answer.identity]
    right = {name for identity, name in given if identity == name}
    return Outcome(video, answers, len(NAMES), len(right), sum(identity != name for identity, name in given))


def actor_of(track: Track, shot: Shot) -> int:
    """Which of the shot's actors a track follows."""
    errors = np.linalg.norm(shot.joints[:, track.frames] - track.keypoints[..., :2], axis=-1)
    return int((errors * (track.keypoints[..., 2] > 0)).sum((1, 2)).argmin())
