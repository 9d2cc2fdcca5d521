"""Drawn people, tiny videos and the command line, for tests."""

import json
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
from click.testing import CliRunner

from gaitmodels.formats.native import Skeletons
from gaitmodels.simulate.camera import Views, project
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.motion import walk
from gaitmodels.simulate.tracks import as_track
from gaitmodels.simulate.walkers import Walkers
from gaitmodels.skeleton import body_height
from pipeline.cli import main
from pipeline.studio.figure import Look
from pipeline.studio.stage import Actor, Shot

NAMES = ("ann", "bob", "cat")
WALKERS = Walkers.sample(len(NAMES), Dice(3))
TOPS = ((200, 50, 50), (50, 90, 210), (230, 210, 60))
SIZE = (640, 288)


def actor(name, *, back=False, **place):
    number = NAMES.index(name)
    look = replace(Look.sample(np.random.default_rng(number)), top=TOPS[number])
    return Actor(WALKERS[[number]], look, **{"heading": np.pi * back, **place})


def shot(*actors, seconds=3, seed=0, size=SIZE, **options):
    return Shot(actors, seconds, seed=seed, size=size, **options)


def images(*actors, **options):
    return [frame.image for frame in shot(*actors, **options)]


def who(track, filmed):
    """The actor that the track is nearest to in each frame, or -1 where that is unclear or it has no joints."""
    truth = filmed.joints[:, track.frames]
    errors = np.linalg.norm(truth - track.keypoints[..., :2], axis=-1).mean(-1) / body_height(truth)
    ranked = np.sort(errors, 0)
    return np.where((ranked[1] - ranked[0] > 0.1) & track.keypoints.any((1, 2)), errors.argmin(0), -1)


def ideal_track(name="ann", *, seconds=3, fps=25, heading=0.0, seed=0):
    """True joints in a 1000x1000 picture, with no estimator in between."""
    motion = walk(WALKERS[[NAMES.index(name)]], round(seconds * fps), fps, Dice(seed))
    views = Views(*torch.tensor([[heading], [0], [max(10, 3 * seconds)], [0.1], [0], [0], [0], [0]]))
    return as_track(project(motion.joints, motion.speed, views, fps)[0, ..., :2].numpy() * 1200 + 500, fps)


def ideal(*tracks, pose="simulated"):
    numbered = tuple(replace(track, id=number) for number, track in enumerate(tracks, 1))
    return Skeletons(numbered, {"pose": pose}, size=(1000, 1000))


def encode(path, frames, *, times=None, rate=30, codec="libx264", options=None, prepare=None, crf=18):
    """`times` gives each frame's seconds; otherwise they come at `rate`, which is also what the header says."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    tick = Fraction(1, rate) if times is None else Fraction(1, 30000)
    with av.open(f"file:{path}", "w", options=options or {}) as container:
        settings = {"crf": str(crf), "preset": "veryfast"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate, settings)
        stream.cctx.time_base = tick
        if prepare:
            prepare(stream)
        for index, image in enumerate(frames):
            if index == 0:
                stream.cctx.height, stream.cctx.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = index if times is None else round(times[index] / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def grey(count=30, size=(160, 120)):
    return [np.full((size[1], size[0], 3), 128, np.uint8)] * count


def gaitpipe(*arguments, status=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def rows(*arguments, **options):
    return [json.loads(line) for line in gaitpipe(*arguments, "--json", **options).stdout.splitlines()]


def names(clip, *arguments):
    return [row["identity"] for row in rows("identify", clip, *arguments)]
