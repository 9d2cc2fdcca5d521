"""Writes skeleton files in other tools' formats."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from gaitmodels.datasets.labels import UNNAMED
from gaitmodels.errors import CallError, GaitpipeError, describe
from gaitmodels.files import write
from gaitmodels.formats import coco, mot, native, opengait, openpose, table
from gaitmodels.formats.native import Skeletons
from pipeline.inputs import SKELETON_SUFFIX, VIDEO_SUFFIXES, find

#: The formats that make one file of a skeleton file, with that file's suffix. The others fill a folder.
ONE_FILE: dict[str, tuple[Callable[[Skeletons], bytes], str]] = {
    "coco": (coco.write, ".json"),
    "csv": (table.write, ".csv"),
    "mot": (mot.write, ".txt"),
}
FORMATS = sorted([*ONE_FILE, "opengait", "openpose"])


@dataclass(frozen=True)
class Export:
    """How one skeleton file went."""

    skeletons: str
    status: Literal["ok", "failed"]
    files: int = 0  # that now hold it
    message: str | None = None


def exports(source: Path | str, name: str, out: Path | str, *, force: bool = False) -> Iterator[Export]:
    """Export a skeleton file, or a folder of them with its subfolders, in the format `name`.

    In a folder, a file that fails does not stop the others. Only `force` replaces a file that holds something else.
    """
    source, out = Path(source), Path(out)
    if name not in FORMATS:
        raise CallError(f"There is no format {name} to export. Choose from: {', '.join(FORMATS)}.")
    if force and name not in ONE_FILE:
        raise CallError(f"--force would leave old {name} files among the new. Delete {out}, or give another --out.")
    if name not in ONE_FILE and out.exists() and not out.is_dir():
        raise CallError(f"{out} is a file, and {name} fills a folder. Give another --out.")
    if not source.is_dir():
        yield _export(source, _clip(Path(source.name)), name, out, force, set(), alone=True)
        return
    found = find(source, [SKELETON_SUFFIX])
    if found[0][0] == source:
        raise GaitpipeError(f"{source} holds no skeleton files. `gaitpipe extract` makes them.")
    # `a.mp4` beside `a.avi` keeps its extension.
    uses = Counter(str(_clip(below)).casefold() for _, below in found)
    taken: set[Path] = set()
    for path, below in found:
        clip = _clip(below) if uses[str(_clip(below)).casefold()] == 1 else below.with_suffix("")
        try:
            yield _export(path, clip, name, out, force, taken, alone=False)
        except (GaitpipeError, OSError) as error:
            yield Export(str(path), "failed", message=describe(error))


def export(source: Path | str, name: str, out: Path | str, *, force: bool = False) -> list[Export]:
    """See `exports`."""
    return list(exports(source, name, out, force=force))


def _clip(path: Path) -> Path:
    """`ann/a.mp4.npz` -> `ann/a`."""
    video = path.with_suffix("")
    return video.with_suffix("") if video.suffix.lower() in VIDEO_SUFFIXES else video


def _export(path: Path, clip: Path, name: str, out: Path, force: bool, taken: set[Path], *, alone: bool) -> Export:
    """`clip` is its name, with its subfolders. `alone` says that the user gave this file, and not its folder.

    `taken` gathers the places in a tree that this call has filled.
    """
    skeletons, message = native.load(path), None
    if name in ONE_FILE:
        encode, suffix = ONE_FILE[name]
        files = {out if alone else out / f"{clip}{suffix}": encode(skeletons)}
    elif name == "openpose":
        files = {out / clip.parent / file: data for file, data in openpose.write(skeletons, clip.name)}
    else:
        walk = "-".join(clip.parts[1:]) or clip.name
        subjects, message = _subjects(skeletons, clip.parts[0] if clip.parent.name else None, walk)
        files = {out / file: data for file, data in opengait.write(skeletons, walk, subjects)}
        if not taken.isdisjoint(files):  # another walk has the same labels
            labels = {**skeletons.labels, "condition": f"{skeletons.labels.get('condition', '')}-{walk}"}
            files = {
                out / file: data for file, data in opengait.write(replace(skeletons, labels=labels), walk, subjects)
            }
        taken.update(files)
    # A file that is there already is skipped, so running again finishes an export that was stopped.
    needed = [file for file, data in files.items() if _needed(file, data, force)]
    with ThreadPoolExecutor() as pool:  # each file waits for the disk
        list(pool.map(write, needed, map(files.get, needed)))
    return Export(str(path), "ok", len(files), message if skeletons.tracks else "nobody is in it")


def _needed(file: Path, data: bytes, force: bool) -> bool:
    if not file.exists():
        return True
    if file.is_dir():
        raise CallError(f"{file} is a folder. Give --out the name of a file.")
    with file.open("rb") as old:
        there = old.read(max(len(data) + 1, 4096))
    if there == data:
        return False
    if there and (b"\0" in there or not force):
        raise CallError(
            f"{file} holds something else, and would be lost. "
            f"Give another --out or, to replace a text file with {' or '.join(ONE_FILE)}, pass --force."
        )
    return True


def _subjects(skeletons: Skeletons, folder: str | None, walk: str) -> tuple[dict[int, str], str | None]:
    """Whose each track is. As in `enroll`, a name goes to the clip's one clear walker, and never to a bystander."""
    subject = skeletons.labels.get("subject", folder)
    prefix = UNNAMED + "-".join(filter(None, (subject, walk)))
    subjects = {track.id: f"{prefix}-{track.id}" for track in skeletons.tracks}
    if subject is None:
        return subjects, "it lies in no person's subfolder of what was given, so each track is an unnamed subject"
    from pipeline.walker import NoClearWalker, own_passes

    try:
        named = [own.track for own in own_passes(skeletons)]
    except NoClearWalker:
        named = []
    others = len(subjects) - len(named)
    message = f"{others} of its {len(subjects)} tracks may not be {subject}, and are under {prefix}-<track>"
    return subjects | {track.id: subject for track in named}, message if others else None
