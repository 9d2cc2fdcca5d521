"""Turns other tools' pose files into skeleton files."""

import hashlib
import unicodedata
from collections import deque
from collections.abc import Callable, Container, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path
from typing import Any, Literal

from gaitmodels.datasets import partition as partitions
from gaitmodels.datasets.labels import Label, label
from gaitmodels.datasets.layouts import Place
from gaitmodels.datasets.partition import Partition
from gaitmodels.errors import CallError, GaitpipeError, describe
from gaitmodels.formats import foreign, joints
from gaitmodels.formats.foreign import Fault
from gaitmodels.formats.native import Skeletons
from gaitmodels.formats.poses import ASSUMED_FPS, Hints, Poses
from gaitmodels.skeleton import Track
from pipeline.assemble import assemble
from pipeline.inputs import SKELETON_SUFFIX, walk
from pipeline.rows import MIN_FRAMES
from pipeline.saving import WRITERS, Saver

Keep = Callable[[Label], bool]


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
    the source's own ids. `crops` keeps the poses that mmpose estimated on whole pictures. `partition` is a file that
    gives the subjects' splits; Gait3D's own is found beside its poses.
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
        partition: Path | str | None = None,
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
        self._name, self._fps, self._retrack = name, fps, retrack
        self._pose = pose and unicodedata.normalize("NFC", pose.strip())
        self._hints = Hints(order, size, crops)
        self._partition = Partition.load(Path(partition)) if partition else None

    def __call__(
        self,
        source: Path | str,
        out: Path | str,
        *,
        force: bool = False,
        keep: Keep | None = None,
        done: Container[Path] = (),
    ) -> Iterator[Import]:
        """A file that fails does not stop the others. Only `force` replaces other skeletons.

        Of a data set with a folder for each sequence, it reads only those whose label `keep` accepts, and whose file
        below `out` is not `done`.
        """
        source, out = Path(source), Path(out)
        source.stat()
        saver = Saver(out, force)
        started: deque[tuple[Import, Future[bool] | None]] = deque()
        with saver.pool:
            for found in self._read(source, out, keep, done):
                if len(started) > 4 * WRITERS:
                    yield _finish(*started.popleft())
                started.append(self._start(found, saver))
            if not started and not keep:
                raise GaitpipeError(f"{source} holds no {self._name} sequences. Expected {self._format.layout}.")
            yield from starmap(_finish, started)

    def folders(self, source: Path, keep: Keep | None = None) -> Iterator[tuple[Path, Path, list[str]]]:
        """Each folder that is read, its path below `source`, and the names of its files in this format."""
        if not source.is_dir():
            yield source.parent, Path(), [source.name]
            return
        partition = self._splits(source)
        for folder, listed in walk(source):
            names = [name for name in listed or () if name.lower().endswith(self._format.suffixes)]
            if listed is None:
                wanted = True  # reading it says why
            elif self._format.locate:
                place = self._place(folder)
                wanted = bool(place and (not keep or keep(label(place.name, partition.labelled(place.labels)))))
            else:
                wanted = bool(names)
            if wanted:
                yield folder, folder.relative_to(source), names

    def _place(self, folder: Path) -> Place | None:
        """A link may lead into the data set's tree, or out of it."""
        locate = self._format.locate
        return (locate(folder.absolute()) or locate(folder.resolve())) if locate else None

    def _splits(self, source: Path) -> Partition:
        own = self._name in ("gait3d", "opengait", "fastposegait") and not self._partition and partitions.beside(source)
        return Partition.load(own) if own else self._partition or Partition()

    def _read(
        self, source: Path, out: Path, keep: Keep | None, done: Container[Path]
    ) -> Iterator[tuple[Path, Poses] | Fault]:
        """Folder by folder, as a data set can have millions of files."""
        kind, partition, out = self._format, self._splits(source), out.resolve()
        inside = source.resolve() in out.parents
        for folder, below, names in self.folders(source, keep):
            try:
                if not names:
                    next(folder.iterdir(), None)
            except OSError as error:
                yield Fault(folder, describe(error))
                continue
            if inside and folder.resolve().is_relative_to(out):
                names = [name for name in names if not name.endswith(SKELETON_SUFFIX)]  # what an earlier run wrote
            if not kind.locate:
                sequences = foreign.read(kind, folder, below, names, self._hints)
            elif (
                source.is_dir()
                and (place := self._place(folder))
                and Path(f"{place.name}{SKELETON_SUFFIX}") not in done
            ):
                sequences = iter([foreign.read_sequence(kind, folder, place, names, self._hints)])
            else:
                continue
            for found in sequences:
                if not isinstance(found, Fault):
                    found = found[0], replace(found[1], labels=partition.labelled(found[1].labels))
                yield found

    def convert(self, poses: Poses) -> tuple[Skeletons, list[str]]:
        """One sequence as tracks, and what a user should know of it."""
        size = self._hints.size or poses.size
        if self._fps or poses.times is None:
            fps = self._fps or ASSUMED_FPS
            times = poses.frames / fps
        else:
            fps, times = None, poses.times
        tracks, strays = assemble(replace(poses, ids=None) if self._retrack else poses, times, size)
        made = {"pose": self._pose or poses.pose or f"imported-{self._name}", "imported": self._name, "fps": fps}
        source = {"name": poses.name.name, "sha256": _digest(tracks)}
        notes = [note for note in (poses.damage, poses.remark) if note]
        if poses.ids is not None and not (self._retrack or poses.tracked) and len(set(poses.ids.tolist())) > 1:
            notes.append("some of its track ids are negative or repeat within a frame, so it was tracked again")
        if strays:
            notes.append(f"left out {strays} of {len(poses.frames)} poses, which last under {MIN_FRAMES} frames")
        if not tracks:
            notes.append("nobody is in it")
        elif len(tracks) >= MIN_FRAMES and all(len(track.frames) == 1 for track in tracks):
            notes.append("no pose continues another; are its pictures a video's frames, and numbered so?")
        return Skeletons(tracks, made, size, poses.count, source, poses.labels, poses.damage), notes

    def _start(self, found: tuple[Path, Poses] | Fault, saver: Saver) -> tuple[Import, Future[bool] | None]:
        if isinstance(found, Fault):
            return Import(str(found.path), "failed", message=found.message), None
        path, poses = found
        try:
            skeletons, notes = self.convert(poses)
            output, saving = saver.save(skeletons, poses.name, path)
        except (GaitpipeError, OSError) as error:
            return _failure(path, error), None
        result = Import(
            source=str(path),
            status="partial" if skeletons.damage else "ok",
            skeletons=str(output),
            tracks=len(skeletons.tracks),
            pose=skeletons.pose,
            fps=skeletons.made["fps"],
            message="; ".join(notes) or None,
        )
        return result, saving


def import_poses(
    name: str, source: Path | str, out: Path | str, *, force: bool = False, **options: Any
) -> list[Import]:
    """Import a file or a folder in the format `name`. See `Importer` for options."""
    return list(Importer(name, **options)(source, out, force=force))


def _finish(result: Import, saving: Future[bool] | None) -> Import:
    """Nothing is reported before it is on the disk."""
    try:
        cached = saving is not None and not saving.result() and result.status == "ok"
    except (GaitpipeError, OSError) as error:
        return _failure(result.source, error)
    return replace(result, status="cached") if cached else result


def _failure(source: Path | str, error: GaitpipeError | OSError) -> Import:
    return Import(str(source), "failed", message=f"{source} cannot be imported: {describe(error)}")


def _digest(tracks: tuple[Track, ...]) -> str:
    digest = hashlib.sha256()
    for track in tracks:
        digest.update(f"{track.id} {track.outfit}".encode())
        for array in (track.frames, track.times, track.keypoints, track.boxes):
            digest.update(array.tobytes())
    return digest.hexdigest()
