"""COCO keypoint results, and AlphaPose's, which add to them: one list, with an entry per person and frame."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gaitmodels.formats import jsons, openpose
from gaitmodels.formats.joints import COCO_FAMILY
from gaitmodels.formats.native import Skeletons
from gaitmodels.formats.notes import NOTE, decimals, row_notes
from gaitmodels.formats.numbering import series
from gaitmodels.formats.poses import Hints, Person, Poses, Source, Unclear, gather, in_pixels, triples
from gaitmodels.skeleton import sound

PERSON = 1  # COCO's category
_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,3}$")  # and not the number of `frame.0012` or `a.mp4_12`


def read(source: Source, hints: Hints) -> Iterator[Poses]:
    """A sequence for each series of picture names."""
    data = jsons.load(source.path, ("coco", "alphapose"))
    pictures: dict[str, list[Person]] = defaultdict(list)
    if isinstance(data, dict) and data and all(isinstance(frame, dict) for frame in data.values()):
        orders: tuple[str, ...] = openpose.ORDERS  # AlphaPose's --format open and cmu
        for image, frame in data.items():
            pictures[_stem(image)] += openpose.people(frame)
    else:
        orders = COCO_FAMILY
        entries = jsons.listed(data, "results")
        # Without tracking, AlphaPose gives everyone 0 or a nested list.
        indices = [entry.get("idx") for entry in entries]
        tracked = all(isinstance(index, int | float) for index in indices) and any(indices)
        for entry, index in zip(entries, indices, strict=True):
            pictures[_stem(entry["image_id"])].append(_person(entry, index if tracked else entry.get("track_id")))
    found = series(pictures)
    if len(found) > 1 and all(len(members) == 1 for members in found.values()):
        raise Unclear(f"its pictures, such as {next(iter(pictures))}, are not named as numbered frames. Number them")
    for around, members in (found or {("", ""): []}).items():
        seen = [(number, person) for number, stem in members for person in pictures[stem]]
        poses = in_pixels(gather(source.name, seen, hints, orders), hints)
        if len(found) > 1:
            own = "".join(around).replace("/", "-").strip(" ._-")
            poses = replace(poses, name=source.name.with_name(f"{source.name.name}-{own}"))
        yield poses


def write(skeletons: Skeletons) -> bytes:
    """`image_id` is the frame's number."""
    entries = []
    for track in skeletons.tracks:
        joints = decimals(sound(track.keypoints).reshape(len(track.frames), -1))
        for frame, own, note in zip(track.frames.tolist(), joints, row_notes(skeletons, track), strict=True):
            left, top, right, bottom, score = note["box"]
            box = [left, top, round(right - left, 4), round(bottom - top, 4)]
            entry = {"image_id": frame, "category_id": PERSON, "keypoints": own, "score": score, "bbox": box}
            entries.append(entry | {"track_id": track.id, NOTE: note})
    return jsons.dump(sorted(entries, key=lambda entry: entry["image_id"]))


def _stem(image: Any) -> str:
    if isinstance(image, str):
        return _EXTENSION.sub("", image.replace("\\", "/"))
    if not (isinstance(image, int | float) and image >= 0 and image == int(image)):
        raise ValueError("an image_id is neither a frame number nor a name")
    return str(int(image))


def _person(entry: dict[str, Any], number: Any) -> Person:
    joints, box = triples(entry["keypoints"]), entry.get("bbox", entry.get("box"))
    if box is not None:
        left, top, width, height = map(float, box)
        score = float(entry.get("score", 1))  # AlphaPose's is a sum of three confidences
        box = (left, top, left + width, top + height, min(score, 1))
    return Person(joints, number if isinstance(number, int | float) else None, box, entry.get(NOTE))
