"""Turns a raw track into stretches of steady, whole, walking skeletons, or says why it has none."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gaitmodels.data.swaps import repair_swaps
from gaitmodels.data.walking import walking
from gaitmodels.skeleton import ANKLES, HIPS, KNEES, MIRROR, SHOULDERS, Track, body_height, sound

EDGE_MARGIN = 0.015  # body heights
MAX_HOLE = 1.0  # seconds; a longer gap starts a new stretch
MIN_RATE = 5.0  # frames a second
ASSUMED_SIZE = (320, 240)  # CASIA-B's, for `divide_by` where a file records none


@dataclass(frozen=True)
class Cleaning:
    """The steps of cleaning. 0 or false turns one off."""

    resample: bool = True  # to `fps`, by time; otherwise the frames are taken to come at that rate
    fps: float = 25.0
    max_gap: float = 0.3  # seconds that are bridged; frames of a longer gap are marked missing
    fill_joints: bool = True  # that the estimator missed
    repair_swaps: bool = True
    drop_edges: bool = True  # frames in which the picture's edge cuts the person
    drop_outliers: bool = True  # frames in which the skeleton jumps in size
    min_confidence: float = 0.4  # of the better shoulder, hip, knee and ankle
    min_height: float = 40.0  # pixels; not applied where the frame size is unknown
    walking_only: bool = True
    min_seconds: float = 1.0  # of a stretch: about one stride
    divide_by: Literal["nothing", "width", "height"] = "nothing"  # x and y by this side of the picture

    def __post_init__(self) -> None:
        if not 1 <= self.fps <= 120:
            raise ValueError("fps must be between 1 and 120")

    def units(self, size: tuple[int, int] | None) -> tuple[float, float, float]:
        """What x, y and the confidence are divided by."""
        width, height = size or ASSUMED_SIZE
        unit = {"nothing": 1, "width": width, "height": height}[self.divide_by]
        return unit, unit, 1


@dataclass(frozen=True, eq=False)
class Walk:
    """What is usable of a track."""

    stretches: tuple[np.ndarray, ...]  # each (T, 17, 3) at the cleaning's rate; a missing frame is all 0
    seconds: float  # of frames that are not missing
    height: float  # median body height in pixels
    reason: str | None  # why there is no stretch


def present(clips: np.ndarray) -> np.ndarray:
    """(..., T, 17, 3) -> (..., T) which frames of cleaned clips are not missing."""
    return clips[..., 2].max(-1) > 0


def clean(track: Track, size: tuple[int, int] | None, steps: Cleaning) -> Walk:
    """`size` is the picture's width and height, if known."""
    times = track.times if steps.resample else np.arange(len(track.times)) / steps.fps
    keypoints = sound(track.keypoints)
    seen = keypoints[..., 2].max(1) > 0
    if not seen.any():
        return Walk((), 0, 0, "no joints were found")
    times, boxes = times[seen], track.boxes[seen]
    keypoints = _fill_joints(times, keypoints[seen]) if steps.fill_joints else keypoints[seen].astype(np.float32)
    heights = body_height(keypoints[..., :2])
    step = float(np.median(np.diff(times))) if len(times) > 1 else 1 / steps.fps

    def refuse(reason: str) -> Walk:
        return Walk((), 0, float(np.median(heights)), reason)

    needed = f"{steps.min_seconds:g} s of walking in full view is needed"
    keep = heights > 0
    if not keep.any():
        return refuse("no joints were found")
    checks = (
        []
        if size is None or not steps.drop_edges
        else [(_inside(keypoints, boxes, heights, size), f"cut off by the edge of the picture; {needed}")]
    )
    confidence = keypoints[:, [SHOULDERS, HIPS, KNEES, ANKLES], 2].max(-1).min(-1)
    # An estimator invents legs behind a wall, and is fairly sure of them. They stick out of the detector's box.
    boxed = keypoints[:, ANKLES, 1].mean(1) < boxes[:, 3] + EDGE_MARGIN * heights
    shown = (confidence >= steps.min_confidence) & (boxed | (steps.min_confidence == 0))
    checks.append((shown, f"the legs or trunk are hidden or cut off; {needed}"))
    if size is not None:
        tall = np.maximum(heights, boxes[:, 3] - boxes[:, 1])
        small = f"too small: {np.median(tall):.0f} pixels tall, and {steps.min_height:g} are needed"
        if (tall < steps.min_height).all():
            return refuse(small)
        checks.append((tall >= steps.min_height, small))
    if (duration := len(times) * step) < steps.min_seconds:
        return refuse(f"too brief: in view for {duration:.1f} s; {needed}")
    if step > 1.01 / MIN_RATE:
        return refuse(f"too few frames: {1 / step:.1f} a second, and {MIN_RATE:g} are needed")
    for passed, _ in checks:
        keep &= passed
    if keep.sum() * step < steps.min_seconds:
        return refuse(min(checks, key=lambda check: check[0].sum())[1])
    if steps.drop_outliers:
        keep[keep] = _steady(heights[keep], step)

    stretches, whole = [], False
    for stretch, usable in _resample(times[keep], keypoints[keep], max(steps.max_gap, 1.5 * step), steps):
        enough = max(round(steps.min_seconds * steps.fps), 1)
        whole |= usable.sum() >= enough
        if steps.walking_only:
            usable &= walking(stretch[..., :2], steps.fps)
        for rows in _runs(np.flatnonzero(usable), MAX_HOLE * steps.fps):
            if len(rows) >= enough:
                kept = (stretch * usable[:, None, None])[rows[0] : rows[-1] + 1]
                stretches.append(kept / np.array(steps.units(size), np.float32))
    if not stretches:
        return refuse(f"not walking; {needed}" if whole else f"too brief between interruptions; {needed}")
    seconds = sum(int(present(stretch).sum()) for stretch in stretches) / steps.fps
    return Walk(tuple(stretches), seconds, float(np.median(heights[keep])), None)


def _fill_joints(times: np.ndarray, keypoints: np.ndarray) -> np.ndarray:
    """Give missing joints a place, from other frames or else the other side. Their confidence stays 0."""
    filled = keypoints.astype(np.float32)
    known = keypoints[..., 2] > 0
    for joint in np.flatnonzero(~known.all(0)):
        source = joint if known[:, joint].any() else MIRROR[joint]
        rows, missing = known[:, source], ~known[:, joint]
        for axis in (0, 1):
            if rows.any():
                filled[missing, joint, axis] = np.interp(times[missing], times[rows], keypoints[rows, source, axis])
            else:
                filled[:, joint, axis] = (keypoints[..., axis] * known).sum(1) / known.sum(1)
    return filled


def _inside(keypoints: np.ndarray, boxes: np.ndarray, heights: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    margin = EDGE_MARGIN * heights[:, None]
    joints = keypoints[..., :2]
    within = ((joints.min(1) >= margin) & (joints.max(1) <= size - margin)).all(1)
    # An estimator tucks a leg that is out of the picture back under the body; the box still shows the cut.
    return within & ~at_sides(boxes, size[0])


def at_sides(boxes: np.ndarray, width: int) -> np.ndarray:
    """Which of these xyxy boxes touch the left or the right edge of the picture."""
    return (boxes[:, 0] < 0.5) | (boxes[:, 2] > width - 0.5)


def _steady(heights: np.ndarray, step: float) -> np.ndarray:
    reach = max(round(0.3 / step), 1)
    near = sliding_window_view(np.pad(heights, reach, "edge"), 2 * reach + 1)
    usual = np.median(near[:, :: max(reach // 64, 1)], axis=1)  # at thousands of frames a second, some are enough
    return np.abs(np.log(heights / usual)) < 0.15


def _runs(values: np.ndarray, gap: float) -> list[np.ndarray]:
    """Increasing values, split wherever two are more than `gap` apart."""
    return np.split(values, np.flatnonzero(np.diff(values) > gap) + 1) if len(values) else []


def _resample(
    times: np.ndarray, keypoints: np.ndarray, bridge: float, steps: Cleaning
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each run of frames at the steady rate, and which of its new frames lie outside the long gaps."""
    start = 0
    for run in _runs(times, max(MAX_HOLE, bridge)):
        rows, start = keypoints[start : start + len(run)], start + len(run)
        if steps.repair_swaps:
            rows = repair_swaps(run, rows)
        grid = run[0] + np.arange(int((run[-1] - run[0]) * steps.fps + 1.001)) / steps.fps
        position = np.interp(grid, run, np.arange(len(run))).round(3)
        before, after = np.floor(position).astype(int), np.ceil(position).astype(int)
        share = (position - before).astype(np.float32)[:, None, None]
        stretch = rows[before] * (1 - share) + rows[after] * share
        yield stretch, run[after] - run[before] <= bridge
