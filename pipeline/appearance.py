"""The colours of a person's clothes. They help to keep people apart within one video, and are kept no longer."""

from collections.abc import Iterable

import numpy as np

from gaitmodels.skeleton import ANKLES, HIPS, JOINTS, KNEES, SHOULDERS
from pipeline.people import People

SAMPLES = 16  # per garment
SAME_OUTFIT = 0.08


def _sample_weights() -> np.ndarray:
    """(3 * SAMPLES, 17) blends of joints that fall on the trunk, the thighs and the shanks."""
    joint = np.eye(len(JOINTS), dtype=np.float32)
    rows = [
        (1 - down) * joint[upper].T @ (1 - right, right) + down * joint[lower].T @ (1 - right, right)
        for upper, lower, sides in ((SHOULDERS, HIPS, (0.3, 0.7)), (HIPS, KNEES, (0, 1)), (KNEES, ANKLES, (0, 1)))
        for right in sides
        for down in np.linspace(0.15, 0.8, SAMPLES // 2)
    ]
    return np.array(rows, np.float32)


_WEIGHTS = _sample_weights()
_GARMENT_SHARES = np.array([0.55, 0.3, 0.15])


def colours(image: np.ndarray, people: People) -> np.ndarray:
    """(N, 3, 3) RGB of trunk, thighs and shanks, from 0 to 1."""
    points = (_WEIGHTS @ people.joints()).astype(int).clip(0, (image.shape[1] - 1, image.shape[0] - 1))
    pixels = np.sort(image[points[..., 1], points[..., 0]].reshape(len(people), 3, SAMPLES, 3), axis=2)
    return pixels[:, :, SAMPLES // 4 : -SAMPLES // 4].mean(2) / 255  # the middle half: some samples miss the body


def difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """0 for the same clothes, 1 for black against white. Leading axes broadcast."""
    return np.abs(a - b).max(-1) @ _GARMENT_SHARES


def outfits(clothes: Iterable[np.ndarray]) -> list[int]:
    """A number for each (3, 3) set of colours, shared by those that look alike."""
    known, numbers = np.empty((0, 3, 3)), []
    for own in clothes:
        numbers.append(int(np.append(difference(known, own), SAME_OUTFIT).argmin()))
        if numbers[-1] == len(known):
            known = np.concatenate([known, own[None]])
    return numbers
