"""Finds the clips among the files and folders that a user names."""

import logging
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from pipeline.pictures import frame_series

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset({
    ".264", ".265", ".3g2", ".3gp", ".asf", ".avi", ".dav", ".dv", ".f4v", ".flv", ".gif", ".h264", ".h265", ".hevc",
    ".m2t", ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mod", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf",
    ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m",
})  # fmt: skip
SKELETON_SUFFIX = ".npz"
#: An empty file that marks a folder of drawn videos, whose skeleton files would not show that they are simulated.
SIMULATED = ".simulated"
CLIP_SUFFIXES = VIDEO_SUFFIXES | {SKELETON_SUFFIX}


def is_skeleton_file(path: Path) -> bool:
    return path.suffix.lower() == SKELETON_SUFFIX


def find(
    path: Path, suffixes: Collection[str], whole: Callable[[Path, list[str]], bool] | None = None
) -> list[tuple[Path, Path]]:
    """Each file with its path below `path`, in order. A file that is named outright counts whatever its suffix.

    Hidden files are passed over. Links are followed, but not back into a folder above. A folder that cannot be
    listed, or `path` if it holds nothing, is returned like a file, so that reading it reports the cause. So is each
    folder that `whole` accepts, given the folder and the names of its files.
    """
    endings = tuple(suffixes)

    def search(here: Path, above: frozenset[Path]) -> Iterator[Path]:
        if (real := here.resolve()) in above:
            return
        try:
            with os.scandir(here) as listed:
                entries = {entry.name: entry for entry in listed if not entry.name.startswith(".")}
            names = sorted(entries)
            others = [name for name in names if not entries[name].is_file(follow_symlinks=False)]
        except OSError:
            yield here
            return
        # Not through Path, which is slow for a million frames, and whose is_dir raises where it may not look.
        folders = {name for name in others if os.path.isdir(f"{here}/{name}")}  # noqa: PTH112
        if whole and whole(here, [name for name in names if name not in folders]):
            yield here
        for name in names:
            if name in folders:
                yield from search(here / name, above | {real})
            elif name.lower().endswith(endings):
                yield here / name

    files = list(search(path, frozenset())) if os.path.isdir(path) else []  # noqa: PTH112
    name = Path(path.resolve().name if path.name in ("", "..") else path.name)
    return [(file, name if file == path else file.relative_to(path)) for file in files or [path]]


def find_footage(path: Path, suffixes: Collection[str]) -> list[tuple[Path, Path]]:
    """As `find`, with each folder of numbered frames as one video."""
    return find(path, suffixes, _holds_frames)


def _holds_frames(folder: Path, names: list[str]) -> bool:
    if not frame_series(names):
        return False
    if videos := [name for name in names if name.lower().endswith(tuple(VIDEO_SUFFIXES))]:
        log.warning(
            "The numbered pictures beside %s are passed over. Give them a folder of their own.", folder / videos[0]
        )
    return not videos
