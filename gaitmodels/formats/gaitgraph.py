"""GaitGraph's CSV, which GaitPT reads too: a row per picture, for a whole data set."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from gaitmodels.formats.joints import to_coco17
from gaitmodels.formats.opengait import folder_name
from gaitmodels.formats.poses import Hints, Poses, Source, whole
from gaitmodels.formats.sheets import open_sheet
from gaitmodels.skeleton import JOINTS

_PICTURE = re.compile(r"(?<![0-9])([0-9]+)[^0-9]*$")
_WALK = re.compile(r"(?P<subject>[0-9]+)-(?P<condition>(?:nm|bg|cl)-[0-9]+)-(?P<view>[0-9]+)", re.IGNORECASE)


@dataclass(eq=False)
class _Rows:
    frames: list[int] = field(default_factory=list)
    joints: array = field(default_factory=lambda: array("f"))
    faults: list[str] = field(default_factory=list)


def read(source: Source, hints: Hints) -> Iterator[Poses]:
    """Rows may come in any order. One whose numbers cannot be read is a gap, and its walk says so."""
    walks: dict[tuple[str, str], _Rows] = defaultdict(_Rows)
    with open_sheet(source.path) as sheet:
        if "image_name" not in sheet.columns and "frame" in sheet.columns:
            raise ValueError("it looks like a file for `gaitpipe import csv`")
        picture = sheet.place("image_name")
        identity = sheet.place("identity") if "identity" in sheet.columns else None
        last = _Rows()
        for row in sheet:
            try:
                whole_row = len(row) > max(picture, identity or 0)
                place, _, name = (row[picture].strip() if whole_row else "").replace("\\", "/").rpartition("/")
                if not (place.strip("./") and (match := _PICTURE.search(name))):
                    raise ValueError(f"line {sheet.line} names no <walk>/<frame number> under image_name")
                last = walks["" if identity is None else row[identity].strip(), place.strip("./")]
                last.joints.extend(sheet.numbers(row))
                last.frames.append(int(match[1]))
            except ValueError as error:
                if not walks:
                    raise
                last.faults.append(str(error))
    if walks and not any(rows.frames for rows in walks.values()):
        raise ValueError(next(iter(walks.values())).faults[0])
    # The authors' validation people are among the papers' training people.
    words = set(re.split(r"[^a-z]", source.path.stem.lower()))
    splits = {"test" if word == "test" else "train" for word in words & {"train", "valid", "test"}}
    split = {"split": splits.pop()} if len(splits) == 1 else {}
    first = min([1, *(min(rows.frames, default=1) for rows in walks.values())])  # frames count from 1, unless one is 0
    for subject, place in list(walks):
        rows = walks.pop((subject, place))
        *folders, walk = place.split("/")
        labels = walk_labels(walk) | ({"subject": subject} if subject else {}) | split
        if "view" in labels:  # the walk's name says all
            folders = [labels["subject"]]
        elif subject:
            folders = folders[folders.index(subject) :] if subject in folders else [subject, *folders]
        frames = whole(rows.frames, "frame number") - first
        more = f", and {len(rows.faults) - 1} more lines cannot be read" * (len(rows.faults) > 1)
        yield Poses(
            source.below.parent.joinpath(*map(folder_name, (*folders, walk))),
            frames,
            to_coco17(np.reshape(rows.joints, (-1, len(JOINTS), 3)), None, ("coco17",)),
            ids=np.ones(len(frames), np.int64),
            count=int(frames.max(initial=-1)) + 1,
            labels=labels,
            damage=rows.faults[0] + more if rows.faults else None,
        )


def walk_labels(name: str) -> dict[str, str]:
    """The subject, condition and view in a CASIA-B name such as `001-nm-01-090`; none for any other."""
    return match.groupdict() if (match := _WALK.fullmatch(name)) else {}
