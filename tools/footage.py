"""Drawn 720p footage from a fixed camera, for timing. Each video is made once, and kept."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import numpy as np

from gaitmodels.files import atomic
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.walkers import NEXT_PASS, Walkers
from pipeline.studio.figure import Look
from pipeline.studio.stage import Actor, Camera, Shot, there_or_back
from pipeline.video import Frame, write_video
from tools import models

FOLDER = models.FOLDER / "footage"
FPS, PASS = 30, 5  # seconds in which someone crosses the picture
CAMERA = Camera(1.4, 0.04, grain=2)
#: Metres to each pass of the mostly empty footage. The walkers are about 400, 130 and 60 pixels tall.
DISTANCES = (7, 21, 46)


def _shot(person: int, take: int, distance: float = 7, offset: float = 0) -> Shot:
    walker = Walkers.sample(1, Dice(person)).varied(NEXT_PASS, Dice(take))
    actor = Actor(walker, Look.sample(np.random.default_rng(person)), there_or_back(take), min(distance, 15), offset)
    return Shot([actor], PASS, size=(1280, 720), fps=FPS, focal=1650 * actor.distance / distance, camera=CAMERA)


def one_walker(person: int = 0, take: int = 0) -> Path:
    """Five seconds."""
    path = FOLDER / f"walker-{person}-{take}.mp4"
    if not path.exists():
        write_video(path, _shot(person, take))
    return path


def mostly_empty() -> list[tuple[Path, tuple[float, float]]]:
    """Videos of 50 seconds, each with a walker for five, and when that is."""
    videos = []
    for person, distance in enumerate(DISTANCES):
        path, start = FOLDER / f"empty-{distance}.mp4", 12.3 + 11.4 * person
        if not path.exists():
            shots = (_shot(person, person, distance, offset) for offset in (0, 1000))
            write_video(path, _amid_nothing(*shots, round(start * FPS)))
        videos.append((path, (start, start + PASS)))
    return videos


def _amid_nothing(shot: Shot, nobody: Shot, start: int) -> Iterator[Frame]:
    empty = [frame.image for frame in islice(nobody, 37)]  # more grain than an encoder remembers
    walking = iter(shot)
    for index in range(10 * shot.frames):
        image = next(walking).image if 0 <= index - start < shot.frames else empty[index % len(empty)]
        yield Frame(index, index / FPS, image)


def repeated(video: Path, times: int) -> Path:
    """The same packets again and again, so that a long video takes no drawing."""
    path = FOLDER / f"{video.stem}-x{times}.mkv"
    if not path.exists():
        with av.open(video) as source, atomic(path) as temporary, av.open(temporary, "w") as out:
            stream = out.add_stream_from_template(own := source.streams.video[0])
            packets = [packet for packet in source.demux(own) if packet.size]
            for turn in range(times):
                shift = round(turn * len(packets) / FPS / own.time_base)
                for packet in packets:
                    copy = av.Packet(bytes(packet))
                    copy.pts, copy.dts, copy.time_base = packet.pts + shift, packet.dts + shift, own.time_base
                    copy.stream, copy.is_keyframe = stream, packet.is_keyframe
                    out.mux(copy)
    return path
