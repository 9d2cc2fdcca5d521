"""Gives the people that the tracker follows their joints, and runs the estimator only where it adds something."""

from collections.abc import Sequence

import numpy as np

from gaitmodels.data.clean import Cleaning, at_sides
from gaitmodels.skeleton import ANKLES, KNEES
from pipeline.detect import Detector
from pipeline.people import People, pose_distance, sizes
from pipeline.pose import PoseEstimator
from pipeline.rows import ROW
from pipeline.track import Scene

#: Shares of what cleaning asks for. Below them, no estimator's joints would pass.
TOO_SMALL, TOO_HIDDEN = 0.75, 0.25


class Poser:
    """For one video's scenes, in order. Whoever `cleaning` would drop keeps the detector's joints."""

    def __init__(self, estimator: PoseEstimator, detector: Detector, cleaning: Cleaning | None = None) -> None:
        self.estimates = estimator.weights != detector.pose_weights  # else the tracker's joints are the same
        self._estimator, self._cleaning = estimator, cleaning
        self._boxes: dict[int, np.ndarray] = {}  # in the last scene, by track id
        self._joints: dict[int, np.ndarray] = {}

    def __call__(self, scenes: Sequence[Scene]) -> np.ndarray:
        """A `ROW` for each person in each scene."""
        crowds = [scene.crowd() for scene in scenes]
        resting = [self._resting(scene) for scene in scenes]
        wanted = [~rests & self._worth_it(c, s) for rests, c, s in zip(resting, crowds, scenes, strict=True)]
        views = [(s.frame.image, c.boxes[own]) for s, c, own in zip(scenes, crowds, wanted, strict=True) if own.any()]
        poses = iter(self._estimator(*zip(*views, strict=True)) if views else ())
        rows = []
        for scene, crowd, rests, own in zip(scenes, crowds, resting, wanted, strict=True):
            before, self._joints, places = self._joints, {}, crowd.joints()
            for row, (trail, seen) in enumerate(scene.people.items()):
                joints = before[trail] if rests[row] else next(poses) if own[row] else seen.keypoints
                # Given the box of someone half hidden, an estimator may draw the person in front. The row stays, so
                # that tracks and their numbers are the same whether or not the estimator ran.
                if own[row] and pose_distance(joints[None, :, :2], places).argmin() != row:
                    joints = np.zeros_like(joints)
                self._joints[trail] = joints
                box = (*seen.box, seen.score)
                rows.append((trail, scene.frame.index, seen.time, joints, box, seen.colours))
        return np.array(rows, ROW)

    def _resting(self, scene: Scene) -> np.ndarray:
        """Who has the very box of the last scene: the tracker saw no change there."""
        before, self._boxes = self._boxes, {trail: seen.box for trail, seen in scene.people.items()}
        return np.array([trail in before and (box == before[trail]).all() for trail, box in self._boxes.items()], bool)

    def _worth_it(self, crowd: People, scene: Scene) -> np.ndarray:
        if not (self.estimates and self._cleaning):
            return np.full(len(crowd), self.estimates)
        legs = crowd.keypoints[:, [KNEES, ANKLES], 2].max(-1).min(-1)
        sides = at_sides(crowd.boxes, scene.frame.image.shape[1])
        useless = (
            (sizes(crowd.boxes)[:, 1] < TOO_SMALL * self._cleaning.min_height)
            | (legs < TOO_HIDDEN * self._cleaning.min_confidence)
            | (sides & self._cleaning.drop_edges)
        )
        return ~(useless & crowd.keypoints[..., 2].any(1))  # some detectors have no joints to keep
