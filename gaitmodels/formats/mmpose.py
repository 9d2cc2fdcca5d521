"""mmpose JSON: a file per video or per picture from its inferencer, or per video from its demo script."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gaitmodels.formats import jsons
from gaitmodels.formats.joints import COCO_FAMILY
from gaitmodels.formats.poses import Hints, Person, Poses, Source, gather, whole


def read(source: Source, hints: Hints) -> Poses | list[Person]:
    """A video's poses, or one picture's people."""
    data = jsons.load(source.path, ("mmpose",))
    demo = isinstance(data, dict)
    entries = jsons.listed(data["instance_info"] if demo else data, "frames or instances")
    if not (entries and "instances" in entries[0]):
        return list(map(_person, entries))
    frames = whole([entry["frame_id"] for entry in entries], "frame_id", demo) - demo  # the demo counts from 1
    seen = [
        (frame, _person(instance))
        for frame, entry in zip(frames.tolist(), entries, strict=True)
        for instance in jsons.listed(entry["instances"], '"instances"')
    ]
    return replace(join(source.name, seen, hints), count=int(frames.max()) + 1)


def join(name: Path, seen: Sequence[tuple[int, Person]], hints: Hints) -> Poses:
    real = [(frame, person) for frame, person in seen if hints.crops or not _invented(person)]
    poses = gather(name, real, hints, COCO_FAMILY)
    if len(real) == len(seen):
        return poses
    remark = (
        f"left out {len(seen) - len(real)} of {len(seen)} poses, which mmpose drew on the whole picture "
        "as it found nobody (--crops keeps them)"
    )
    return replace(poses, remark=remark)


def _invented(person: Person) -> bool:
    """Its box is the whole picture, with a score of 1."""
    left, top, right, bottom, score = person.box or (0, 0, 0, 0, 0)
    return (left, top, right % 1, bottom % 1, score) == (0, 0, 0, 0, 1)


def _person(instance: dict[str, Any]) -> Person:
    points = np.asarray(instance["keypoints"], np.float32)
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"a person's keypoints have shape {points.shape}, and are not x, y pairs")
    box = instance.get("bbox")
    if box is not None:
        left, top, right, bottom = np.ravel(box).astype(float).tolist()
        box = (left, top, right, bottom, float(instance.get("bbox_score", 1)))
    return Person(np.column_stack([points, np.asarray(instance["keypoint_scores"], np.float32)]), box=box)
