"""BlazePose's own detector. It anchors on the head, so it finds only people who are large in the picture."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from pipeline import runtime, weights
from pipeline.crop import Crop
from pipeline.people import People, suppress
from pipeline.pose.blazepose import BlazePose, sigmoid

SIDE = 224
MIN_SCORE = 0.3

# Anchor centres in input pixels: row by row on three grids, repeated once per anchor of a cell.
_ANCHORS = np.concatenate(
    [
        (np.indices((SIDE // stride,) * 2).reshape(2, -1).T[:, ::-1].repeat(per_cell, 0) + 0.5) * stride
        for stride, per_cell in ((8, 2), (16, 2), (32, 6))
    ]
).astype(np.float32)


class BlazePoseDetector:
    name = "blazepose"
    weights = weights.BLAZEPOSE_DETECTOR.sha256
    pose_weights = BlazePose.weights
    batched = False

    def __init__(self) -> None:
        convert = partial(runtime.from_tflite, weights.BLAZEPOSE_DETECTOR.fetch(), ["Identity", "Identity_1"], (-1, 1))
        self._network = runtime.Network(f"blazepose-detector-{self.weights[:16]}", convert)
        self._landmarks = BlazePose()

    def scan(self, image: np.ndarray, side: int) -> People:
        """The network has one input size, so overlapping square tiles stand in for `side`."""
        tiles = _tiles(*image.shape[1::-1])
        boxes, scores = [], []
        for tile, (offsets, logits) in zip(tiles, self._network(tile.cut(image, 0) for tile in tiles), strict=True):
            score = sigmoid(logits[0, :, 0])
            keep = score > MIN_SCORE
            # After the head's box come the hips' centre and a point on a circle around the whole body.
            hips, rim = (tile.to_frame(offsets[0, keep, i : i + 2] + _ANCHORS[keep]) for i in (4, 6))
            half = np.linalg.norm(rim - hips, axis=1, keepdims=True) * (0.35, 0.9)
            boxes.append(np.concatenate([hips - half, hips + half], 1))
            scores.append(score[keep])
        rough = np.concatenate(boxes)
        found = People.join(self.follow([(image, box) for box in rough[suppress(rough, np.concatenate(scores), 0.4)]]))
        return found[suppress(found.boxes, found.scores, 0.5)]

    def follow(self, views: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[People]:
        return [person[person.scores > 0.5] for person in self._landmarks.look(views)]


def _tiles(width: int, height: int) -> list[Crop]:
    short, long = sorted((width, height))
    count = min(math.ceil(2 * (long - short) / short) + 1, 8) if long > short else 0
    corners = [(at, 0) if width > height else (0, at) for at in np.linspace(0, long - short, count).tolist()]
    whole = Crop.around(np.array([0, 0, width, height]), (SIDE, SIDE))
    return [whole, *(Crop(left, top, short / SIDE, (SIDE, SIDE)) for left, top in corners)]
