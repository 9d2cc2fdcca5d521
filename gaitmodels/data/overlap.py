"""Tells whether two files show the very same walk, as when a video was encoded again, resized or trimmed."""

from typing import NamedTuple

import numpy as np

from gaitmodels.formats.native import Skeletons
from gaitmodels.skeleton import ANKLES, HIPS, KNEES, SHOULDERS, WRISTS, body_height

SECONDS, MAX_SECONDS = 4, 3600  # of the stretch that is compared, and of a track that is searched for it
RATE, SMOOTHING = 50, 15  # frames a second, and frames
#: Body heights by which one walk differs once its video is encoded again. People can repeat their steps that exactly,
#: but hardly their progress across the picture.
JOINTS_APART, TRUNKS_APART = 0.008, 0.003
_JOINTS = [SHOULDERS, HIPS, WRISTS, KNEES, ANKLES]


class Course(NamedTuple):
    """A track at a steady rate, in heights of the picture."""

    places: np.ndarray  # (T, values) x and y in turn, the trunk's first
    height: float


def courses(skeletons: Skeletons) -> list[Course]:
    found = []
    for track in skeletons.tracks:
        joints = np.nan_to_num(track.keypoints[..., :2]) / (skeletons.size[1] if skeletons.size else 1)
        sides = joints[:, _JOINTS]  # an estimator may exchange them, so only their middle and their gap count
        places = np.concatenate([sides.mean(2), np.abs(sides[:, :, 0] - sides[:, :, 1]) / 2], 1)
        times = np.arange(track.start, min(track.end, track.start + MAX_SECONDS), 1 / RATE)
        steady = [np.interp(times, track.times, column) for column in places.reshape(len(places), -1).T]
        found.append(Course(np.array(steady, np.float32).T, float(np.median(body_height(joints)))))
    return found


def same_walk(ones: list[Course], others: list[Course]) -> bool:
    """Of two files' `courses`."""
    return _within(ones, others) or _within(others, ones)


def _within(ones: list[Course], others: list[Course]) -> bool:
    """Whether the middle of one file's longest track is also a stretch of one of the other's."""
    path, height = max(ones, key=lambda own: len(own.places))
    if (length := min(int(0.8 * len(path)), SECONDS * RATE)) < RATE // 2 or not height > 0:
        return False
    middle = path[(len(path) - length) // 2 :][:length]
    for other, _ in others:
        if (starts := len(other) - length + 1) > 0:
            start = sum(np.abs(other[row : row + starts] - middle[row]).sum(1) for row in range(0, length, 5))
            gaps = (other[np.argmin(start) :][:length] - middle) / height
            step = np.gradient(middle, axis=0) / height  # a cut may lie between two of these frames
            gaps = min((gaps + share * step for share in np.linspace(-0.5, 0.5, 7)), key=lambda own: np.abs(own).sum())
            trunk = np.convolve(gaps[:, :4:2].mean(1), np.full(SMOOTHING, 1 / SMOOTHING), "valid")
            if np.median(np.abs(gaps)) < JOINTS_APART and np.abs(trunk).mean() < TRUNKS_APART:
                return True
    return False
