"""Cuts cleaned stretches into the fixed-length clips that an encoder reads."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from gaitmodels.data.clean import present
from gaitmodels.skeleton import JOINTS

#: Clips that overlap by at least half, one in the centre, or one in the centre of each half.
Cutting = Literal["overlapping", "centre", "halves"]


def windows(stretches: Sequence[np.ndarray], frames: int, cutting: Cutting = "overlapping") -> np.ndarray:
    """(W, frames, 17, 3) clips. Short ones end in missing frames."""
    clips = [np.empty((0, frames, len(JOINTS), 3), np.float32)]
    for stretch in stretches:
        spare = max(len(stretch) - frames, 0)
        if cutting == "overlapping":
            starts = np.linspace(0, spare, math.ceil(2 * spare / frames) + 1).round().astype(int)
        else:
            middles = len(stretch) * np.array([2] if cutting == "centre" else [1, 3]) // 4
            starts = (middles - frames // 2).clip(0, spare)
        padded = np.pad(stretch, ((0, max(frames - len(stretch), 0)), (0, 0), (0, 0)))
        cut = padded[starts[:, None] + np.arange(frames)]
        counts = present(cut).sum(1)
        clips.append(cut[2 * counts >= counts.max()])
    return np.concatenate(clips, dtype=np.float32)
