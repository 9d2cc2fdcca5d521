"""Other tools' joint orders, and the way from each to COCO-17."""

import numpy as np

from gaitmodels.errors import CallError
from gaitmodels.skeleton import BONES, JOINTS, SHOULDERS, sound

_SAME = tuple(range(len(JOINTS)))
#: Each order's number of joints, and where it keeps each COCO-17 joint.
ORDERS = {
    "coco17": (17, _SAME),
    "coco18": (18, (0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10)),  # OpenPose's
    "coco17+neck": (18, _SAME),
    "densegait": (18, (0, 17, 5, 7, 9, 6, 8, 10, 11, 13, 15, 12, 14, 16, 1, 2, 3)),
    "body25": (25, (0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11)),
    "halpe26": (26, _SAME),
    "wholebody133": (133, _SAME),
    "halpe136": (136, _SAME),
}
#: The orders that begin with COCO-17, and whose count tells them apart.
COCO_FAMILY = ("coco17", "halpe26", "wholebody133", "halpe136")
COCO18_NECK = 1
MAX_PIXELS = 1e6


class UnknownOrder(ValueError):
    """The joints were read, but not what each of them is."""


def order(choice: str) -> tuple[int | None, tuple[int, ...]]:
    """A name in `ORDERS`, or 17 indices between commas, which suit any number of joints."""
    if choice in ORDERS:
        return ORDERS[choice]
    parts = [part.strip() for part in choice.split(",")]
    if len(parts) != len(JOINTS) or not all(part.isdecimal() for part in parts):
        raise CallError(
            f"There is no joint order {choice}. Choose from {', '.join(ORDERS)}, "
            "or give the index of each COCO-17 joint, with commas between."
        )
    return None, tuple(map(int, parts))


def to_coco17(raw: np.ndarray, chosen: str | None, usual: tuple[str, ...]) -> np.ndarray:
    """(R, K, 2 or 3) -> (R, 17, 3) float32, by the order that the user chose, or else the `usual` one with K joints.

    A joint that is not a number is missing. So is one at 0, 0 where there is no confidence.
    """
    count = raw.shape[1]
    name = chosen or next((name for name in usual if ORDERS[name][0] == count), None)
    if name is None:
        guess = likeliest(raw)
        advice = f"By their limbs they look like --joints {guess}" if guess else "Give it with --joints"
        raise UnknownOrder(f"it has {count} joints a person, in an order that it does not state. {advice}")
    wanted, indices = order(name)
    if count != (wanted or count) or max(indices) >= count:
        raise UnknownOrder(f"it has {count} joints a person, which --joints {name} does not fit")
    joints = raw[:, indices].astype(np.float32)
    if joints.shape[2] == 2:
        joints = np.concatenate([joints, joints.any(2, keepdims=True)], 2)
    joints = sound(joints)
    joints[..., 2] = joints[..., 2].clip(0)
    if (largest := np.abs(joints).max(initial=0)) > MAX_PIXELS:
        raise ValueError(f"it holds {largest:g}, which is no pixel; the limit is {MAX_PIXELS:,.0f}")
    return joints


def likeliest(raw: np.ndarray) -> str | None:
    """Of the orders with as many joints as (R, K, 2 or 3) has, the one that gives the shortest bones."""

    def length(name: str) -> float:
        ends = raw[:1000, ORDERS[name][1], :2][:, BONES].astype(float)  # (R, bone, end, xy)
        lengths = np.linalg.norm(ends[:, :, 0] - ends[:, :, 1], axis=-1)
        seen = ends.any(-1).all(-1) & np.isfinite(lengths)
        return float(lengths[seen].sum() / max(seen.sum(), 1))

    return min((name for name, (count, _) in ORDERS.items() if count == raw.shape[1]), key=length, default=None)


def to_coco18(keypoints: np.ndarray) -> np.ndarray:
    """(R, 17, 3) -> (R, 18, 3) in OpenPose's order. The neck is between the shoulders, and a missing joint is all 0."""
    joints = np.zeros((len(keypoints), 18, 3), keypoints.dtype)
    joints[:, ORDERS["coco18"][1]] = keypoints
    joints[:, COCO18_NECK, :2] = keypoints[:, SHOULDERS, :2].mean(1)
    joints[:, COCO18_NECK, 2] = keypoints[:, SHOULDERS, 2].min(1)
    return np.where(joints[..., 2:] > 0, joints, 0)
