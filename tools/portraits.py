"""Drawn walkers in any clothes and any light, as the pose estimators see them when a camera follows each closely."""

import math
from collections.abc import Sequence

import numpy as np

from gaitmodels.simulate.walkers import Walkers
from gaitmodels.skeleton import bounding_boxes
from pipeline.pose import PoseEstimator
from pipeline.studio.figure import Look
from pipeline.studio.stage import Actor, Camera, Shot

STATURE, MIDDLE = 1.7, 0.9  # metres


def any_camera(distance: float, elevation: float, rng: np.random.Generator) -> Camera:
    """It looks at a walker `distance` metres away, from `elevation` radians above."""
    height = max(MIDDLE + distance * math.tan(elevation), 0.6)
    return Camera(
        height,
        math.atan2(height - MIDDLE, distance),
        pan=True,
        blur=rng.uniform(0.4, 1.1),
        grain=rng.uniform(0, 5),
        contrast=rng.uniform(0.6, 1.1),
        colour=bool(rng.uniform() < 0.65),
    )


def portrait(
    walker: Walkers,
    look: Look,
    heading: float,
    distance: float,
    camera: Camera,
    pixels: float,
    frames: int,
    fps: float,
    seed: int,
) -> Shot:
    """The walker is about `pixels` tall."""
    focal = pixels / STATURE * math.hypot(distance, camera.height - MIDDLE)
    size = (round(1.1 * pixels), round(1.5 * pixels))
    actor = Actor(walker, look, heading, distance)
    return Shot([actor], frames / fps, seed=seed, size=size, fps=fps, focal=focal, camera=camera)


def estimate(shot: Shot, estimators: Sequence[PoseEstimator], rng: np.random.Generator) -> np.ndarray:
    """(estimators, T, 17, 3). The boxes are the true ones, as unsteady as a detector's."""
    images, boxes = [frame.image for frame in shot], bounding_boxes(shot.joints[0])
    boxes += (boxes[:, 3:] - boxes[:, 1:2]) * (rng.normal(0, 0.01, boxes.shape) + rng.normal(0, 0.012, 4))
    return np.stack([estimator(images, list(boxes[:, None])) for estimator in estimators])
