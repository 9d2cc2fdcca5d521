"""OpenPose's COCO body model (Cao et al., 2017). It finds every joint of a frame, and joins them into people."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from gaitmodels.files import sha256
from gaitmodels.formats.joints import ORDERS
from gaitmodels.skeleton import JOINTS
from pipeline import runtime
from pipeline.device import Device
from pipeline.pose import deal
from pipeline.pose.choice import Choice

HEIGHT = 368
MAX_WIDTH = 4 * HEIGHT
STRIDE = 8
PADDING = 128
#: Raise this when `openpose_network` changes, so that converted networks are made again.
LAYERS = 2

PARTS = 18
#: The part of each COCO-17 joint.
COCO17 = list(ORDERS["coco18"][1])
#: In the order of assembly: from which part to which, and the first of its field's two channels.
LIMBS = (
    (1, 2, 12), (1, 5, 20), (2, 3, 14), (3, 4, 16), (5, 6, 22), (6, 7, 24), (1, 8, 0), (8, 9, 2), (9, 10, 4),
    (1, 11, 6), (11, 12, 8), (12, 13, 10), (1, 0, 28), (0, 14, 30), (14, 16, 34), (0, 15, 32), (15, 17, 36),
    (2, 16, 18), (5, 17, 26),
)  # fmt: skip
TREE = 17  # the limbs after these run from shoulder to ear, and start no person
MIN_PARTS = 4
MIN_SCORE = 0.4  # of a person's parts and limbs, per part


class OpenPose:
    input = f"frames {HEIGHT} high"

    def __init__(self, choice: Choice, device: Device) -> None:
        [path] = choice.fetch()
        self.name, self.weights = choice.name, sha256(path)
        key = f"openpose-{self.weights[:16]}.{LAYERS}"
        self._network = runtime.image_network(key, partial(_network, path), device, batch=8)

    def __call__(self, images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> np.ndarray:
        wanted = [(image, own) for image, own in zip(images, boxes, strict=True) if len(own)]
        found = self.everyone([image for image, _ in wanted])
        dealt = (deal(people, own) for people, (_, own) in zip(found, wanted, strict=True))
        return np.concatenate([np.empty((0, len(JOINTS), 3), np.float32), *dealt])

    def everyone(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        """(people, 17, 3) for each image."""
        found = []
        for image, (peaks, limbs) in zip(images, self._network(map(_shrink, images)), strict=True):
            people = group(peaks[0], limbs[0])[:, COCO17]
            people[..., :2] *= np.divide(image.shape[1::-1], _size(image))
            found.append(people)
        return found


def group(peaks: np.ndarray, limbs: np.ndarray) -> np.ndarray:
    """(18, K, 3) candidates of each part and (19, K, K) scores of limbs between them -> (people, 18, 3)."""
    people: list[dict[int, int]] = []  # each one's candidate for each part that they have
    scores: list[float] = []  # of each one's limbs
    for number, ((start, end, _), table) in enumerate(zip(LIMBS, limbs, strict=True)):
        for a, b in _match(table):
            owners = [i for i, parts in enumerate(people) if parts.get(start) == a or parts.get(end) == b]
            if not owners and number < TREE:
                people.append({start: a, end: b})
                scores.append(table[a, b])
            elif len(owners) == 1 and end not in people[owners[0]]:
                people[owners[0]][end] = b
                scores[owners[0]] += table[a, b]
            elif len(owners) == 2 and not people[owners[0]].keys() & people[owners[1]].keys():
                people[owners[0]] |= people.pop(owners[1])
                scores[owners[0]] += scores.pop(owners[1]) + table[a, b]
    joints = np.zeros((len(people), PARTS, 3), np.float32)
    for own, parts in zip(joints, people, strict=True):
        own[list(parts)] = peaks[list(parts), list(parts.values())]
    counts = np.array([len(parts) for parts in people])
    joints = joints[(counts >= MIN_PARTS) & (joints[..., 2].sum(1) + scores >= MIN_SCORE * counts)]
    joints[..., 2] = joints[..., 2].clip(0, 1)
    return joints


def _match(table: np.ndarray) -> list[tuple[int, int]]:
    """Pairs with a positive score, best first, that use no candidate twice."""
    starts, ends = np.nonzero(table > 0)
    order = np.argsort(-table[starts, ends], kind="stable")
    matched: dict[int, int] = {}
    for a, b in zip(starts[order].tolist(), ends[order].tolist(), strict=True):
        if a not in matched and b not in matched.values():
            matched[a] = b
    return list(matched.items())


def _size(image: np.ndarray) -> tuple[int, int]:
    height, width = image.shape[:2]
    scale = min(HEIGHT / height, MAX_WIDTH / width)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _shrink(image: np.ndarray) -> np.ndarray:
    """(1, height, width, 3), padded to whole cells."""
    width, height = _size(image)
    small = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if height < len(image) else cv2.INTER_CUBIC)
    padding = ((0, -height % STRIDE), (0, -width % STRIDE), (0, 0))
    return np.pad(small, padding, constant_values=PADDING)[None]


def _network(path: Path) -> Any:
    from pipeline.pose.checkpoint import fill, read_tensors
    from pipeline.pose.openpose_network import Body, FramesToLimbs

    body = Body()
    fill(body, read_tensors(path), path, "OpenPose's COCO body model")
    return FramesToLimbs(body)
