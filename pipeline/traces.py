"""Finds the files outside a gallery that hold an enrolled person's walks."""

import json
from contextlib import suppress
from pathlib import Path

from gaitmodels.data.store import copies
from gaitmodels.errors import GaitpipeError
from gaitmodels.formats import native
from pipeline import progress
from pipeline.gallery import Gallery, clean_name, fingerprint
from pipeline.inputs import SKELETON_SUFFIX, is_skeleton_file


def files_of(gallery: Gallery, name: str, folder: Path) -> list[Path]:
    """The skeleton files that they were enrolled from, if those still hold the walks, and any packed stores of them.

    Below `folder` it also finds those that were made from the same videos, whole or in part.
    """
    walks = gallery.walks_of(name)
    fingerprints, clips = {walk.fingerprint for walk in walks}, {walk.clip for walk in walks}
    sources = gallery.sources(walk.id for walk in walks)
    found = {path for path in sources if _holds(path, fingerprints)}
    found |= {path for path in folder.absolute().rglob(f"*{SKELETON_SUFFIX}") if _video_of(path) in clips}
    return [
        *sorted(found),
        *copies([*found, *filter(is_skeleton_file, sources)]),
        *progress.of_videos(folder.absolute(), clips),
    ]


def runs_with(name: str) -> list[Path]:
    """The run folders in `runs/` whose record names this person."""
    found = []
    for file in sorted(Path("runs").glob("*/run.json")):  # not through `Run`, which loads torch
        with suppress(OSError, ValueError, LookupError):
            record = json.loads(file.read_bytes())
            if any(clean_name(name) in record[key] for key in ("trained_on", "held_out", "inherited")):
                found.append(file.parent)
    return found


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
