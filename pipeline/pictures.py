"""A folder of numbered pictures, as the frames of one video."""

import io
import os
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from PIL import Image

from gaitmodels.errors import GaitpipeError
from gaitmodels.formats.numbering import series

SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_FORMATS = ("BMP", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
#: Fewer pictures than this, or numbers that are usually further apart than this, are photographs.
MIN_FRAMES, MAX_STEP = 5, 12


def frame_series(names: Iterable[str]) -> list[list[tuple[int, str]]]:
    """Each run of numbered pictures among a folder's file names, as (number, name) in order."""
    found = series(name for name in names if name.lower().endswith(SUFFIXES) and not name.startswith("."))
    return [
        members
        for members in found.values()
        if len(members) >= MIN_FRAMES and median(b - a for (a, _), (b, _) in pairwise(members)) <= MAX_STEP
    ]


def frames(folder: Path) -> list[tuple[int, Path]]:
    """Each frame's index, from 0, and its file."""
    try:
        found = frame_series(sorted(os.listdir(folder)))  # noqa: PTH208
    except OSError as error:
        raise GaitpipeError(f"{folder} cannot be read: {error.strerror}.") from error
    if not found:
        raise GaitpipeError(
            f"{folder} holds no videos, and no {MIN_FRAMES} or more frames numbered like 0001.png, 0002.png. "
            "Name a file if its extension is unusual."
        )
    members = found[0]
    rivals = [(members[0][1], other[0][1]) for other in found[1:]]
    rivals += [(one, other) for (a, one), (b, other) in pairwise(members) if a == b]
    if rivals:
        raise GaitpipeError(
            f"{folder} holds the frames of several videos, such as {' and '.join(rivals[0])}. Give each its own folder."
        )
    return [(number - members[0][0], folder / name) for number, name in members]


def read(file: Path, check_size: Callable[[int, int], None]) -> np.ndarray | None:
    """Upright (H, W, 3) RGB uint8, or None if it is damaged. `check_size` can refuse it before it is unpacked."""
    data = file.read_bytes()
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as header:
            check_size(*header.size)
    # ultralytics replaces Image.open with one that tries to import a HEIF plugin for any file it does not know.
    except (OSError, ValueError, ImportError, Image.DecompressionBombError):
        return None
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
