"""Tells walking from standing, fidgeting and tumbling."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gaitmodels.skeleton import ANKLES, HIPS, LEFT_ANKLE, NOSE, RIGHT_ANKLE, SHOULDERS, WRISTS, body_height

STRIDES_PER_SECOND = np.arange(0.55, 1.4, 0.05)
EXERCISE = np.arange(0.3, 0.66, 0.05)  # on the spot, these slower rhythms are jumping jacks and the like
STRIDE, TWO_STRIDES = 1.3, 2.2  # seconds, about
MIN_SPEED = 0.2  # body heights a second across the picture
MIN_GROWTH = 0.1  # or this change of size a second, for someone who comes or goes
MAX_LEAN = np.radians(35)
MAX_BOUNCE = 0.045  # body heights: the deviation of the hips' height. A brisk walk has about 0.015


def walking(joints: np.ndarray, fps: float) -> np.ndarray:
    """(T, 17, 2) at a steady rate -> (T,) whether the person is upright and their ankles pass each other in rhythm.

    For someone who travels, one ragged stride is proof enough. Someone who stays in one place in the picture,
    on a treadmill or before a panning camera, must show two clear ones.
    """
    count = len(joints)
    span = min(round(STRIDE * fps), count)
    if span < 5:
        return np.zeros(count, bool)
    heights = body_height(joints).clip(1e-6)
    gap = (joints[:, LEFT_ANKLE] - joints[:, RIGHT_ANKLE]) / heights[:, None]
    # The gap swings once a stride. Its length swings once a step, whichever leg the estimator calls left.
    length = np.linalg.norm(gap, axis=1, keepdims=True)
    strides = STRIDES_PER_SECOND / fps

    def ragged(swing: np.ndarray, share: np.ndarray, _: np.ndarray) -> np.ndarray:
        # From the front the ankles swing little, so the rhythm must be clear; a wide swing may be less so.
        return np.logical_or.reduce(((swing > 0.018) & (share > 0.55)) | ((swing > 0.045) & (share > 0.2)), 1)

    verdict = ragged(*_rhythm(gap, span, strides)) | ragged(*_rhythm(length, span, 2 * strides))
    verdict = _per_frame(verdict & _travels(joints[:, HIPS].mean(1), heights, span, fps), count)
    if count >= (longer := round(TWO_STRIDES * fps)):
        brisk = strides[STRIDES_PER_SECOND > 0.69]
        slow = _rhythm(gap, longer, EXERCISE / fps)[1]
        swing, share, middle = _rhythm(gap, longer, brisk)
        passing = (swing > 0.018) & (share > np.maximum(slow, 0.6)) & (swing > 2 * np.abs(middle))
        slow = _rhythm(length, longer, 2 * EXERCISE / fps)[1]
        swing, share, _ = _rhythm(length, longer, 2 * brisk)
        verdict |= _per_frame(passing.any(1) | ((swing > 0.06) & (share > np.maximum(slow, 0.45)))[:, 0], count)
    # Walking does not stop for a few frames; the estimator stumbles.
    reach = span // 3
    for close in (np.any, np.all):
        verdict = close(sliding_window_view(np.pad(verdict, reach, "edge"), 2 * reach + 1), axis=1)

    spine = np.diff(joints[:, [SHOULDERS, HIPS, ANKLES]].mean(2), axis=1)  # trunk and legs, pointing down
    upright = (np.abs(np.arctan2(spine[..., 0], spine[..., 1])) < MAX_LEAN).all(1)
    return verdict & upright & ~_leaps(joints, heights, span)


def _leaps(joints: np.ndarray, heights: np.ndarray, span: int) -> np.ndarray:
    """(T,) whether the person jumps or keeps both hands above the head, or does so within a stride."""
    hips = sliding_window_view(joints[:, HIPS, 1].mean(1), span)
    curves = np.linalg.qr(np.vander(np.linspace(-1, 1, span), 3)).Q  # a path in perspective bends
    bounce = (hips - hips @ curves @ curves.T).std(1) / sliding_window_view(heights, span).mean(1)
    raised = sliding_window_view(joints[:, WRISTS, 1].max(1) < joints[:, NOSE, 1] - 0.05 * heights, span).mean(1)
    return np.convolve((bounce > MAX_BOUNCE) | (raised > 0.25), np.ones(3 * span))[span:-span] > 0


def _rhythm(signal: np.ndarray, span: int, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(T, C) -> for each window and channel: the best wave's amplitude, its share of the variance, and the mean.

    `frequencies` are in cycles a frame.
    """
    windows = sliding_window_view(signal.astype(np.float32), span, axis=0)
    means = windows.mean(-1)
    windows = windows - means[..., None]
    explained = np.square(np.tensordot(windows, _waves(tuple(frequencies), span), (2, 1))).sum(-1).max(-1)
    return np.sqrt(2 * explained / span), explained / np.square(windows).sum(-1).clip(1e-12), means


@lru_cache(maxsize=256)
def _waves(frequencies: tuple[float, ...], span: int) -> np.ndarray:
    """(frequencies, span, 2) orthonormal pairs, each with a mean of 0."""
    phase = 2 * np.pi * np.array(frequencies)[:, None] * np.arange(span)
    waves = np.stack([np.cos(phase), np.sin(phase)], -1)
    return np.linalg.qr(waves - waves.mean(1, keepdims=True)).Q.astype(np.float32)


def _travels(places: np.ndarray, heights: np.ndarray, span: int, fps: float) -> np.ndarray:
    """For each window, whether its second half is elsewhere than its first."""
    half = span // 2
    means = sliding_window_view(np.column_stack([places, np.log(heights)]), half, axis=0).mean(-1)
    first, second = means[: half - span], means[span - half :]
    rates = (second - first) * fps / (span - half)
    return (np.hypot(rates[:, 0], rates[:, 1]) > MIN_SPEED * np.exp(first[:, 2])) | (np.abs(rates[:, 2]) > MIN_GROWTH)


def _per_frame(windows: np.ndarray, count: int) -> np.ndarray:
    """Each frame takes the verdict of the window that is centred on it, or of the nearest."""
    return windows[(np.arange(count) - (count - len(windows)) // 2).clip(0, len(windows) - 1)]
