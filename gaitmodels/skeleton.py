"""The COCO-17 skeleton, and the track that carries it between stages.

Pixel coordinates have their origin at the top left corner of the upright picture, with y pointing down.
"""

from dataclasses import dataclass

import numpy as np

JOINTS = (
    "nose", "left_eye", "right_eye", "left_ear", "right_ear", "left_shoulder", "right_shoulder",
    "left_elbow", "right_elbow", "left_wrist", "right_wrist", "left_hip", "right_hip",
    "left_knee", "right_knee", "left_ankle", "right_ankle",
)  # fmt: skip
(
    NOSE, LEFT_EYE, RIGHT_EYE, LEFT_EAR, RIGHT_EAR, LEFT_SHOULDER, RIGHT_SHOULDER,
    LEFT_ELBOW, RIGHT_ELBOW, LEFT_WRIST, RIGHT_WRIST, LEFT_HIP, RIGHT_HIP,
    LEFT_KNEE, RIGHT_KNEE, LEFT_ANKLE, RIGHT_ANKLE,
) = range(len(JOINTS))  # fmt: skip

# Lists, because NumPy and torch read a tuple as one index per axis. Pairs are (left, right).
EYES = [LEFT_EYE, RIGHT_EYE]
EARS = [LEFT_EAR, RIGHT_EAR]
SHOULDERS = [LEFT_SHOULDER, RIGHT_SHOULDER]
ELBOWS = [LEFT_ELBOW, RIGHT_ELBOW]
WRISTS = [LEFT_WRIST, RIGHT_WRIST]
HIPS = [LEFT_HIP, RIGHT_HIP]
KNEES = [LEFT_KNEE, RIGHT_KNEE]
ANKLES = [LEFT_ANKLE, RIGHT_ANKLE]
HEAD = [NOSE, *EYES, *EARS]
ARMS = ELBOWS + WRISTS
LEGS = KNEES + ANKLES

#: Each joint's counterpart on the other side of the body.
MIRROR = [NOSE] + [joint + 1 if joint % 2 else joint - 1 for joint in range(1, len(JOINTS))]

#: Upper arms, forearms, flanks, thighs and shanks, each left then right.
LIMBS = [
    bone
    for upper, lower in ((SHOULDERS, ELBOWS), (ELBOWS, WRISTS), (SHOULDERS, HIPS), (HIPS, KNEES), (KNEES, ANKLES))
    for bone in zip(upper, lower, strict=True)
]
BONES = [
    *LIMBS,
    (LEFT_SHOULDER, RIGHT_SHOULDER),
    (LEFT_HIP, RIGHT_HIP),
    (NOSE, LEFT_EYE),
    (NOSE, RIGHT_EYE),
    (LEFT_EYE, LEFT_EAR),
    (RIGHT_EYE, RIGHT_EAR),
]

SHOULDER_TO_ANKLE = 0.75  # as a share of stature


@dataclass(frozen=True, eq=False)
class Track:
    """One person followed through one video. Frames in which they were not seen have no row."""

    id: int
    frames: np.ndarray  # (T,) index of the video's frame, from 0
    times: np.ndarray  # (T,) seconds from the video's first frame, increasing
    keypoints: np.ndarray  # (T, 17, 3) x, y, confidence; confidence 0 marks a missing joint
    boxes: np.ndarray  # (T, 5) left, top, right, bottom, confidence
    outfit: int = 0  # tracks of one video share this number when their clothes look alike

    def __post_init__(self) -> None:
        count = len(self.times)
        shapes = {"frames": (count,), "times": (count,), "keypoints": (count, len(JOINTS), 3), "boxes": (count, 5)}
        for name, wanted in shapes.items():
            if (actual := getattr(self, name).shape) != wanted:
                raise ValueError(f"{name} of track {self.id} have shape {actual}, expected {wanted}")
        if count == 0:
            raise ValueError(f"track {self.id} has no frames")
        if not (np.isfinite(self.times).all() and (np.diff(self.times) > 0).all()):
            raise ValueError(f"times of track {self.id} must be finite and increasing")

    @property
    def start(self) -> float:
        return float(self.times[0])

    @property
    def end(self) -> float:
        return float(self.times[-1])

    def overlap(self, other: "Track") -> float:
        """Seconds for which both tracks run; negative when one ends before the other starts."""
        return min(self.end, other.end) - max(self.start, other.start)


def sound(keypoints: np.ndarray) -> np.ndarray:
    """(..., 3) with every joint that is not a number marked as missing."""
    return np.where(np.isfinite(keypoints).all(-1, keepdims=True), keypoints, 0)


def body_height(joints: np.ndarray) -> np.ndarray:
    """(..., 17, 2) -> (...) standing height, from the trunk and legs, which a stride does not shorten."""
    chain = joints[..., [SHOULDERS, HIPS, KNEES, ANKLES], :]  # (..., link, side, xy)
    length = np.linalg.norm(np.diff(chain, axis=-3), axis=-1).sum(-2).mean(-1)
    return length / SHOULDER_TO_ANKLE


def bounding_boxes(joints: np.ndarray) -> np.ndarray:
    """(..., 17, 2) -> (..., 4) xyxy boxes that also hold the crown, the feet and the flesh around the joints."""
    height = body_height(joints)[..., None]
    return np.concatenate([joints.min(-2) - height * (0.06, 0.087), joints.max(-2) + height * (0.06, 0.078)], -1)
