"""A clip is a video or a skeleton file. This reads either."""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path

from gaitmodels.data.clean import Cleaning
from gaitmodels.errors import GaitpipeError
from gaitmodels.formats import native
from gaitmodels.formats.native import Skeletons
from pipeline.cache import Job, output_path, stored
from pipeline.extract import Extractor, video_digest
from pipeline.inputs import is_skeleton_file
from pipeline.pose.choice import is_name, recall
from pipeline.threads import in_order

#: A clip's skeletons, and the file that holds them if one does.
Read = tuple[Skeletons, Path | None]


class ClipReader:
    """Gives only skeletons of the estimator `pose`. It loads no model until it meets a video, and writes nothing.

    With `cleaning`, no pose is estimated for someone whom that would drop, so the skeletons are not fit to be kept.
    """

    def __init__(
        self,
        pose: str,
        detector: str | Path | None = None,
        fps: float | None = None,
        device: str | None = None,
        cleaning: Cleaning | None = None,
    ) -> None:
        self.pose, self._detector, self._fps, self._device, self._cleaning = pose, detector, fps, device, cleaning

    @cached_property
    def extractor(self) -> Extractor:
        if not is_name(self.pose):
            raise GaitpipeError(
                f"The gallery holds {self.pose} skeletons, which gaitpipe cannot make from video. "
                "Give skeleton files from the same source."
            )
        return Extractor(recall(self.pose), self._detector, fps=self._fps, device=self._device)

    def each(self, clips: Sequence[tuple[Path, Path]]) -> Generator[Future[Read], None, None]:
        """The reading of each clip, given with its relative path. Several are read at once. Close it to stop early."""
        # The models are fetched now, so that a failure ends the call and not each clip in turn.
        videos = is_name(self.pose) and not all(is_skeleton_file(clip) for clip, _ in clips)
        return in_order(lambda clip, cancel: self(*clip, cancel), clips, self.extractor.at_once if videos else 1)

    def __call__(self, clip: Path, relative: Path | None = None, cancel: threading.Event | None = None) -> Read:
        """A video's skeletons are taken from where `extract` leaves them by default, if they are up to date.

        `relative` is the video's path below the folder that it was found in.
        """
        if is_skeleton_file(clip):
            skeletons = native.load(clip)
            if self._fps not in (None, skeletons.made.get("fps")):
                raise GaitpipeError(f"{clip} has its own times, so --fps cannot apply. Extract its video with --fps.")
            if skeletons.pose != self.pose:
                way = "Give the video, or extract it" if is_name(self.pose) else "If both are one, import it"
                raise GaitpipeError(
                    f"{clip} was made with the {skeletons.pose} pose estimator and the gallery with {self.pose}, "
                    f"so they cannot be compared. {way} with --pose {self.pose}."
                )
            return skeletons, clip
        extractor, digest = self.extractor, video_digest(clip, cancel)
        job = Job(clip, output_path(relative or Path(clip.name), self.pose))
        try:
            cached = stored(job, extractor, digest)
        except (GaitpipeError, OSError):
            cached = None  # the user did not name that file, so its faults are not this command's
        if cached:
            return cached, job.output
        return extractor(clip, cancel, cleaning=self._cleaning, digest=digest), None
