"""The baseline: a body's proportions, with nothing of how it moves and nothing learned."""

from collections.abc import Sequence

import numpy as np

from gaitmodels.skeleton import HIPS, LIMBS, NOSE, SHOULDERS, Track

#: In pairs of left and right: the five limbs, the neck, and the widths of the shoulders and of the hips.
_BONES = np.array([*LIMBS, *((NOSE, side) for side in SHOULDERS), SHOULDERS, SHOULDERS, HIPS, HIPS])
_UPRIGHT = slice(2, 5)  # flank, thigh and shank
SIZE = len(_BONES) // 2


def measure(tracks: Sequence[Track]) -> np.ndarray:
    """(SIZE,) each length's median share of the trunk and leg. NaN where it is never seen."""
    ends = np.concatenate([track.keypoints for track in tracks])[:, _BONES]  # (T, bone, end, 3)
    lengths = np.linalg.norm(ends[:, :, 0, :2] - ends[:, :, 1, :2], axis=-1)
    sides = np.where((ends[..., 2] > 0).all(2), lengths, np.nan).reshape(len(ends), SIZE, 2)
    both = np.fmax(sides[..., 0], sides[..., 1]) + np.fmin(sides[..., 0], sides[..., 1])  # or twice the one seen
    height = both[:, _UPRIGHT].sum(1, keepdims=True)
    shares = np.sort(both / np.where(height > 0, height, np.nan), 0)  # NaN sorts last
    return np.asarray(shares[np.isfinite(shares).sum(0) // 2 % len(shares), np.arange(SIZE)], np.float32)


def as_embeddings(measures: np.ndarray) -> np.ndarray:
    """(N, SIZE) with each measure standardised over the walks. Compare them by their distance."""
    known = np.ma.masked_invalid(measures)
    return np.asarray(((known - known.mean(0)) / (known.std(0) + 1e-6)).filled(0), np.float32)
