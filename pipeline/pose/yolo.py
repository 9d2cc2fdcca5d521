"""YOLO's pose head as a top-down estimator, run on a small crop of each person."""

from collections.abc import Sequence

import numpy as np

from gaitmodels.errors import GaitpipeError
from gaitmodels.skeleton import JOINTS
from pipeline.detect.yolo import CROP_SIZE, YoloDetector
from pipeline.device import Device
from pipeline.people import iou
from pipeline.pose import pairs
from pipeline.pose.choice import Choice


class YoloPose:
    input = f"crops of {CROP_SIZE[1]}x{CROP_SIZE[0]}"

    def __init__(self, choice: Choice, device: Device) -> None:
        [path] = choice.fetch()
        self._yolo = YoloDetector(choice.name, path, device)
        self.name, self.weights = choice.name, self._yolo.weights
        if choice.own and not self._yolo.finds_joints():
            raise GaitpipeError(f"{path} does not find COCO's 17 joints. Give a pose model, or give it to --detector.")

    def __call__(self, images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> np.ndarray:
        views = pairs(images, boxes)
        keypoints = np.zeros((len(views), len(JOINTS), 3), np.float32)
        for row, ((_, box), found) in enumerate(zip(views, self._yolo.follow(views), strict=True)):
            overlap = iou(box, found.boxes)
            if overlap.max(initial=0) > 0.3:
                keypoints[row] = found.keypoints[overlap.argmax()]
        return keypoints
