"""Our own CSV, for spreadsheets and data frames: a row per track and frame."""

import csv
import io
from array import array
from dataclasses import replace

import numpy as np

from gaitmodels.formats.joints import to_coco17
from gaitmodels.formats.native import Skeletons
from gaitmodels.formats.notes import decimals
from gaitmodels.formats.poses import Hints, Poses, Source, in_pixels, picture_size, whole
from gaitmodels.formats.sheets import JOINT_COLUMNS, open_sheet
from gaitmodels.skeleton import JOINTS, sound

BOX = ("left", "top", "right", "bottom", "score")
SIZE = ("frame_width", "frame_height")
NUMBERS = ("frame", "time", "track", "outfit", *BOX, *SIZE)


def write(skeletons: Skeletons) -> bytes:
    # A spreadsheet would run a name that starts like a formula.
    pose = skeletons.pose if skeletons.pose[:1].isalnum() else f"'{skeletons.pose}"
    about = (*(skeletons.size or ("", "")), pose)
    writer = csv.writer(text := io.StringIO())
    writer.writerow((*NUMBERS, "pose", *JOINT_COLUMNS))
    for track in skeletons.tracks:
        joints = decimals(sound(track.keypoints).reshape(len(track.frames), -1))
        rows = zip(track.frames.tolist(), track.times.tolist(), decimals(track.boxes), joints, strict=True)
        writer.writerows((frame, time, track.id, track.outfit, *box, *about, *own) for frame, time, box, own in rows)
    return text.getvalue().encode()


def read(source: Source, hints: Hints) -> Poses:
    """Only `frame` and the joints are needed."""
    joints, numbers, estimators = array("f"), array("d"), set()
    with open_sheet(source.path) as sheet:
        if "frame" not in sheet.columns and "image_name" in sheet.columns:
            raise ValueError("it looks like a file for `gaitpipe import gaitgraph`")
        places = {name: sheet.place(name) for name in NUMBERS if name == "frame" or name in sheet.columns}
        pose = sheet.place("pose") if "pose" in sheet.columns else None
        for row in sheet:
            values = sheet.numbers(row, places.values())
            joints.extend(values[: len(JOINT_COLUMNS)])
            numbers.extend(values[len(JOINT_COLUMNS) :])
            estimators.add("" if pose is None else row[pose].strip().removeprefix("'"))
    if len(estimators := estimators - {""}) > 1:
        raise ValueError(f"its pose column names several estimators: {', '.join(sorted(estimators)[:3])}")
    columns = dict(zip(places, np.reshape(numbers, (-1, len(places))).T, strict=True))

    def filled(*names: str) -> np.ndarray | None:
        """(R, len(names)), unless one of those columns is absent or empty."""
        if any(name not in columns or np.isnan(columns[name]).all() for name in names):
            return None
        for name in names:
            if (empty := np.flatnonzero(np.isnan(columns[name]))).size:
                raise ValueError(f"row {empty[0] + 1} below the header has no {name}")
        return np.column_stack([columns[name] for name in names])

    ids, times, outfits, size = filled("track"), filled("time"), filled("outfit"), filled(*SIZE)
    poses = Poses(
        source.name,
        whole(columns["frame"], "frame number"),
        to_coco17(np.reshape(joints, (-1, len(JOINTS), 3)), None, ("coco17",)),
        ids=None if ids is None else whole(ids[:, 0], "track", -1),
        boxes=filled(*BOX),
        times=None if times is None else times[:, 0],
        outfits=None if outfits is None else whole(outfits[:, 0], "outfit"),
        pose=next(iter(estimators), None),
        size=None if size is None else picture_size(size[0]),
    )
    return in_pixels(poses, replace(hints, size=hints.size or poses.size))
