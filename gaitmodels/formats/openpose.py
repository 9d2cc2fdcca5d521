"""OpenPose JSON: a file per frame, with the people in no fixed order."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gaitmodels.errors import GaitpipeError
from gaitmodels.formats import jsons
from gaitmodels.formats.joints import to_coco18
from gaitmodels.formats.native import Skeletons
from gaitmodels.formats.notes import NOTE, decimals, row_notes
from gaitmodels.formats.poses import Hints, Person, Poses, Source, gather, in_pixels, triples
from gaitmodels.skeleton import sound

ORDERS = ("coco18", "body25")
#: Further cameras add a number after this one.
FRAME_NUMBER = re.compile(r"([0-9]{3,})_keypoints?(?:_[0-9]+)?\.")
MAX_FILES = 5_000_000  # of one export: two days at 30 frames a second


def picture(source: Source, hints: Hints) -> list[Person]:
    return people(jsons.load(source.path, ("openpose",)))


def people(frame: Any) -> list[Person]:
    """Also from the look-alikes that AlphaPose writes, one of which has `bodies` and `joints`."""
    entries = frame.get("people", frame.get("bodies")) if isinstance(frame, dict) else None
    found = []
    for entry in jsons.listed(entries, '"people"'):
        key = next((key for key in ("pose_keypoints", "joints") if key in entry), "pose_keypoints_2d")
        number = entry.get("person_id")
        if len(joints := triples(entry[key])):
            found.append(Person(joints, number[0] if isinstance(number, list) else number, note=entry.get(NOTE)))
    return found


def join(name: Path, seen: Sequence[tuple[int, Person]], hints: Hints) -> Poses:
    return in_pixels(gather(name, seen, hints, ORDERS), hints, centred=True)


def write(skeletons: Skeletons, name: str) -> Iterator[tuple[Path, bytes]]:
    """With 18 joints. A frame with nobody has its file too."""
    frames = defaultdict(list)
    for track in skeletons.tracks:
        joints = decimals(to_coco18(sound(track.keypoints)).reshape(len(track.frames), -1))
        for frame, own, note in zip(track.frames.tolist(), joints, row_notes(skeletons, track), strict=True):
            frames[frame].append({"person_id": [track.id], "pose_keypoints_2d": own, NOTE: note})
    if (count := max(skeletons.frames or 1, max(frames, default=0) + 1)) > MAX_FILES:
        raise GaitpipeError(f"{name} would take {count} files; the limit is {MAX_FILES}. Choose another --format.")
    for frame in range(count):
        yield Path(f"{name}_{frame:012}_keypoints.json"), jsons.dump({"version": 1.3, "people": frames.get(frame, [])})
