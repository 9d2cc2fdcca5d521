"""Cleaned walks, packed into one file that is memory-mapped, so that training never holds them all.

The file has the frames, then the index, then the index's position as eight bytes, then a CRC of all that.
"""

import hashlib
import io
import json
import re
import zlib
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Self

import numpy as np

from gaitmodels.errors import CallError
from gaitmodels.skeleton import JOINTS

VERSION = 4  # raise it when cleaning changes, too
PREFIX = ".gaitpipe-packed-"  # of a kept store's name
FRAME = np.dtype(("<f4", (len(JOINTS), 3)))


@dataclass(frozen=True)
class Source:
    """A skeleton file."""

    file: str  # below the data folder
    pose: str | None = None  # the estimator's name; None where the file was not read
    person: str | None = None  # None where each track is a person of its own
    condition: str = ""
    left_out: list[str] = field(default_factory=list)  # the reason for each walk that could not be used
    failed: bool = False  # it could not be read
    identities: list[str] = field(default_factory=list)  # whose it may be; see `Label.identity`
    video: list[int] = field(default_factory=list)  # its fingerprint, if known


@dataclass(frozen=True, eq=False)
class Store:
    frames: np.ndarray  # (R, 17, 3) every stretch, end to end
    stretches: np.ndarray  # (S + 1,) the row at which each begins
    walks: np.ndarray  # (W + 1,) the row at which each walk's first stretch begins
    origins: np.ndarray  # (W, 3) each walk's place in `sources`, its track's id, and its fingerprint
    sources: list[Source]
    digest: str  # of the walks and whose they are
    stamp: str  # of the files that it was packed from

    def __len__(self) -> int:
        return len(self.origins)

    @property
    def pose(self) -> str:
        return next(source.pose for source in self.sources if source.pose)

    @classmethod
    def open(cls, file: IO[bytes]) -> Self:
        """The frames stay readable after the file is closed."""
        file.seek(-12, 2)
        file.seek(int.from_bytes(file.read(8), "little"))
        stretches, walks, origins, text = (np.load(file, allow_pickle=False) for _ in range(4))
        meta = json.loads(text.tobytes())
        sources = [Source(*row) for row in meta.pop("sources")]
        rows = int(stretches[-1])
        frames = np.memmap(file, FRAME.base, "r", shape=(rows, *FRAME.shape)) if rows else np.empty(0, FRAME)
        return cls(frames, stretches, walks, origins.reshape(-1, 3), sources, **meta)


def intact(file: IO[bytes]) -> bool:
    """Whether it is as `pack` left it."""
    left, checksum = file.seek(0, 2) - 4, 0
    file.seek(0)
    while left > 0 and (block := file.read(min(left, 1 << 20))):
        left, checksum = left - len(block), zlib.crc32(block, checksum)
    return file.read() == checksum.to_bytes(4, "little")


def marks_of(*digests: str) -> list[int]:
    """Those that are SHA-256 digests, as the numbers that stores and runs keep."""
    return [int(digest[:15], 16) for digest in digests if re.fullmatch("[0-9a-f]{64}", digest)]


def copies(files: Iterable[Path]) -> list[Path]:
    """The kept stores that may hold these skeleton files' walks."""
    folders = {folder for file in files for folder in file.parents}
    return sorted(path for folder in folders for path in folder.glob(f"{PREFIX}*"))


#: A file, and the stretches of each track that is taken from it, by the track's id and a hash of its joints.
Entry = tuple[Source, dict[tuple[int, int], tuple[np.ndarray, ...]]]


def pack(entries: Iterable[Entry], file: IO[bytes], stamp: str) -> None:
    stretches, walks, origins = array("q", [0]), array("q", [0]), array("q")
    sources, digest = [], hashlib.sha256()
    first, checksum = Source(""), 0
    for number, (source, tracks) in enumerate(entries):
        first = first if first.pose else source
        if source.pose not in (None, first.pose):
            raise CallError(
                f"An encoder learns from one pose estimator's skeletons, but {first.file} was made with {first.pose} "
                f"and {source.file} with {source.pose}. Keep them in separate folders."
            )
        sources.append(tuple(vars(source).values()))
        for track, own in tracks.items():
            digest.update(json.dumps([source.person, source.condition, list(map(len, own))]).encode())
            for stretch in own:
                data = stretch.astype(FRAME.base).tobytes()
                file.write(data)
                digest.update(data)
                checksum = zlib.crc32(data, checksum)
                stretches.append(stretches[-1] + len(stretch))
            walks.append(stretches[-1])
            origins.extend((number, *track))
    meta = {"sources": sources, "digest": digest.hexdigest(), "stamp": stamp}
    index = io.BytesIO()  # on a full disk, NumPy's own writing to a file would not say what is wrong
    for part in (stretches, walks, origins, np.frombuffer(json.dumps(meta).encode(), np.uint8)):
        np.save(index, np.asarray(part), allow_pickle=False)
    index.write(file.tell().to_bytes(8, "little"))
    file.write(index.getvalue() + zlib.crc32(index.getvalue(), checksum).to_bytes(4, "little"))
    file.flush()
