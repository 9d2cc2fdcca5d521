"""Finds the clips among the files and folders that a user names."""

import errno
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
#: Where gaitpipe leaves skeleton files, in the folder that it is run in. That may be the folder of people itself.
OUTPUTS = ("skeletons", "prepared")
#: What file servers, archives and disks add. Some hold previews of each video, or the videos that were deleted.
CLUTTER = frozenset({
    "#recycle", "#snapshot", "$recycle.bin", "@eadir", "@recently-snapshot", "@recycle", "__macosx", "lost+found",
    "system volume information",
})  # fmt: skip


def is_skeleton_file(path: Path) -> bool:
    return path.suffix.lower() == SKELETON_SUFFIX


def walk(path: Path) -> Iterator[tuple[Path, list[str] | None]]:
    """Each folder from `path` down, in order, with its files' names, or None where it cannot be listed.

    Hidden files and clutter are passed over. Links are followed, but not back into a folder above.
    """

    def search(here: Path, above: frozenset[Path]) -> Iterator[tuple[Path, list[str] | None]]:
        if (real := here.resolve()) in above:
            return
        try:
            folders, names = _list(here)
        except OSError:
            yield here, None
            return
        yield here, names
        if folders:
            above |= {real, *real.parents}
        for name in folders:
            yield from search(here / name, above)

    return search(path, frozenset())


def find(
    path: Path, suffixes: Collection[str], whole: Callable[[Path, list[str]], bool] | None = None
) -> list[tuple[Path, Path]]:
    """Each file of a `walk` with its path below `path`, in order. One that is named outright always counts.

    A folder that cannot be listed, or `path` if it holds nothing, is returned like a file, so that reading it reports
    the cause. So is each folder that `whole` accepts, given the folder and the names of its files.
    """
    endings, files = tuple(suffixes), []
    for here, names in walk(path) if os.path.isdir(path) else ():  # noqa: PTH112 - Path raises where it may not look
        if names is None or (whole and whole(here, names)):
            files.append(here)
        files += [here / name for name in names or () if name.lower().endswith(endings)]
    files.sort(key=lambda file: file.parts)
    name = Path(path.resolve().name if path.name in ("", "..") else path.name)
    return [(file, name if file == path else file.relative_to(path)) for file in files or [path]]


def find_footage(path: Path, suffixes: Collection[str]) -> list[tuple[Path, Path]]:
    """As `find`, with each folder of numbered frames as one video, and without what was made from the footage."""
    found = find(path, suffixes, _holds_frames)
    footage = [(file, below) for file, below in found if not (is_skeleton_file(file) and below.parts[0] in OUTPUTS)]
    if footage and len(footage) < len(found):
        log.info("The skeleton files in %s are passed over.", " or ".join(str(path / name) for name in OUTPUTS))
    return footage or found


def _list(folder: Path) -> tuple[list[str], list[str]]:
    """The names of its folders and of its files. A link to a missing file is kept, so that reading it fails."""
    folders, files = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in CLUTTER:
                continue
            try:
                if entry.is_symlink():
                    entry.stat()
            except OSError as error:
                if "." in entry.name and error.errno != errno.ELOOP:
                    files.append(entry.name)
                else:
                    log.warning("The link %s is passed over: %s.", entry.path, error.strerror)
                continue
            if entry.is_file():
                files.append(entry.name)
            elif entry.is_dir():
                folders.append(entry.name)
    return sorted(folders), sorted(files)


def _holds_frames(folder: Path, names: list[str]) -> bool:
    if not frame_series(names):
        return False
    if videos := [name for name in names if name.lower().endswith(tuple(VIDEO_SUFFIXES))]:
        log.warning(
            "The numbered pictures beside %s are passed over. Give them a folder of their own.", folder / videos[0]
        )
    return not videos
