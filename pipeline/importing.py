"""Turns other tools' pose files into skeleton files."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gaitmodels.errors import CallError, GaitpipeError, describe
from gaitmodels.formats import foreign, joints, native
from gaitmodels.formats.foreign import Fault, Format
from gaitmodels.formats.native import Skeletons
from gaitmodels.formats.poses import ASSUMED_FPS, Hints, Poses, Source
from gaitmodels.skeleton import Track, bounding_boxes
from pipeline.extract import MIN_FRAMES
from pipeline.inputs import SKELETON_SUFFIX, find
from pipeline.link import link
from pipeline.people import People


@dataclass(frozen=True)
class Import:
    """How one sequence went. The fields are the keys of `import --json`."""

    source: str  # the file, or the first of a series
    status: Literal["ok", "cached", "partial", "failed"]
    skeletons: str | None = None
    tracks: int | None = None
    pose: str | None = None
    fps: float | None = None  # the rate that gave the times; None where the source has its own
    message: str | None = None


class Importer:
    """Reads the format `name`. Call it with a file or folder and the folder to write to.

    `pose` names the estimator, as only skeletons of one name are compared or trained on together. `size` is the
    picture's width and height. `order` is the joints' order: see `gaitmodels.formats.joints.order`. `retrack` drops
    the source's own ids. `crops` keeps the poses that mmpose estimated on whole pictures.
    """

    def __init__(
        self,
        name: str,
        *,
        fps: float | None = None,
        pose: str | None = None,
        size: tuple[int, int] | None = None,
        order: str | None = None,
        retrack: bool = False,
        crops: bool = False,
    ) -> None:
        self._format = foreign.by_name(name)
        if fps is not None and not 0.1 <= fps <= 10_000:
            raise CallError(f"fps must be between 0.1 and 10000, not {fps}.")
        if pose is not None and not (pose.strip() and pose.isprintable()):
            raise CallError("--pose needs the estimator's name, such as hrnet-w32.")
        if size and not all(0 < side <= joints.MAX_PIXELS for side in size):
            raise CallError(f"{size[0]}x{size[1]} is no size of a picture.")
        if order:
            joints.order(order)
        self._name, self._fps, self._pose, self._retrack = name, fps, pose and pose.strip(), retrack
        self._hints = Hints(order, size, crops)

    def __call__(self, source: Path | str, out: Path | str, *, force: bool = False) -> Iterator[Import]:
        """A file that fails does not stop the others. Only `force` replaces a file that holds something else."""
        store = _Store(Path(out), force)
        nothing = True
        for found in _read(Path(source), Path(out), self._format, self._hints, store.inputs):
            nothing = False
            if isinstance(found, Fault):
                yield Import(str(found.path), "failed", message=found.message)
                continue
            path, poses = found
            try:
                yield self._import(path, poses, store)
            except (GaitpipeError, OSError) as error:
                yield Import(str(path), "failed", message=f"{path} cannot be imported: {describe(error)}")
        if nothing:
            raise GaitpipeError(f"{source} holds no {self._name} sequences. Expected {self._format.layout}.")

    def convert(self, poses: Poses) -> tuple[Skeletons, list[str]]:
        """One sequence as tracks, and what a user should know of it."""
        size = self._hints.size or poses.size
        fps = self._fps or (ASSUMED_FPS if poses.times is None else None)
        tracks, strays = _tracks(poses, fps, size, self._retrack)
        made = {"pose": self._pose or poses.pose or f"imported-{self._name}", "imported": self._name, "fps": fps}
        source = {"name": poses.name.name, "sha256": _digest(tracks)}
        notes = [
            poses.damage,
            poses.remark,
            strays and f"left out {strays} of {len(poses.frames)} poses, which last under {MIN_FRAMES} frames",
            not tracks and "nobody is in it",
        ]
        skeletons = Skeletons(tracks, made, size, poses.count, source, poses.labels, poses.damage)
        return skeletons, [note for note in notes if isinstance(note, str)]

    def _import(self, path: Path, poses: Poses, store: "_Store") -> Import:
        skeletons, notes = self.convert(poses)
        output, new = store.save(skeletons, poses.name, path)
        return Import(
            source=str(path),
            status="partial" if skeletons.damage else "ok" if new else "cached",
            skeletons=str(output),
            tracks=len(skeletons.tracks),
            pose=skeletons.pose,
            fps=skeletons.made["fps"],
            message="; ".join(notes) or None,
        )


def import_poses(
    name: str, source: Path | str, out: Path | str, *, force: bool = False, **options: Any
) -> list[Import]:
    """Import a file or a folder in the format `name`. See `Importer` for options."""
    return list(Importer(name, **options)(source, out, force=force))


class _Store:
    """Writes skeleton files below a folder, and loses none."""

    def __init__(self, out: Path, force: bool) -> None:
        self._out, self._force = out, force
        self.inputs: set[Path] = set()  # those that are named like an output
        self._sources: dict[str, str] = {}  # of the outputs so far

    def save(self, skeletons: Skeletons, name: Path, source: Path) -> tuple[Path, bool]:
        """The file, and whether it had to be written."""
        output = self._out / f"{name}{SKELETON_SUFFIX}"
        earlier = self._sources.get(str(name).casefold())
        if output.exists():
            if output.resolve() in self.inputs:
                raise GaitpipeError(f"{output} is both an input and an output. Give another --out.")
            if difference := _difference(output, skeletons):
                if earlier:
                    raise GaitpipeError(f"{earlier} was written to {output} too. Import them with different --out.")
                if not self._force:
                    raise GaitpipeError(f"{output} {difference}. Pass --force to replace it, or give another --out.")
            else:
                self._sources[str(name).casefold()] = str(source)
                return output, False
        native.save(skeletons, output)
        self._sources[str(name).casefold()] = str(source)
        return output, True


def _difference(path: Path, new: Skeletons) -> str | None:
    try:
        old = native.load(path)
    except GaitpipeError:
        return "is in the way"
    changed = [key for key in new.made if old.made.get(key) != new.made[key]] + ["size"] * (old.size != new.size)
    if changed:
        return f"was made with other settings ({', '.join(changed)})"
    same = all(getattr(old, f.name) == getattr(new, f.name) for f in fields(new) if f.name != "tracks")
    return None if same else "holds other skeletons"


def _read(
    source: Path, out: Path, kind: Format, hints: Hints, inputs: set[Path]
) -> Iterator[tuple[Path, Poses] | Fault]:
    """Folder by folder, as a data set can have millions of files. Adds to `inputs` before a file's turn."""

    def suits(name: str) -> bool:
        return name.lower().endswith(kind.suffixes)

    source.stat()
    own = (
        out.resolve() if out.resolve() != source.resolve() and out.resolve().is_relative_to(source.resolve()) else None
    )
    if SKELETON_SUFFIX in kind.suffixes:
        inputs.update(file.resolve() for file, _ in find(source, [SKELETON_SUFFIX]))
    if not source.is_dir():
        yield from foreign.read(kind, [Source(source, Path(source.name))], hints)
        return
    for folder, below in find(source, (), whole=lambda _, names: any(map(suits, names))):
        if own and folder.resolve().is_relative_to(own):
            continue
        try:
            with os.scandir(folder) as entries:
                names = sorted(e.name for e in entries if suits(e.name) and e.name[0] != "." and not e.is_dir())
        except OSError as error:
            yield Fault(folder, describe(error))
            continue
        below = Path() if folder == source else below
        yield from foreign.read(kind, (Source(folder / name, below / name) for name in names), hints)


def _tracks(
    poses: Poses, fps: float | None, size: tuple[int, int] | None, retrack: bool
) -> tuple[tuple[Track, ...], int]:
    """The tracks, and how many stray poses are in none."""
    tracked = poses.tracked and not retrack
    seen = poses.keypoints[..., 2] > 0
    # A row without joints is a gap, unless a tracker's box shows that the person was there.
    rows = np.flatnonzero(seen.any(1) | (tracked and poses.boxes is not None))
    rows = rows[np.argsort(poses.frames[rows], kind="stable")]
    frames, keypoints = poses.frames[rows], poses.keypoints[rows]
    times = frames / (fps or ASSUMED_FPS) if fps or poses.times is None else poses.times[rows]
    boxes = _boxes(keypoints) if poses.boxes is None else poses.boxes[rows].astype(np.float32)
    if size:
        _check_fit(keypoints[seen[rows]], size)
        boxes[:, :4] = boxes[:, :4].clip(0, size * 2)
    outfits = np.zeros(len(rows), int)
    if tracked and poses.ids is not None:
        ids = poses.ids[rows]
        order = np.argsort(ids, kind="stable")
        numbers, starts = np.unique(ids[order], return_index=True)
        members = dict(zip(numbers.tolist(), np.split(order, starts)[1:], strict=True))
        outfits = outfits if poses.outfits is None else poses.outfits[rows]
    else:
        pieces = link(times, People(boxes[:, :4], boxes[:, 4], keypoints), size and size[0])
        members = dict(enumerate([piece for piece in pieces if len(piece) >= MIN_FRAMES] or pieces, 1))
    tracks = tuple(
        Track(number, frames[own], times[own], keypoints[own], boxes[own], int(outfits[own[0]]))
        for number, own in members.items()
    )
    return tracks, len(rows) - sum(map(len, members.values()))


def _boxes(keypoints: np.ndarray) -> np.ndarray:
    """(R, 17, 3), each with a joint -> (R, 5) boxes around the joints that are not missing."""
    seen = keypoints[..., 2:] > 0
    means = (keypoints * seen).sum(1) / seen.sum(1)
    corners = bounding_boxes(np.where(seen, keypoints[..., :2], means[:, None, :2]))
    return np.column_stack([corners, means[:, 2].clip(max=1)]).astype(np.float32)


def _check_fit(points: np.ndarray, size: tuple[int, int]) -> None:
    """Cleaning would take a walker beyond a wrong size for one who is cut off."""
    if 2 * np.count_nonzero((points[:, :2] > size).any(1)) > len(points):
        right, bottom = points[:, :2].max(0)
        raise GaitpipeError(
            f"its joints reach x={right:.0f} and y={bottom:.0f}, and most lie outside {size[0]}x{size[1]}. "
            "Give --size as the width, then the height."
        )


def _digest(tracks: tuple[Track, ...]) -> str:
    digest = hashlib.sha256()
    for track in tracks:
        digest.update(f"{track.id} {track.outfit}".encode())
        for array in (track.frames, track.times, track.keypoints, track.boxes):
            digest.update(array.tobytes())
    return digest.hexdigest()
