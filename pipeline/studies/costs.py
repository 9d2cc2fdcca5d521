"""What an estimator costs in time."""

import json
import logging
import platform
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from gaitmodels.errors import GaitpipeError
from gaitmodels.files import place, write
from pipeline.extract import Extractor
from pipeline.inputs import VIDEO_SUFFIXES, find_footage
from pipeline.studies.jobs import Workshop, digest

log = logging.getLogger(__name__)

TIMED_VIDEOS, TIMED_FRAMES = 12, 1000  # timing stops at either


def speed(data: Path, extractor: Extractor, workshop: Workshop) -> float | None:
    """Most skeletons may have been cached, so every arm is timed afresh on the same few videos, once it is warm."""
    videos = [video for video, _ in find_footage(data, VIDEO_SUFFIXES)]
    videos = [videos[row] for row in np.random.default_rng(0).permutation(len(videos))[:TIMED_VIDEOS]]
    key = digest(extractor.settings, list(map(place, videos)), platform.node(), workshop.device, workshop.workers)
    file = workshop.folder / "speeds" / f"{key}.json"
    with suppress(OSError, ValueError, LookupError, TypeError):
        return float(json.loads(file.read_bytes())["frames_per_second"])
    log.info("Timing %s.", extractor.estimator.name)
    frames, seconds, warm = 0, 0.0, False
    for video in videos:
        with suppress(GaitpipeError, OSError):  # the arm's listing has the cause
            warm = warm or bool(extractor(video))
            start = time.perf_counter()
            frames += extractor(video).frames or 0
            seconds += time.perf_counter() - start
        if frames >= TIMED_FRAMES:
            break
    if not frames:
        return None
    write(file, json.dumps({"version": 1, "frames_per_second": frames / seconds}).encode())
    return frames / seconds
