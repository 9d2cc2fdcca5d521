"""Reads a folder of skeleton files into the packed store that training draws from."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from gaitmodels.data import store
from gaitmodels.data.clean import Cleaning, clean
from gaitmodels.data.store import Entry, Source, Store
from gaitmodels.datasets.labels import PROBE, Label, label
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.files import atomic, naming
from gaitmodels.formats import native
from gaitmodels.formats.native import Skeletons
from gaitmodels.skeleton import Track
from pipeline import reading
from pipeline.embed import Pass
from pipeline.gallery import clean_name, fingerprint
from pipeline.inputs import SKELETON_SUFFIX, find, is_skeleton_file
from pipeline.pose.choice import is_name
from pipeline.walker import NoClearWalker, own_passes

SKELETONS = Path("skeletons")
#: A folder this large keeps its store, in a hidden file of its own. A smaller one is packed anew in seconds.
KEEP_FROM = 32 << 20  # bytes
SUBSET = "some people or walks"  # a study makes many such choices, so they all share one place


def default_folder(command: str = "train") -> Path:
    folders = sorted(path for path in SKELETONS.glob("[!.]*") if path.is_dir())
    if len(folders) > 1:
        raise CallError(f"There are several folders of skeletons: {', '.join(map(str, folders))}. Choose with --data.")
    if not folders and command != "train":
        raise CallError(f"There is nothing in {SKELETONS}/ to {command} on. Give --data.")
    if not folders:
        raise CallError(
            f"There is nothing in {SKELETONS}/ to train on. Run `gaitpipe extract videos/` first, give --data, "
            "or train on simulated people alone with --recipe simulated."
        )
    return folders[0]


def skeleton_files(folder: Path) -> list[Path]:
    """Below `folder`."""
    if not folder.is_dir():
        raise CallError(f"{folder} is not a folder. Give --data a folder of skeleton files.")
    files = [below for file, below in find(folder, {SKELETON_SUFFIX}) if file != folder]
    if not any(map(is_skeleton_file, files)):
        raise CallError(f"{folder} has no skeleton files. Make them from videos with `gaitpipe extract`.")
    return files


def has_people(folder: Path, files: Sequence[Path]) -> bool:
    """Whether any files lie in subfolders, which then name the people, or are named as CASIA-B's are."""
    subfolders = {file.parts[0] for file in files if len(file.parts) > 1}
    if pose := next(filter(is_name, sorted(subfolders)), None):
        raise CallError(f"{folder / pose} is an estimator's folder, not a person's. Give that folder as --data.")
    return bool(subfolders) or any(label(file).subject for file in files)


def packed(
    folder: Path, files: Sequence[Path], cleaning: Cleaning, labelled: bool, workers: int = 1, choice: str = ""
) -> Store:
    """A store is kept for each `choice` of the folder's files. See `reading.each` for `workers`."""
    stamp, size = hashlib.sha256(), 0
    for file in files:
        with suppress(OSError):  # reading it says why
            status = (folder / file).stat()
            stamp.update(repr((str(file), reading.changes(status))).encode())
            size += status.st_size
    settings = hashlib.sha256(repr((store.VERSION, cleaning, labelled, choice)).encode()).hexdigest()
    path = folder / f"{store.PREFIX}{settings[:12]}"
    with suppress(OSError, ValueError, EOFError), path.open("rb") as old:
        if store.intact(old):
            if (kept := Store.open(old)).stamp == stamp.hexdigest():
                return kept
            del kept  # Windows cannot replace a file while it is mapped

    def pack(file: IO[bytes]) -> None:
        videos, large = _Videos(), size >= KEEP_FROM
        for _ in range(2):  # the first of two people's copies is packed before the second shows that it must not be
            file.seek(0)
            file.truncate()
            entries = reading.each(
                _read, folder, files, cleaning, labelled, title="Packing", workers=workers, large=large
            )
            store.pack(map(videos.once, entries), file, stamp.hexdigest())
            if not videos.misfiled:
                break

    if size < KEEP_FROM or not os.access(folder, os.W_OK):
        with naming(tempfile.gettempdir()), tempfile.TemporaryFile() as scratch:
            pack(scratch)
            return Store.open(scratch)
    with atomic(path) as temporary, temporary.open("wb") as new:
        pack(new)
    with path.open("rb") as written:
        kept = Store.open(written)
    # Another process may just have put its own choice there.
    return kept if kept.stamp == stamp.hexdigest() else packed(folder, files, cleaning, labelled, workers, choice)


class _Videos:
    """Leaves out further files of one video, as `extract` leaves behind when a video is renamed or moved."""

    def __init__(self) -> None:
        self._first: dict[int, Source] = {}
        self.misfiled: dict[int, str] = {}

    def once(self, entry: Entry) -> Entry:
        source, tracks = entry
        for video in source.video if tracks else ():
            first = self._first.setdefault(video, source)
            if first.person != source.person:
                self.misfiled[video] = f"one video is filed as {first.file} and {source.file}. Delete the wrong one"
            if video in self.misfiled or first.file != source.file:
                return replace(source, left_out=[self.misfiled.get(video, "another file has the same video")]), {}
        return entry


def mark(track: Track) -> int:
    """A file that is renamed keeps it."""
    return store.marks_of(fingerprint(track))[0]


def video_marks(skeletons: Skeletons) -> list[int]:
    """The fingerprint of their video, if they name one. It is the same whichever estimator saw it."""
    return store.marks_of(str(skeletons.source.get("sha256"))) if skeletons.tracks else []


def subject_passes(skeletons: Skeletons, walk: Label) -> list[Pass]:
    """A public data set always films its subject."""
    return own_passes(skeletons, certain=bool(walk.dataset))


def _read(cleaning: Cleaning, labelled: bool, folder: Path, file: Path) -> Entry:
    try:
        skeletons = native.load(folder / file)
        walk = label(file, skeletons.labels, skeletons.made)
        if labelled and not walk.subject:
            return Source(str(file), left_out=["it is in nobody's subfolder"]), {}
        person = clean_name(walk.subject) if labelled else None
    except GaitpipeError as error:
        return Source(str(file), left_out=[str(error)], failed=True), {}
    # Without labels any folder may name its person, so that a test on them is still refused.
    names = [skeletons.labels.get("subject"), *([] if labelled else file.parts[:-1] or [folder.resolve().name])]
    others = [] if walk.dataset else [replace(walk, subject=str(name)) for name in names if name]
    identities = sorted({own.identity for own in (walk, *others) if own.subject or own.split == PROBE})
    about = Source(str(file), skeletons.pose, person, walk.condition, [], False, identities, video_marks(skeletons))
    if not skeletons.tracks:
        return replace(about, left_out=["nobody was found"]), {}
    try:
        walks = (
            {own.track: own.cleaned(cleaning) for own in subject_passes(skeletons, walk)}
            if labelled
            else {track: clean(track, skeletons.size, cleaning) for track in skeletons.tracks}
        )
    except NoClearWalker as error:
        return replace(about, left_out=[str(error).partition(". ")[0]]), {}
    usable = {(track.id, mark(track)): own.stretches for track, own in walks.items() if own.stretches}
    return replace(about, left_out=[own.reason for own in walks.values() if own.reason]), usable
