"""Finds what holds an enrolled person's walks or name outside the gallery, and deletes the skeleton files."""

import glob
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from gaitmodels.data.store import copies, marks_of
from gaitmodels.datasets.labels import Label
from gaitmodels.errors import GaitpipeError
from gaitmodels.formats import native
from pipeline import progress
from pipeline.gallery import Gallery, clean_name, fingerprint
from pipeline.inputs import OUTPUTS, SKELETON_SUFFIX, is_skeleton_file

REPORTS = ("reports/*/*.json", "studies/*.json", "studies/evaluations/*.json")


def files_of(gallery: Gallery, name: str) -> list[Path]:
    """The skeleton files that they were enrolled from, if those still hold the walks, and any packed stores of them.

    In the default folders it also finds those that were made from the same videos, whole or in part.
    """
    walks, folders = gallery.walks_of(name), [Path(folder).absolute() for folder in OUTPUTS]
    fingerprints, clips = {walk.fingerprint for walk in walks}, {walk.clip for walk in walks}
    sources = gallery.sources(walk.id for walk in walks)
    found = {path for path in sources if _holds(path, fingerprints)}
    found |= {path for folder in folders for path in folder.rglob(f"*{SKELETON_SUFFIX}") if _video_of(path) in clips}
    return [
        *sorted(found),
        *copies([*found, *filter(is_skeleton_file, sources)]),
        *(file for folder in folders for file in progress.of_videos(folder, clips)),
    ]


def delete(files: Sequence[Path], name: str) -> None:
    """With the folders that this empties, where those are ours or the person's."""
    here = Path.cwd()

    def may_go(folder: Path) -> bool:
        ours = any(folder.is_relative_to(here / own) for own in OUTPUTS)
        return (ours or name in folder.parts[-2:]) and not here.is_relative_to(folder.resolve())

    for file in reversed(files):  # the packed stores are found by the others
        file.resolve().unlink(missing_ok=True)
        file.unlink(missing_ok=True)  # the link, if it was one
        with suppress(OSError):  # at the first that is not empty
            for folder in takewhile(may_go, file.parents):
                folder.rmdir()


def runs_with(gallery: Gallery, name: str) -> list[Path]:
    """The run folders in `runs/` and `studies/runs/` that name this person, or trained on a walk or video of theirs."""
    marks = marks_of(*(text for walk in gallery.walks_of(name) for text in (walk.fingerprint, walk.clip)))
    found, identity = [], Label("", subject=name).identity
    # Not through `Run`, which loads torch.
    for file in sorted([*Path("runs").glob("*/run.json"), *Path("studies/runs").glob("*/run.json")]):
        with suppress(OSError, ValueError, LookupError, SafetensorError):
            record = json.loads(file.read_bytes())
            if (
                any(clean_name(name) in record[key] for key in ("trained_on", "held_out", "inherited"))
                or identity in record["identities"]
                or any(np.isin(marks, own).any() for own in load_file(file.with_name("walks.safetensors")).values())
            ):
                found.append(file.parent)
    return found


def mentions(name: str) -> list[Path]:
    """The folders of skeleton files that bear this name, and the reports that have it. They may be a namesake's."""
    patterns = (f"{above}/{glob.escape(name)}" for above in ("skeletons/*", "prepared/*", "prepared/*/*"))
    found = [folder for pattern in patterns for folder in Path().glob(pattern) if folder.is_dir()]
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    for file in (own for pattern in REPORTS for own in Path().glob(pattern)):
        with suppress(OSError, ValueError):
            found += [file.parent] * bool(word.search(json.dumps(json.loads(file.read_bytes()), ensure_ascii=False)))
    return sorted(set(found))


def _video_of(path: Path) -> str:
    try:
        return str(native.load_header(path).source.get("sha256"))
    except GaitpipeError:
        return ""


def _holds(path: Path, fingerprints: set[str]) -> bool:
    try:
        return is_skeleton_file(path) and any(fingerprint(track) in fingerprints for track in native.load(path).tracks)
    except GaitpipeError:
        return False
