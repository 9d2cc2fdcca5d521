"""Ultralytics' YOLO as a detector. On a CPU, only the one-time conversion imports ultralytics."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from gaitmodels.errors import GaitpipeError
from gaitmodels.files import sha256
from gaitmodels.skeleton import JOINTS
from pipeline import runtime, weights
from pipeline.crop import Crop
from pipeline.device import CPU, Device
from pipeline.people import People, suppress

CROP_SIZE = (128, 192)  # any smaller, and the joints are worse than those from a whole frame
CROP_MARGIN = (1.05, 1.1)
MIN_SCORE = 0.15
STRIDE = 32
PADDING = 114  # the grey that YOLO was trained with


class YoloDetector:
    def __init__(self, name: str, path: Path, device: Device = CPU, *, exact: bool = False) -> None:
        self.name, self.batched = name, device.batched
        self.weights = self.pose_weights = sha256(path)
        key = self.weights[:16]
        network = partial(runtime.image_network, device=device)
        self._frames = network(f"yolo-frames-{key}", partial(_load, path, 0), batch=4, robust=True)
        # A person fills the crop, so the head for the smallest things, a quarter of the work, is left out.
        self._crops = network(
            f"yolo-people-{key}", partial(_load, path, 1), batch=256, size=CROP_SIZE, robust=not exact
        )

    def scan(self, image: np.ndarray, side: int) -> People:
        step = max(image.shape[:2]) / side
        height, width = (max(round(length / step), 1) for length in image.shape[:2])
        padded = np.full((1, height + -height % STRIDE, width + -width % STRIDE, 3), PADDING, np.uint8)
        padded[0, :height, :width] = cv2.resize(image, (width, height))
        [outputs] = self._frames([padded])
        return _decode(outputs, Crop(0, 0, step, (width, height)))

    def finds_joints(self) -> bool:
        [[columns]] = self._crops([np.zeros((1, *CROP_SIZE[::-1], 3), np.uint8)])
        return bool(columns.shape[1] > 5)

    def follow(self, views: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[People]:
        crops = [Crop.around(box, CROP_SIZE, CROP_MARGIN) for _, box in views]
        outputs = self._crops(crop.cut(image, PADDING) for crop, (image, _) in zip(crops, views, strict=True))
        return list(map(_decode, outputs, crops))


def _decode(outputs: list[np.ndarray], crop: Crop) -> People:
    """A column per anchor: centre, size, person score and, from a pose model, 17 x (x, y, confidence)."""
    columns = outputs[0][0]
    rows = columns[:, columns[4] > MIN_SCORE].T
    corners = np.stack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2], 1)
    boxes = crop.to_frame(corners).reshape(-1, 4)
    keep = suppress(boxes, rows[:, 4], 0.6)
    keypoints = np.zeros((len(keep), len(JOINTS), 3), np.float32)
    if len(columns) > 5:
        keypoints[:] = rows[keep, 5:].reshape(keypoints.shape)
        keypoints[..., :2] = crop.to_frame(keypoints[..., :2])
    return People(boxes[keep], rows[keep, 4], keypoints)


def import_ultralytics() -> Any:
    """The library, with its analytics, DNS probe, self-installing and unpickling of code turned off."""
    settings = weights.cache_folder() / "ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        YOLO_OFFLINE="1",
        YOLO_AUTOINSTALL="false",
        YOLO_VERBOSE="false",  # it logs to stdout, which belongs to --json
        YOLO_CONFIG_DIR=str(settings),
        ULTRALYTICS_SAFE_LOAD="1",
    )
    threads = cv2.getNumThreads()
    import ultralytics

    cv2.setNumThreads(threads)  # the import turns them off
    return ultralytics


def _load(path: Path, first_level: int) -> Any:
    import torch

    # safe_only holds even where a program imported ultralytics before we could set its variables.
    import_ultralytics()
    from ultralytics.nn import tasks

    try:
        checkpoint, _ = tasks.torch_safe_load(str(path.absolute()), safe_only=True)
        model = (checkpoint.get("ema") or checkpoint["model"]).float().eval()
        head = model.model[-1]
        person = [name.lower() for name in dict(model.names).values()].index("person")
    except Exception as error:  # a checkpoint can fail to load in any way
        reason = str(error).strip().partition("\n")[0]
        raise GaitpipeError(f"{path} is not an Ultralytics YOLO checkpoint with a person class: {reason}") from error
    has_joints = tuple(getattr(head, "kpt_shape", ())) == (len(JOINTS), 3)
    head.end2end, head.export, head.dynamic, head.format = False, True, True, "openvino"
    for name in ("cv2", "cv3", "cv4", "cv4_kpts", "f", "stride"):  # each has an entry per level, finest first
        if getattr(head, name, None) is not None:
            setattr(head, name, getattr(head, name)[first_level:])
    head.nl -= first_level
    head.one2one_cv2 = None  # YOLO26's second head, which would run beside the first

    class PeopleOnly(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = model.fuse(verbose=False)

        def forward(self, images: torch.Tensor) -> tuple[torch.Tensor]:
            columns = self.network(images.permute(0, 3, 1, 2).to(next(self.parameters()).dtype) / 255)
            columns = columns if isinstance(columns, torch.Tensor) else columns[0]
            joints = [columns[:, 4 + head.nc :]] if has_joints else []
            return (torch.cat([columns[:, :4], columns[:, 4 + person : 5 + person], *joints], 1),)

    return PeopleOnly()
