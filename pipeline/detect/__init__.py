"""Detectors find people in a whole frame, and find them again near where they were."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from gaitmodels.errors import CallError
from pipeline import catalog, weights
from pipeline.detect.blazepose import BlazePoseDetector
from pipeline.detect.yolo import YoloDetector
from pipeline.device import CPU, Device
from pipeline.people import People

log = logging.getLogger(__name__)

#: Seconds to wait before trying a failed default download again, so that a closed network slows only one run.
RETRY_AFTER = 24 * 3600


class Detector(Protocol):
    name: str
    weights: str  # SHA-256 of the weights that `scan` runs
    pose_weights: str  # and of those that give `follow` its joints; an estimator with the same need not run again
    batched: bool  # whether `follow` takes about as long for many crops as for one

    def scan(self, image: np.ndarray, side: int) -> People:
        """Everyone in an (H, W, 3) RGB image, looked at with its longer side scaled to `side` pixels."""

    def follow(self, views: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[People]:
        """For each (image, box), the people seen in a crop around the box."""


def load_detector(name: str | Path | None = None, device: Device = CPU, *, exact: bool = False) -> Detector:
    """By name or from a YOLO `.pt` file. The default is YOLO, or BlazePose's detector where YOLO cannot be had.

    If `exact`, it follows people in f32 on any CPU.
    """
    yolo = partial(YoloDetector, device=device, exact=exact)
    if name is None:
        return _default(yolo)
    model, path = catalog.find(str(name)), Path(name)
    if path.is_file() and (path.suffix or not model):
        return yolo(path.name, path)
    if model and model.family == "yolo":
        return yolo(model.name, model.files[0].fetch())
    if model and model.family == "blazepose":
        return BlazePoseDetector()
    raise CallError(f"The detector {name} is neither a file nor one of: yolo, blazepose, or a YOLO such as yolo11s.")


def _default(yolo: Callable[[str, Path], Detector]) -> Detector:
    [file] = catalog.MODELS["yolo"].files
    failed = weights.cache_folder() / f"{file.name}.unreachable"
    if file.path.exists() or not failed.exists() or time.time() - failed.stat().st_mtime > RETRY_AFTER:
        try:
            return yolo("yolo", file.fetch())
        except weights.DownloadError:
            with suppress(OSError):
                failed.parent.mkdir(parents=True, exist_ok=True)
                failed.touch()
    log.warning(
        "YOLO's weights could not be downloaded (--detector yolo tries again); "
        "using BlazePose's detector, which needs people close to the camera."
    )
    return BlazePoseDetector()
