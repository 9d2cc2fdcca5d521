"""The formats that can be imported, and the reading of a folder in one of them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from gaitmodels.datasets import densegait, layouts
from gaitmodels.errors import CallError, GaitpipeError, describe
from gaitmodels.formats import arrays, coco, gaitgraph, mmpose, opengait, openpose, table
from gaitmodels.formats.joints import UnknownOrder
from gaitmodels.formats.numbering import series
from gaitmodels.formats.poses import MISFITS, Hints, Person, Poses, Source, Unclear, check_size, gather

#: Of one frame's file. Three hundred people with faces and hands take about 1 MiB.
FRAME_BYTES = 16 << 20


@dataclass(frozen=True)
class Format:
    title: str
    layout: str  # what it expects, for messages
    suffixes: tuple[str, ...]
    #: A file's sequence, its sequences or, as a list, the people of its one picture.
    read: Callable[[Source, Hints], Poses | Iterator[Poses] | list[Person]]
    #: Makes a sequence of numbered pictures' people.
    join: Callable[[Path, Sequence[tuple[int, Person]], Hints], Poses] | None = None
    frame_number: re.Pattern[str] | None = None
    max_bytes: int = 4 << 30
    #: For a data set with a folder for each sequence: what a folder's full path says, if it is one of them.
    locate: Callable[[Path], layouts.Place | None] | None = None


@dataclass(frozen=True)
class Fault:
    path: Path
    message: str


_TREE = Format(
    "an OpenGait pose pickle",
    "<subject>/<type>/<view>/<view>.pkl, each an array of shape (frames, joints, 3)",
    (".pkl",),
    opengait.read,
    max_bytes=arrays.MAX_BYTES,
)
FORMATS = {
    "openpose": Format(
        "OpenPose JSON",
        'a file per frame, <video>_<frame>_keypoints.json, with {"people": [{"pose_keypoints_2d": [...]}]}',
        (".json",),
        openpose.picture,
        openpose.join,
        openpose.FRAME_NUMBER,
        FRAME_BYTES,
    ),
    "alphapose": Format(
        "AlphaPose JSON",
        'alphapose-results.json, with [{"image_id": "0.jpg", "keypoints": [...], "idx": 1}, ...]',
        (".json",),
        coco.read,
    ),
    "coco": Format(
        "COCO keypoint results",
        'a .json file per video, with [{"image_id": 0, "keypoints": [...]}, ...]',
        (".json",),
        coco.read,
    ),
    "mmpose": Format(
        "mmpose JSON",
        'a .json file per video, with [{"frame_id": 0, "instances": [{"keypoints": ..., "keypoint_scores": ...}]}]',
        (".json",),
        mmpose.read,
        mmpose.join,
    ),
    "gaitgraph": Format(
        "a GaitGraph CSV",
        "a .csv file with the header image_name,nose_x,nose_y,nose_conf,... and names like ./001-nm-01-090/000001.jpg",
        (".csv",),
        gaitgraph.read,
        max_bytes=16 << 30,
    ),
    "opengait": _TREE,
    "fastposegait": _TREE,
    "numpy": Format(
        "an array of poses",
        "a .npy, .npz or .pkl file per walk, with one person's array of shape (frames, joints, 2 or 3)",
        (".npy", ".npz", ".pkl"),
        arrays.read,
        max_bytes=arrays.MAX_BYTES,
    ),
    "csv": Format(
        "a CSV of tracks",
        "a .csv file per video, with the columns frame,nose_x,nose_y,nose_conf,... as `export --format csv` has them",
        (".csv",),
        table.read,
    ),
    "grew": Format(
        "a pose of GREW",
        "train/<id>/, test/gallery/<id>/ or test/probe/, with <sequence>/00001_2d_pose.txt of 53 numbers",
        ("_2d_pose.txt",),
        layouts.crop,
        layouts.join_crops,
        re.compile(r"([0-9]+)_2d_pose"),
        FRAME_BYTES,
        layouts.grew,
    ),
    "gait3d": Format(
        "a pose of Gait3D",
        "2D_Poses/<id>/camid<c>_videoid<v>/seq<n>/human_crop_f<frame>.txt, each of 53 numbers",
        (".txt",),
        layouts.crop,
        layouts.join_crops,
        re.compile(r"_f([0-9]+)"),
        FRAME_BYTES,
        layouts.gait3d,
    ),
    "oumvlp": Format(
        "a pose of OUMVLP-Pose",
        "<alphapose or openpose>/<id>/<view>_<sequence>/<frame>_keypoint.json, in OpenPose's format",
        (".json",),
        layouts.walker,
        openpose.join,
        re.compile(r"([0-9]+)_keypoints?\."),
        FRAME_BYTES,
        layouts.oumvlp,
    ),
    "densegait": Format(
        "DenseGait's index",
        "annotations.csv with the columns track_id and file_name, which names a .npy file of shape (frames, 18, 3)",
        (densegait.INDEX,),
        densegait.read,
    ),
}


def by_name(name: str) -> Format:
    if name not in FORMATS:
        raise CallError(f"There is no format {name} to import. Choose from: {', '.join(FORMATS)}.")
    return FORMATS[name]


def read(
    kind: Format, folder: Path, below: Path, names: Iterable[str], hints: Hints
) -> Iterator[tuple[Path, Poses] | Fault]:
    """The sequences in these files of one folder, each with its first file. A bad file does not stop the others.

    `below` is the folder's path below the one that the user gave.
    """
    for around, members in series(names, at=kind.frame_number).items():
        pictures, faults = [], []
        for number, name in members:
            source = Source(folder / name, below / name)
            try:
                with _blame(source.path, kind):
                    check_size(source.path, kind.max_bytes)
                    found = kind.read(source, hints)
                    if isinstance(found, list):
                        pictures.append((number, name, found))
                    else:
                        yield from ((source.path, poses) for poses in ([found] if isinstance(found, Poses) else found))
            except (GaitpipeError, OSError) as error:
                faults.append(Fault(source.path, describe(error)))
        if not pictures:
            yield from faults
            continue
        first = folder / pictures[0][1]
        try:
            with _blame(first, kind):
                poses = _join(kind, below / _series_name(around, folder), pictures, faults, hints)
            yield first, poses
        except GaitpipeError as error:
            yield Fault(first, str(error))


def read_sequence(
    kind: Format, folder: Path, place: layouts.Place, names: Iterable[str], hints: Hints
) -> tuple[Path, Poses] | Fault:
    """A data set's folder of one sequence. Without files it is an empty one, which a protocol must still count."""
    found = list(read(kind, folder, Path(), names, hints))
    sequences = [own for own in found if not isinstance(own, Fault)]
    if len(sequences) > 1:
        one, other = (path.name for path, _ in sequences[:2])
        return Fault(folder, f"{folder} holds the frames of several sequences, such as {one} and {other}.")
    if found and not sequences:
        return found[0]
    path, poses = sequences[0] if sequences else (folder, gather(Path(), [], hints, ()))
    return path, replace(poses, name=place.name, labels=place.labels, pose=place.pose)


def _series_name(around: tuple[str, str], folder: Path) -> str:
    """The text around the frame number, or else the folder's name."""
    text = re.sub(r"_keypoints?|\.json$", "", around[0].rstrip(" ._-") + around[1], flags=re.IGNORECASE)
    return text.strip(" ._-") or folder.resolve().name or "poses"


def _join(
    kind: Format, name: Path, pictures: Sequence[tuple[int, str, list[Person]]], lost: Sequence[Fault], hints: Hints
) -> Poses:
    """`pictures` has each file's frame number, name and people, in order."""
    for (number, one, _), (following, other, _) in pairwise(pictures):
        if number == following:
            raise Unclear(f"{other} has the frame number of {one}. Remove one")
    assert kind.join
    poses = kind.join(name, [(number, person) for number, _, people in pictures for person in people], hints)
    more = f", nor can {len(lost) - 1} more frames" * (len(lost) > 1)
    damage = f"{lost[0].path.name} cannot be read{more}" if lost else None
    return replace(poses, count=pictures[-1][0] + 1, damage=damage)


@contextmanager
def _blame(path: Path, kind: Format) -> Iterator[None]:
    try:
        yield
    except (Unclear, UnknownOrder) as error:
        raise GaitpipeError(f"{path} cannot be imported: {error}.") from error
    except MemoryError as error:
        raise GaitpipeError(f"{path} is damaged, or too large for this machine's memory. Split it.") from error
    except (*MISFITS, OSError) as error:
        if isinstance(error, OSError) and error.filename:  # without one, it is from unpacking
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise GaitpipeError(f"{path} is not {kind.title}: {cause}. Expected {kind.layout}.") from error
