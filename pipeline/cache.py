"""Extracts files and folders of video into skeleton files, which are also the cache."""

import os
import threading
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from gaitmodels.data.clean import Cleaning, clean
from gaitmodels.errors import CallError, GaitpipeError, describe
from gaitmodels.files import place
from gaitmodels.formats import native
from gaitmodels.formats.native import Skeletons
from pipeline import progress
from pipeline.extract import Extractor, video_digest
from pipeline.inputs import SKELETON_SUFFIX, VIDEO_SUFFIXES, find_footage
from pipeline.threads import in_order


@dataclass(frozen=True)
class Job:
    video: Path
    output: Path


@dataclass(frozen=True)
class Extraction:
    """How one video went. The fields are the keys of `extract --json`."""

    video: str
    status: Literal["ok", "cached", "partial", "failed"]
    frames: int | None = None
    width: int | None = None
    height: int | None = None
    tracks: int | None = None
    skeletons: str | None = None
    message: str | None = None


def output_path(relative: Path, pose: str, out: Path | str | None = None) -> Path:
    return Path(out or Path("skeletons", pose)) / f"{relative}{SKELETON_SUFFIX}"


def holds_any(path: Path, pose: str) -> bool:
    """Whether any of the videos below `path` has been extracted to the default folder."""
    for video, relative in find_footage(path, VIDEO_SUFFIXES):
        with suppress(GaitpipeError):
            if _is_from(native.load_header(output_path(relative, pose)), video):
                return True
    return False


def plan(
    paths: Iterable[Path | str], extractor: Extractor, out: Path | str | None = None, *, force: bool = False
) -> list[Job]:
    """A job for each video. Refuses, before any work, whatever would overwrite something that it should not."""
    jobs: dict[Path, Job] = {}
    for path in map(Path, paths):
        for video, relative in find_footage(path, VIDEO_SUFFIXES):
            output = output_path(relative, extractor.estimator.name, out)
            first = jobs.setdefault(output, Job(video, output))
            if first.video.resolve() != video.resolve():
                raise CallError(
                    f"{first.video} and {video} would both be written to {output}. "
                    "Give the folder that holds both, or extract them with different --out."
                )
    videos = {job.video.resolve() for job in jobs.values()}
    for output in filter(os.path.exists, jobs):  # `Path` raises for a name that is too long
        if output.resolve() in videos:
            raise CallError(f"{output} is both an input and an output. Give another --out.")
        try:
            conflict = None if force else _conflict(jobs[output], extractor)
        except (GaitpipeError, OSError):
            continue  # only this video fails, when its turn comes
        if conflict:
            raise CallError(f"{output} was made {conflict}. Pass --force to replace it, or give another --out.")
    return list(jobs.values())


def run(jobs: Iterable[Job], extractor: Extractor, *, force: bool = False) -> Generator[Extraction, None, None]:
    """The results come in the jobs' order. A video that fails does not stop the others. Close it to stop early."""
    with closing(in_order(partial(_attempt, extractor, force), jobs, extractor.at_once)) as attempts:
        yield from (attempt.result() for attempt in attempts)


def stored(job: Job, extractor: Extractor, digest: str | None = None) -> Skeletons | None:
    """The job's output, if it exists and is what extracting the video now would give. `digest` is the video's."""
    if not job.output.exists():
        return None
    header = native.load_header(job.output)
    if _changes(header, extractor) or header.made.get("revision") != extractor.settings["revision"]:
        return None
    return native.load(job.output) if header.source.get("sha256") == (digest or video_digest(job.video)) else None


def remarks(skeletons: Skeletons) -> list[str]:
    """What a user should know of a video that was read."""
    notes = [f"{skeletons.damage}; its {skeletons.frames} readable frames were used"] if skeletons.damage else []
    if not skeletons.tracks:
        needs = Cleaning()
        notes.append(
            "nobody was found; anyone in it is too small or too briefly in view "
            f"({needs.min_height:g} pixels of height and {needs.min_seconds:g} s of walking are needed)"
        )
    return notes


def _attempt(extractor: Extractor, force: bool, job: Job, cancel: threading.Event) -> Extraction:
    try:
        return _run(job, extractor, force, cancel)
    except (GaitpipeError, OSError) as error:
        return Extraction(str(job.video), "failed", message=describe(error))


def _run(job: Job, extractor: Extractor, force: bool, cancel: threading.Event) -> Extraction:
    digest, keep = video_digest(job.video, cancel), progress.beside(job.output)
    try:
        cached = stored(job, extractor, digest)
    except GaitpipeError as error:
        if not force:
            raise GaitpipeError(f"{error} --force replaces it.") from error
        cached = None
    skeletons = cached or extractor(job.video, cancel, keep=keep, digest=digest)
    if not cached:
        native.save(skeletons, job.output)
    progress.remove(keep)
    notes = remarks(skeletons)
    if reason := _why_unusable(skeletons):
        notes.append(f"no track can be identified: {reason}")
    width, height = skeletons.size or (None, None)
    return Extraction(
        video=str(job.video),
        status="partial" if skeletons.damage else "cached" if cached else "ok",
        frames=skeletons.frames,
        width=width,
        height=height,
        tracks=len(skeletons.tracks),
        skeletons=str(job.output),
        message="; ".join(notes) or None,
    )


def _why_unusable(skeletons: Skeletons) -> str | None:
    """The longest track's reason, if no track is usable. It stops at the first that is."""
    longest_first = sorted(skeletons.tracks, key=lambda track: -len(track.times))
    reasons = (clean(track, skeletons.size, Cleaning()).reason for track in longest_first)
    first = next(reasons, None)
    return first if first and all(reasons) else None


def _conflict(job: Job, extractor: Extractor) -> str | None:
    """Why the job's existing output is not simply out of date."""
    old = native.load_header(job.output)
    if changes := _changes(old, extractor):
        return f"with other settings ({', '.join(changes)})"
    return None if _is_from(old, job.video) else f"from another video than {job.video}"


def _is_from(old: Skeletons, video: Path) -> bool:
    """The video may have changed or moved, but not both."""
    return old.source.get("place") == place(video) or old.source.get("sha256") == video_digest(video)


def _changes(old: Skeletons, extractor: Extractor) -> list[str]:
    """The user's settings that differ. A detector is known by its weights, whatever its file is called."""
    settings, free = extractor.settings, ("revision", "detector", *["precision"] * (extractor.precision == "auto"))
    changed = [key for key in settings if key not in free and old.made.get(key) != settings[key]]
    shown = ("detector" if key == "detector_weights" else key for key in changed)
    return [f"{key} was {old.made.get(key)} and is {settings[key]}" for key in shown]
