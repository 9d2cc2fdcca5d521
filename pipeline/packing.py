"""Reads a folder of skeleton files into the packed store that training draws from."""

import hashlib
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from tqdm import tqdm

from gaitmodels.data import store
from gaitmodels.data.clean import Cleaning, clean
from gaitmodels.data.store import Entry, Source, Store
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.files import atomic
from gaitmodels.formats import native
from pipeline.gallery import clean_name, fingerprint
from pipeline.inputs import SKELETON_SUFFIX, find, is_skeleton_file
from pipeline.pose.choice import is_name
from pipeline.walker import NoClearWalker, own_tracks

SKELETONS = Path("skeletons")
#: A folder this large keeps its store, in a hidden file of its own. A smaller one is packed anew in seconds.
KEEP_FROM = 32 << 20  # bytes


def default_folder() -> Path:
    folders = sorted(path for path in SKELETONS.glob("[!.]*") if path.is_dir())
    if len(folders) > 1:
        raise CallError(f"There are several folders of skeletons: {', '.join(map(str, folders))}. Choose with --data.")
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
    """Whether any files lie in subfolders, which then name the people."""
    subfolders = {file.parts[0] for file in files if len(file.parts) > 1}
    if pose := next(filter(is_name, sorted(subfolders)), None):
        raise CallError(f"{folder / pose} is an estimator's folder, not a person's. Give that folder as --data.")
    return bool(subfolders)


def packed(folder: Path, files: Sequence[Path], cleaning: Cleaning, labelled: bool, workers: int = 1) -> Store:
    """More `workers` than one start new processes, which import the main module again."""
    stamp, size = hashlib.sha256(), 0
    for file in files:
        with suppress(OSError):  # reading it says why
            status = (folder / file).stat()
            stamp.update(repr((str(file), status.st_size, status.st_mtime_ns)).encode())
            size += status.st_size
    settings = hashlib.sha256(repr((store.VERSION, cleaning, labelled)).encode()).hexdigest()
    path = folder / f"{store.PREFIX}{settings[:12]}"
    with suppress(OSError, ValueError, EOFError, TypeError), path.open("rb") as old:
        if (kept := Store.open(old)).stamp == stamp.hexdigest():
            return kept
    entries = _entries(folder, files, cleaning, labelled, workers if size >= KEEP_FROM else 1)
    if size < KEEP_FROM or not os.access(folder, os.W_OK):
        with tempfile.TemporaryFile() as scratch:
            store.pack(entries, scratch, stamp.hexdigest())
            return Store.open(scratch)
    for leftover in folder.glob(f"{store.PREFIX}writing-*"):  # of a run that was killed, unless it still grows
        if time.time() - leftover.stat().st_mtime > 60:
            leftover.unlink(missing_ok=True)
    with atomic(path, f"{store.PREFIX}writing-") as temporary, temporary.open("wb") as new:
        store.pack(entries, new, stamp.hexdigest())
    with path.open("rb") as new:
        return Store.open(new)


def _entries(folder: Path, files: Sequence[Path], cleaning: Cleaning, labelled: bool, workers: int) -> Iterator[Entry]:
    read = partial(_read, folder, cleaning, labelled)
    progress = partial(tqdm, desc="Packing", total=len(files), unit="file", leave=False, delay=1, disable=None)
    if workers == 1:
        yield from progress(map(read, files))
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        # In rounds, so that results do not pile up in memory.
        each = max(min(len(files) // (200 * workers), 64), 1)
        rounds = (files[first : first + 16 * workers * each] for first in range(0, len(files), 16 * workers * each))
        yield from progress(entry for some in rounds for entry in pool.map(read, some, chunksize=each))


def _read(folder: Path, cleaning: Cleaning, labelled: bool, file: Path) -> Entry:
    if labelled and len(file.parts) == 1:
        return Source(str(file), left_out=["it is in nobody's subfolder"]), {}
    try:
        person = clean_name(file.parts[0]) if labelled else None
        skeletons = native.load(folder / file)
    except GaitpipeError as error:
        return Source(str(file), left_out=[str(error)], failed=True), {}
    source = partial(Source, str(file), skeletons.pose, person, skeletons.labels.get("condition", ""))
    if not skeletons.tracks:
        return source(["nobody was found"]), {}
    try:
        tracks = own_tracks(skeletons) if labelled else skeletons.tracks
    except NoClearWalker as error:
        return source([str(error).partition(". ")[0]]), {}
    walks = {(track.id, int(fingerprint(track)[:15], 16)): clean(track, skeletons.size, cleaning) for track in tracks}
    usable = {key: walk.stretches for key, walk in walks.items() if walk.stretches}
    return source([walk.reason for walk in walks.values() if walk.reason]), usable
