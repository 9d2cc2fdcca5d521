"""The skeleton file: every track of one video in an `.npz` without pickles. docs/formats.md describes it."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from gaitmodels.errors import GaitpipeError
from gaitmodels.files import atomic
from gaitmodels.skeleton import JOINTS, Track

FORMAT = "gaitpipe-skeletons"
VERSION = 1
#: Unpacked size past which a file is refused: about 160 hours of one person at 30 frames a second.
MAX_BYTES = 4 << 30

#: RuntimeError is zipfile's answer to a flipped bit in a member's method or flags.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, MemoryError, RuntimeError)
_ROWS: dict[str, np.ndarray] = {
    "frames": np.empty(0, np.int64),
    "times": np.empty(0, np.float64),
    "keypoints": np.empty((0, len(JOINTS), 3), np.float32),
    "boxes": np.empty((0, 5), np.float32),
}


@dataclass(frozen=True, eq=False)
class Skeletons:
    """The tracks of one video or imported sequence, and where they came from."""

    tracks: tuple[Track, ...]
    made: dict[str, Any]  # "pose", the estimator's name, and every setting that shaped the tracks
    size: tuple[int, int] | None = None  # upright width and height; imported data may not know them
    frames: int | None = None  # how many frames the video has
    source: dict[str, str] = field(default_factory=dict)  # the video's "name" and "sha256"
    labels: dict[str, str] = field(default_factory=dict)  # see `gaitmodels.datasets.labels`
    damage: str | None = None  # why only part of the video could be read

    @property
    def pose(self) -> str:
        return str(self.made["pose"])


def write(skeletons: Skeletons, file: IO[bytes]) -> None:
    tracks = skeletons.tracks
    meta = {f.name: getattr(skeletons, f.name) for f in fields(skeletons) if f.name != "tracks"}
    arrays: dict[str, Any] = {
        name: np.concatenate([empty, *(getattr(track, name) for track in tracks)], dtype=empty.dtype)
        for name, empty in _ROWS.items()
    }
    np.savez_compressed(
        file,
        allow_pickle=False,
        meta=np.array(json.dumps({"format": FORMAT, "version": VERSION, **meta})),
        ids=np.array([track.id for track in tracks], np.int64),
        outfits=np.array([track.outfit for track in tracks], np.int64),
        offsets=np.cumsum([0, *(len(track.times) for track in tracks)], dtype=np.int64),
        **arrays,
    )


def save(skeletons: Skeletons, path: Path | str) -> None:
    with atomic(Path(path)) as temporary, temporary.open("wb") as file:
        write(skeletons, file)


def load(source: Path | str | IO[bytes]) -> Skeletons:
    with _open(source) as archive:
        header = _header(archive, source)
        rows = {name: _array(archive, name).astype(empty.dtype, copy=False) for name, empty in _ROWS.items()}
        ids, outfits, offsets = (_array(archive, name) for name in ("ids", "outfits", "offsets"))
        if offsets[0] != 0 or any(len(array) != offsets[-1] for array in rows.values()):
            raise ValueError("its offsets do not match its rows")
        tracks = tuple(
            Track(int(id_), outfit=int(outfit), **{name: array[start:stop] for name, array in rows.items()})
            for id_, outfit, start, stop in zip(ids, outfits, offsets[:-1], offsets[1:], strict=True)
        )
        return replace(header, tracks=tracks)


def load_header(path: Path) -> Skeletons:
    """Everything but the tracks, which are not read."""
    with _open(path) as archive:
        return _header(archive, path)


@contextmanager
def _open(source: Path | str | IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise GaitpipeError(f"{source} unpacks to more than the limit of {MAX_BYTES >> 30} GiB. Split it.")
            yield archive
    except (OSError, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.filename:
            raise GaitpipeError(f"{source} cannot be read: {error.strerror}.") from error
        raise GaitpipeError(
            f"{source} is damaged or is not a gaitpipe skeleton file ({error}). Extract its video again."
        ) from error


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Read whole, and so checked against its CRC, before NumPy believes its shape and type."""
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as file:
        return np.lib.format.read_array(io.BytesIO(file.read(member.file_size)), allow_pickle=False)


def _header(archive: zipfile.ZipFile, source: object) -> Skeletons:
    meta = dict(json.loads(_array(archive, "meta").item()))
    if meta.pop("format") != FORMAT:
        raise ValueError("another program wrote it")
    if (version := meta.pop("version")) > VERSION:
        raise GaitpipeError(
            f"{source} has format version {version}, and this gaitpipe reads {VERSION}. Upgrade gaitpipe."
        )
    if "pose" not in meta["made"]:
        raise ValueError("it names no pose estimator")
    if size := meta.get("size"):
        width, height = size
        meta["size"] = (int(width), int(height))
    return Skeletons((), **meta)
