"""The trees of OpenGait and FastPoseGait: `<subject>/<type>/<view>/<view>.pkl`, each one person's joints."""

import json
import pickle
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from gaitmodels.datasets.labels import PROBE
from gaitmodels.formats import pickles
from gaitmodels.formats.arrays import as_joints, one_person
from gaitmodels.formats.joints import likeliest
from gaitmodels.formats.native import Skeletons
from gaitmodels.formats.notes import NOTE, note
from gaitmodels.formats.poses import Hints, Poses, Source, Unclear, noted, whole
from gaitmodels.skeleton import sound


def read(source: Source, hints: Hints) -> Poses:
    found = pickles.objects(source.path.read_bytes())
    joints = as_joints(pickles.array(next(found)))
    name, labels = _place(source)
    # OUMVLP's 18 joints are in OpenPose's order. Limbs that say otherwise leave the choice to the user.
    usual = ("coco17", "coco18") if joints.shape[1] == 18 and likeliest(joints) == "coco18" else ("coco17",)
    poses = replace(one_person(name, joints, hints, usual), labels=labels)
    if not (isinstance(tail := next(found, None), str) and (own := json.loads(tail).get(NOTE))):
        return poses
    ids = np.full(len(joints), whole(own["id"], "id"))
    return noted(replace(poses, frames=whole(own["frames"], "frame number"), ids=ids, count=None), own)


def write(skeletons: Skeletons, name: str, subjects: dict[int, str]) -> Iterator[tuple[Path, bytes]]:
    """A sequence for each track. `subjects` has each track's person, by its id."""
    labels, passes = skeletons.labels, Counter(subjects.values())
    for track in skeletons.tracks:
        kind, view = folder_name(labels.get("condition", name)), folder_name(labels.get("view", "000"))
        if passes[subjects[track.id]] > 1:
            kind += f"-{track.id}"
        # The format has no place for frame numbers. They follow in a second pickle, which its own readers never reach.
        tail = {NOTE: note(skeletons, track) | {"id": track.id, "frames": track.frames.tolist()}}
        data = pickles.dumps(sound(track.keypoints).astype(np.float32)) + pickle.dumps(json.dumps(tail), 4)
        yield Path(folder_name(subjects[track.id]), kind, view, f"{view}.pkl"), data


def folder_name(label: str) -> str:
    """A label comes from a file, so it must not lead out of its folder or hide it."""
    return re.sub(r'^\.|[\x00-\x1f/\\:*?"<>|]', "_", label) or "_"


def _place(source: Source) -> tuple[Path, dict[str, str]]:
    *folders, stem = source.name.parts
    if not folders:
        return source.name, {}
    if folders[0] == PROBE and len(folders) in (2, 3):
        return Path(f"{PROBE}-{folders[-1]}"), {"split": PROBE}  # in nobody's subfolder
    if len(folders) != 3:
        root = source.path.absolute().parent.parent.parent.parent
        raise Unclear(
            "it does not lie at <subject>/<type>/<view>/ below the folder that was given. "
            f"Give the tree's root, which may be {root}, or import loose pickles as numpy"
        )
    subject, condition, view = folders
    name = Path(subject, condition, view if stem == view else f"{view}-{stem}")
    return name, {"subject": subject, "condition": condition, "view": view}
