"""The data sets that keep a folder for each sequence, with a file for each frame: GREW, Gait3D and OUMVLP-Pose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from gaitmodels.data.clean import ASSUMED_SIZE
from gaitmodels.datasets.labels import DISTRACTOR, PROBE
from gaitmodels.formats import openpose
from gaitmodels.formats.poses import Hints, Person, Poses, Source, gather
from gaitmodels.skeleton import JOINTS

#: The two estimators whose poses OUMVLP-Pose has.
OUMVLP_POSES = ("alphapose", "openpose")

_GREW = re.compile(
    rf"/(?:train/(?P<train>[0-9]{{5}})|gallery/(?P<test>[0-9]{{5}})|(?P<probe>{PROBE})"
    rf"|{DISTRACTOR}s?(?:/(?P<batch>[0-9]{{1,7}}))?)/(?P<sequence>[0-9A-Za-z]{{8}})$"
)
_GAIT3D = re.compile(r"/([0-9]{4})/(camid[0-9]+_videoid[0-9]+)/(seq[0-9]+)$")
_OUMVLP = re.compile(rf"(?:/({'|'.join(OUMVLP_POSES)}))?/([0-9]{{5}})/([0-9]{{3}})_([0-9]{{2}})$", re.IGNORECASE)


@dataclass(frozen=True)
class Place:
    """What a sequence's folder says of it."""

    name: Path  # where it belongs below the output folder
    labels: dict[str, str] = field(default_factory=dict)
    pose: str | None = None


def grew(folder: Path) -> Place | None:
    """Its training and test ids share numbers and are different people, so the former end in `train`."""
    if not (match := _GREW.search(folder.as_posix())):
        return None
    labels = {"dataset": "grew", "sequence": match["sequence"]}
    if subject := match["test"] or (match["train"] and f"{match['train']}train"):
        labels |= {"subject": subject, "split": "test" if match["test"] else "train"}
        return Place(Path(subject, match["sequence"]), labels, "grew-hrnet")
    split = PROBE if match["probe"] else DISTRACTOR
    sequence = "-".join(filter(None, (match["batch"], match["sequence"])))
    return Place(Path(f"{split}-{sequence}"), labels | {"split": split, "sequence": sequence}, "grew-hrnet")


def gait3d(folder: Path) -> Place | None:
    """Its silhouettes and meshes lie in trees of the same shape."""
    path = folder.as_posix()
    if not (match := _GAIT3D.search(path)) or re.search(r"/(2D_Silhouettes|3D_\w+)$", path[: match.start()]):
        return None
    subject, camera, sequence = match.groups()
    labels = {"dataset": "gait3d", "subject": subject, "condition": camera, "sequence": sequence}
    return Place(Path(subject, camera, sequence), labels, "gait3d-hrnet")


def oumvlp(folder: Path) -> Place | None:
    if not (match := _OUMVLP.search(folder.as_posix())):
        return None
    pose, subject, view, sequence = match.groups()
    split = "train" if int(subject) % 2 and int(subject) < 10307 else "test"
    labels = {"dataset": "oumvlp", "subject": subject, "condition": sequence, "view": view, "split": split}
    return Place(Path(subject, sequence, view), labels, pose and f"oumvlp-{pose.lower()}")


def crop(source: Source, hints: Hints) -> list[Person]:
    """GREW's and Gait3D's line of text: the width and height of the person's crop, and then the joints."""
    try:
        cells = source.path.read_text("utf-8-sig").replace(",", " ").split()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    if not cells:
        return []
    if len(cells) != 2 + 3 * len(JOINTS):
        raise ValueError(f"it has {len(cells)} values, and not {2 + 3 * len(JOINTS)}")
    numbers = np.array(cells, float)
    return [Person(numbers[2:].reshape(-1, 3), 1, note={"height": numbers[1]} if 1 <= numbers[1] < np.inf else None)]


def join_crops(name: Path, seen: Sequence[tuple[int, Person]], hints: Hints) -> Poses:
    """A crop's edge cuts nobody off, so it must not pass for the picture's size.

    Instead the joints are scaled so that the first crop has the height which `divide_by` assumes.
    """
    poses = gather(name, [(frame, person._replace(note=None)) for frame, person in seen], hints, ("coco17",))
    scale = ASSUMED_SIZE[1] / seen[0][1].note["height"] if seen and seen[0][1].note else 1
    return replace(poses, keypoints=poses.keypoints * np.array([scale, scale, 1], np.float32))


def walker(source: Source, hints: Hints) -> list[Person]:
    """Of the skeletons in a frame of OUMVLP-Pose, the most confident one. The first may be a ghost."""
    people = sorted(openpose.picture(source, hints), key=lambda person: np.nansum(person.joints[:, 2]))
    return [person._replace(id=1) for person in people[-1:]]
