"""Google's BlazePose landmark network (Bazarevsky et al., 2020), without its segmentation head."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gaitmodels.skeleton import bounding_boxes
from pipeline import runtime, weights
from pipeline.crop import Crop
from pipeline.device import Device
from pipeline.people import People
from pipeline.pose import pairs
from pipeline.pose.choice import Choice

SIDE = 256
MARGIN = 1.33  # crop side over body height, as in the regions that the network itself proposes
REFINE_RADIUS = 3

#: The landmark of each COCO-17 joint.
LANDMARKS = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]


class BlazePose:
    name = "blazepose"
    input = f"crops of {SIDE}x{SIDE}"
    weights = weights.BLAZEPOSE_LANDMARKS.sha256

    def __init__(self) -> None:
        outputs = ["Identity", "Identity_1", "Identity_3"]  # landmarks, presence, heatmaps
        convert = partial(runtime.from_tflite, weights.BLAZEPOSE_LANDMARKS.fetch(), outputs, (0, 1))
        self._network = runtime.Network(f"blazepose-{self.weights[:16]}", convert)

    def __call__(self, images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> np.ndarray:
        return People.join(self.look(pairs(images, boxes))).keypoints

    def look(self, views: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[People]:
        """One person for each (image, box), scored by how sure the network is that anyone is there."""
        crops = [Crop.around(box, (SIDE, SIDE), (MARGIN, MARGIN)) for _, box in views]
        outputs = self._network(crop.cut(image) for crop, (image, _) in zip(crops, views, strict=True))
        return list(map(_decode, outputs, crops))


def load(choice: Choice, device: Device) -> BlazePose:
    """It runs on the CPU whatever the device: torch cannot read it."""
    return BlazePose()


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)  # no overflow, however large the logit


def _decode(outputs: list[np.ndarray], crop: Crop) -> People:
    landmarks, presence, heatmaps = outputs
    rows = landmarks.reshape(-1, 5)[LANDMARKS]  # x, y, depth, visibility logit, presence logit
    points = crop.to_frame(_refine(rows[:, :2], heatmaps[0]))
    # The network draws a confident skeleton on an empty crop too; only the presence score tells.
    keypoints = np.column_stack([points, sigmoid(rows[:, 3]) * presence[0]])
    return People(bounding_boxes(points)[None].astype(np.float32), presence[0], keypoints[None])


def _refine(points: np.ndarray, heatmaps: np.ndarray) -> np.ndarray:
    """Move each regressed joint to the centre of mass of its heatmap nearby, where that map is sure."""
    cells = len(heatmaps)
    near = (points * (cells / SIDE)).astype(int)[..., None] + np.arange(-REFINE_RADIUS, REFINE_RADIUS + 1)
    x, y = near.clip(0, cells - 1).swapaxes(0, 1)  # each (J, K)
    mass = sigmoid(heatmaps[y[:, :, None], x[:, None, :], np.array(LANDMARKS)[:, None, None]])  # (J, K, K)
    centre = np.stack([(mass.sum(1) * x).sum(1), (mass.sum(2) * y).sum(1)], 1) / (mass.sum((1, 2))[:, None] + 1e-9)
    sure = (mass.max((1, 2)) > 0.5) & ((near >= 0) & (near < cells)).all((1, 2))
    return np.where(sure[:, None], centre * (SIDE / cells), points).astype(np.float32)
