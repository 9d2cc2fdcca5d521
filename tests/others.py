"""Pose files as other tools write them, made without the code under test."""

import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np

from gaitmodels.formats import native
from gaitmodels.skeleton import JOINTS
from tests.cast import gaitpipe, ideal_track

_ARMS = [f"{side}_{part}" for side in ("right", "left") for part in ("shoulder", "elbow", "wrist")]
_LEGS = [f"{side}_{part}" for side in ("right", "left") for part in ("hip", "knee", "ankle")]
_FACE = ["right_eye", "left_eye", "right_ear", "left_ear"]
NAMES = {
    17: list(JOINTS),
    18: ["nose", "neck", *_ARMS, *_LEGS, *_FACE],
    25: ["nose", "neck", *_ARMS, "mid_hip", *_LEGS, *_FACE, *["foot"] * 6],
    26: [*JOINTS, "head", "neck", "mid_hip", *["foot"] * 6],
    133: [*JOINTS, *["other"] * 116],
}
HEADER = ["image_name", *(f"{joint}_{part}" for joint in JOINTS for part in ("x", "y", "conf"))]


@cache
def _walk(name, back, seed):
    return ideal_track(name, heading=np.pi * back, seed=seed).keypoints.astype(np.float32)


def walker(name="ann", *, back=False, seed=0, shift=(0, 0)):
    """(75, 17, 3): three seconds across the middle of a 1000x1000 picture."""
    return _walk(name, back, seed) + np.float32([*shift, 0])


def laid_out(joints, count):
    """(..., 17, 3) in the order that has `count` joints. Those that COCO lacks lie between the shoulders."""
    extra = joints[..., 5:7, :].mean(-2)
    return np.stack([joints[..., JOINTS.index(name), :] if name in JOINTS else extra for name in NAMES[count]], -2)


def save(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def openpose_frame(people, count=25):
    flat = (laid_out(joints, count).ravel().tolist() for joints in people)
    return {"version": 1.3, "people": [{"person_id": [-1], "pose_keypoints_2d": own} for own in flat]}


def openpose(folder, frames, count=25, name="walk_{:012}_keypoints.json"):
    """`frames` has each frame's people, as a list or by frame number."""
    for number, people in frames.items() if isinstance(frames, dict) else enumerate(frames):
        save(Path(folder, name.format(number)), openpose_frame(people, count))
    return Path(folder)


def results(frames, count=17, image="{}.jpg", idx=None):
    """COCO's list or, with `idx`, which gives each place in a frame its value, AlphaPose's."""
    return [
        {
            "image_id": image.format(number) if image else number,
            "category_id": 1,
            "keypoints": laid_out(joints, count).ravel().tolist(),
            "score": 2.9 if idx else 0.9,
            **({"idx": idx(place), "box": [*box(joints)[:2], *np.ptp(joints[:, :2], axis=0) + 40.0]} if idx else {}),
        }
        for number, people in (frames.items() if isinstance(frames, dict) else enumerate(frames))
        for place, joints in enumerate(np.array(people, float))
    ]


def box(joints):
    return [*(joints[:, :2].min(0) - 20).tolist(), *(joints[:, :2].max(0) + 20).tolist()]


def instances(people, count=17):
    return [
        {"keypoints": own[:, :2].tolist(), "keypoint_scores": own[:, 2].tolist(), "bbox": [box(own)], "bbox_score": 0.9}
        for own in (laid_out(joints, count) for joints in people)
    ]


def mmpose(frames, count=17, first=0):
    return [{"frame_id": number, "instances": instances(people, count)} for number, people in enumerate(frames, first)]


def gaitgraph(walks):
    """The lines of a CSV of {name: (T, 17, 3)}."""
    rows = [
        [f"./{name}/{number:06}.jpg", *map(str, joints.ravel())]
        for name, walk in walks.items()
        for number, joints in enumerate(walk, 1)
    ]
    return [",".join(row) for row in (HEADER, *rows)]


def lines(path, texts, end="\n"):
    return save(path, "".join(text + end for text in texts).encode())


def opengait(root, place, array, protocol=4):
    return save(Path(root, place, f"{Path(place).name}.pkl"), pickle.dumps(array, protocol))


def imported(*arguments, out="out", status=0):
    """Each skeleton file that the import leaves, by its name below `out`."""
    gaitpipe("import", *arguments, "--out", out, status=status)
    return {path.relative_to(out).as_posix()[:-4]: native.load(path) for path in sorted(Path(out).rglob("*.npz"))}


def refusal(*arguments, status=1):
    message = gaitpipe("import", *arguments, "--out", "refused", status=status).stderr
    assert not Path("refused").exists()
    return message
