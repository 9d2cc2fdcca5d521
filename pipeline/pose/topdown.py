"""Estimators that crop each person and find the joints as peaks of heatmaps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaitmodels.skeleton import JOINTS
from pipeline import runtime
from pipeline.device import Device
from pipeline.pose import pairs
from pipeline.pose.choice import Choice
from pipeline.pose.windows import View, Windows

#: Raise this when `heatmaps` changes, so that converted networks are made again.
LAYERS = 2


@dataclass(frozen=True)
class Codec:
    """How a network was trained to take pixels and give joints."""

    size: tuple[int, int]  # of a crop: width, height
    decoding: str  # plain, dark, udp, or udp-narrow, which is UDP with transformers' blur
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)  # RGB from 0 to 1
    spread: tuple[float, ...] = (0.229, 0.224, 0.225)

    @property
    def udp(self) -> bool:
        return self.decoding.startswith("udp")


class TopDown:
    """`build` makes the torch module from normalised (B, 3, H, W) crops to (B, 17, h, w) heatmaps."""

    def __init__(self, choice: Choice, weights: str, codec: Codec, build: Callable[[], Any], device: Device) -> None:
        def whole() -> Any:
            from pipeline.pose.heatmaps import CropsToJoints

            return CropsToJoints(build(), codec, flip=choice.flip)

        self.name, self.weights, self._codec, self._batched = choice.name, weights, codec, device.batched
        self.input = f"crops of {codec.size[1]}x{codec.size[0]}"
        key = f"{choice.name}-{weights[:16]}.{LAYERS}"
        self._network = runtime.image_network(key, whole, device, batch=256, size=codec.size)

    def __call__(self, images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> np.ndarray:
        people = pairs(images, boxes)
        if not people:
            return np.empty((0, len(JOINTS), 3), np.float32)
        windows = Windows.around(np.array([box for _, box in people]), self._codec.size, udp=self._codec.udp)
        views = (View(image, windows, row) for row, (image, _) in enumerate(people))
        outputs = self._network(views if self._batched else map(View.cut, views))
        joints = np.concatenate([joints for [joints] in outputs])
        joints[~np.isfinite(joints).all(-1)] = (0.5, 0.5, 0)  # half precision can overflow
        return windows.to_frame(joints)
