"""Turns other tools' pose files into skeleton files."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Container, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path
from typing import Any, Literal

from gaitmodels.datasets import partition as partitions
from gaitmodels.datasets.labels import Label, label
from gaitmodels.datasets.layouts import Place
from gaitmodels.datasets.partition import Partition
from gaitmodels.errors import CallError, GaitpipeError, describe
from gaitmodels.formats import foreign, joints, native
from gaitmodels.formats.foreign import Fault
from gaitmodels.formats.native import Skeletons
from gaitmodels.formats.poses import ASSUMED_FPS, Hints, Poses
from gaitmodels.skeleton import Track
from pipeline.assemble import assemble
from pipeline.extract import MIN_FRAMES
from pipeline.inputs import SKELETON_SUFFIX, find

#: Files that are written at once. Each waits for the disk to confirm it, which can take longer than all else.
WRITERS = 8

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
        self._name, self._fps, self._pose, self._retrack = name, fps, pose and pose.strip(), retrack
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
        store = _Store(out, force)
        started: deque[tuple[Import, Future[bool] | None]] = deque()
        with store.pool:
            for found in self._read(source, out, keep, done):
                if len(started) > 4 * WRITERS:
                    yield _finish(*started.popleft())
                started.append(self._start(found, store))
            if not started and not keep:
                raise GaitpipeError(f"{source} holds no {self._name} sequences. Expected {self._format.layout}.")
            yield from starmap(_finish, started)

    def folders(self, source: Path, keep: Keep | None = None) -> Iterator[tuple[Path, Path, list[str]]]:
        """Each folder that is read, its path below `source`, and the names of its files in this format."""
        if not source.is_dir():
            yield source.parent, Path(), [source.name]
            return
        locate, partition = self._format.locate, self._splits(source)

        def suits(name: str) -> bool:
            return name.lower().endswith(self._format.suffixes) and not name.startswith(".")

        def wanted(folder: Path, names: list[str]) -> bool:
            if not locate:
                return any(map(suits, names))
            place = self._place(folder)
            return bool(place and (not keep or keep(label(place.name, partition.labelled(place.labels)))))

        for folder, below in find(source, (), whole=wanted):
            if locate and not wanted(folder, []) and os.access(folder, os.R_OK):
                continue
            try:
                with os.scandir(folder) as entries:
                    names = sorted(entry.name for entry in entries if suits(entry.name) and not entry.is_dir())
            except OSError:
                names = []  # reading it says why
            yield folder, Path() if folder == source else below, names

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
        if strays:
            notes.append(f"left out {strays} of {len(poses.frames)} poses, which last under {MIN_FRAMES} frames")
        if not tracks:
            notes.append("nobody is in it")
        elif len(tracks) >= MIN_FRAMES and all(len(track.frames) == 1 for track in tracks):
            notes.append("no pose continues another; are its pictures a video's frames, and numbered so?")
        return Skeletons(tracks, made, size, poses.count, source, poses.labels, poses.damage), notes

    def _start(self, found: tuple[Path, Poses] | Fault, store: "_Store") -> tuple[Import, Future[bool] | None]:
        if isinstance(found, Fault):
            return Import(str(found.path), "failed", message=found.message), None
        path, poses = found
        try:
            skeletons, notes = self.convert(poses)
            output, saving = store.save(skeletons, poses.name, path)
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


class _Store:
    """Writes skeleton files below a folder, several at once, and loses none."""

    def __init__(self, out: Path, force: bool) -> None:
        self._out, self._force = out, force
        self._claims: dict[str, tuple[str, str]] = {}  # each name's source, and what it holds
        self.pool = ThreadPoolExecutor(WRITERS)

    def save(self, skeletons: Skeletons, name: Path, source: Path) -> tuple[Path, Future[bool]]:
        """The file, and in time whether it had to be written."""
        output = self._out / f"{name}{SKELETON_SUFFIX}"
        # Some disks tell no case apart. A data set's files can repeat a walk, which does no harm.
        content = f"{skeletons.source['sha256']} {skeletons.labels}"
        earlier, claimed = self._claims.setdefault(str(name).casefold(), (str(source), content))
        if claimed != content:
            raise GaitpipeError(f"{output} is taken by other poses of {earlier}. Import them with different --out.")
        return output, self.pool.submit(self._write, skeletons, output)

    def _write(self, skeletons: Skeletons, output: Path) -> bool:
        if output.exists():
            try:
                old = native.load_header(output)
            except GaitpipeError:  # it may be a source
                raise GaitpipeError(f"{output} is in the way, and is no skeleton file. Give another --out.") from None
            if not self._force:
                if difference := _difference(old, skeletons):
                    raise GaitpipeError(f"{output} {difference}. Pass --force to replace it, or give another --out.")
                return False
        native.save(skeletons, output)
        return True


def _difference(old: Skeletons, new: Skeletons) -> str | None:
    """The old header is enough, as it holds a hash of the tracks."""
    changed = [key for key in new.made if old.made.get(key) != new.made[key]] + ["size"] * (old.size != new.size)
    if changed:
        return f"was made with other settings ({', '.join(changed)})"
    return None if vars(old) == vars(new) | {"tracks": ()} else "holds other skeletons"


def _digest(tracks: tuple[Track, ...]) -> str:
    digest = hashlib.sha256()
    for track in tracks:
        digest.update(f"{track.id} {track.outfit}".encode())
        for array in (track.frames, track.times, track.keypoints, track.boxes):
            digest.update(array.tobytes())
    return digest.hexdigest()
