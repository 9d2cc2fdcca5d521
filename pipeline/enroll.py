"""Puts people into a gallery."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from gaitmodels.encoders.bundle import SHIPPED, Bundle
from gaitmodels.errors import CallError, GaitpipeError, describe
from gaitmodels.formats import native
from pipeline.cache import remarks
from pipeline.clips import ClipReader
from pipeline.embed import Embedder
from pipeline.gallery import DEFAULT_PATH, Gallery, OtherOwner, clean_name
from pipeline.inputs import CLIP_SUFFIXES, find_footage, is_skeleton_file
from pipeline.pose import DEFAULT_POSE
from pipeline.pose.choice import choose, is_name
from pipeline.tables import GalleryError
from pipeline.walker import NoClearWalker, clear_walker, numbered


@dataclass(frozen=True)
class Clip:
    name: str | None  # whose it is; None for a file that lies in nobody's folder
    path: Path
    relative: Path  # below the folder that it was found in


@dataclass(frozen=True)
class Enrolment:
    """How one clip went. The fields are the keys of `enroll --json`."""

    clip: str
    name: str | None
    status: Literal["ok", "duplicate", "left out", "failed"]
    walks: int = 0  # that were added
    message: str | None = None


def find_clips(paths: Iterable[Path | str], name: str | None = None) -> list[Clip]:
    """One person's clips and folders of clips or, without `name`, folders that have a subfolder per person."""
    clips = []
    for path in map(Path, paths):
        if name is None and not path.is_dir():
            raise CallError(f"{path} is not a folder. To enrol a clip, say whose it is with --name.")
        found = find_footage(path, CLIP_SUFFIXES)
        if name is not None:
            clips += [Clip(clean_name(name), file, below) for file, below in found]
        elif pose := next((b.parts[0] for _, b in found if len(b.parts) > 2 and is_name(b.parts[0])), None):
            raise CallError(f"{path / pose} is an estimator's folder, not a person's. Enrol that folder instead.")
        elif any(below.parent.name for _, below in found):
            for file, below in found:  # a subfolder comes as a clip where it holds frames, or cannot be listed
                owned = below.parent.name or (file != path and file.is_dir())
                clips.append(Clip(unicodedata.normalize("NFC", below.parts[0]) if owned else None, file, below))
        else:
            raise CallError(f"{path} has no clips in subfolders. Expected {path}/<person>/<clip>, or give --name.")
    return clips


def enrolments(
    clips: Sequence[Clip],
    gallery: Path | str = DEFAULT_PATH,
    *,
    tracks: Sequence[int] = (),
    encoder: Path | str | None = None,
    pose: str | None = None,
    detector: Path | str | None = None,
    fps: float | None = None,
    device: str | None = None,
) -> Iterator[Enrolment]:
    """Enrol clip by clip. Each is saved before it is reported, and one that fails does not stop the others.

    `encoder` and `pose` set up a new gallery; an existing one keeps its own.
    """
    if tracks and len(clips) != 1:
        raise CallError("--track chooses among the tracks of one clip. Give one clip.")
    store = Gallery(gallery)
    pose, bundle = _setup(store, clips, pose, encoder)
    read, embedder = ClipReader(pose, detector, fps, device), Embedder(bundle)
    with closing(read.each([(clip.path, clip.relative) for clip in clips if clip.name])) as reads:
        for clip in clips:
            result = Enrolment(str(clip.path), clip.name, "left out", message="it is in nobody's subfolder")
            try:
                if clip.name:
                    skeletons, file = next(reads).result()
                    message = "; ".join(remarks(skeletons)) or None
                    if not (passes := embedder.passes(skeletons)):
                        raise NoClearWalker(message)
                    chosen = numbered(passes, tracks) if tracks else clear_walker(passes, pose)
                    added = store.add(clip.name, skeletons, chosen, file or clip.path)
                    result = replace(result, status="ok" if added else "duplicate", walks=added, message=message)
            except GalleryError:
                raise
            except (NoClearWalker, OtherOwner) as error:
                result = replace(result, message=str(error))
            except (GaitpipeError, OSError) as error:
                result = replace(result, status="failed", message=describe(error))
            yield result


def enroll(
    clips: Path | str | Sequence[Path | str],
    gallery: Path | str = DEFAULT_PATH,
    *,
    name: str | None = None,
    **options: Any,
) -> list[Enrolment]:
    """Enrol a folder with a subfolder per person or, with `name`, one person's clips. See `enrolments` for options."""
    paths = [clips] if isinstance(clips, Path | str) else clips
    return list(enrolments(find_clips(paths, name), gallery, **options))


def _setup(gallery: Gallery, clips: Sequence[Clip], pose: str | None, encoder: Path | str | None) -> tuple[str, Bundle]:
    if not gallery.exists():
        return choose(pose).name if pose else _pose_of(clips), Bundle.load(encoder or SHIPPED)
    own_pose, own_encoder = gallery.setup()
    if pose and pose != own_pose and choose(pose).name != own_pose:
        raise CallError(f"{gallery.path} uses the {own_pose} pose estimator. Drop --pose, or give another --gallery.")
    if encoder is not None and Bundle.load(encoder).sha256 != own_encoder.sha256:
        raise CallError(
            f"{gallery.path} uses another encoder ({own_encoder.name}). "
            f"Drop --encoder, or first run `gaitpipe gallery reindex --encoder {encoder}`."
        )
    return own_pose, own_encoder


def _pose_of(clips: Sequence[Clip]) -> str:
    """The estimator of the skeleton files among the clips, or else the default."""
    poses: dict[str, Path] = {}
    for clip in clips:
        if is_skeleton_file(clip.path):
            with suppress(GaitpipeError):  # reported when its turn comes
                poses.setdefault(native.load_header(clip.path).pose, clip.path)
    if len(poses) > 1:
        examples = ", ".join(f"{path} with {pose}" for pose, path in poses.items())
        raise CallError(
            f"A gallery holds one pose estimator's skeletons, but these were made with several: {examples}."
        )
    return next(iter(poses), DEFAULT_POSE)
