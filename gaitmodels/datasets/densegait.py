"""DenseGait: `annotations.csv` lists tracks of normalised skeletons, with no identities."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from gaitmodels.formats import arrays
from gaitmodels.formats.joints import likeliest
from gaitmodels.formats.opengait import folder_name
from gaitmodels.formats.poses import MISFITS, Hints, Poses, Source, Unclear
from gaitmodels.formats.sheets import open_sheet
from gaitmodels.skeleton import ANKLES, SHOULDERS

INDEX = "annotations.csv"
CHECKED = 50  # tracks that settle the joints' order and the direction of y


def read(source: Source, hints: Hints) -> Iterator[Poses]:
    """A track whose array cannot be read is an empty sequence that says why."""
    files = tracks(source.path)
    order, upwards = _convention(list(files.values())[:CHECKED], hints)
    for name, file in files.items():
        labels = {"dataset": "densegait", "sequence": name, "split": "train"}
        try:
            poses = arrays.one_person(Path(name), arrays.as_joints(arrays.load(file)), replace(hints, joints=order), ())
        except (*MISFITS, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            poses = arrays.one_person(Path(name), np.empty((0, 17, 3)), hints, ("coco17",))
            poses = replace(poses, damage=f"{file} cannot be read: {cause}")
        poses.keypoints[..., 1] *= -1 if upwards else 1
        yield replace(poses, labels=labels, pose="densegait")


def tracks(index: Path) -> dict[str, Path]:
    """Each track's array. Their paths start at the folder above the index's."""
    root = index.resolve().parent.parent
    found: dict[str, Path] = {}
    with open_sheet(index, "file_name") as sheet:
        places = sheet.place("track_id"), sheet.place("file_name")
        for row in sheet:
            track, name = (row[place].strip() if place < len(row) else "" for place in places)
            path = PurePosixPath(name.replace("\\", "/"))
            if not track or path.suffix.lower() != ".npy" or path.is_absolute() or ".." in path.parts:
                raise ValueError(f"line {sheet.line} names no track and .npy file below {root}")
            if found.setdefault(folder_name(track), root / path) != root / path:  # a track in several pieces
                found[folder_name(f"{track}-{path.with_suffix('')}")] = root / path
    return found


def _convention(files: list[Path], hints: Hints) -> tuple[str, bool]:
    """The joints' order, and whether y points up. Neither is documented, so the skeletons themselves decide."""
    samples = []
    for file in files:
        with suppress(*MISFITS, OSError):
            samples.append(arrays.as_joints(arrays.load(file)))
    samples = [own for own in samples if own.shape[1] == 18]
    if not samples:
        example = f", such as {files[0]}" if files else ""
        raise Unclear(f"it leads to no arrays of shape (frames, 18, 3){example}")
    order = hints.joints or str(Counter(map(likeliest, samples)).most_common(1)[0][0])
    joints = np.concatenate(
        [arrays.one_person(Path(), own, replace(hints, joints=order), ()).keypoints for own in samples]
    )
    return order, bool(np.median(joints[:, SHOULDERS, 1] - joints[:, ANKLES, 1]) > 0)
