"""Tells whether a run, or any run that it started from, trained on the people of a test."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from gaitmodels.datasets.labels import PROBE, Label
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.evaluation.protocols import Protocol
from gaitmodels.formats import native
from gaitmodels.formats.native import Skeletons
from gaitmodels.training.folder import exposure_of, run_of
from gaitmodels.training.split import Exposure
from pipeline import datasets, packing, reading
from pipeline.wording import some

#: The fingerprints of a file's video and tracks.
Marks = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class History:
    name: str
    exposure: Exposure
    trained_under: str | None = None  # its protocol
    held_out: list[str] = field(default_factory=list)
    pose: str | None = None  # the estimator whose skeletons it trained on

    @classmethod
    def of(cls, name: Path | str, *, unchecked: bool = False) -> Self:
        exposure, run = exposure_of(name), run_of(name)
        if exposure.untraced and not unchecked:
            raise CallError(
                f"Nothing says whom {exposure.untraced[0]} was trained on, as it is not in its run folder, so {name} "
                "may know the test people. Give the run folder or, if you know better, use `evaluate --unchecked`."
            )
        if run is None:
            return cls(str(name), exposure)
        return cls(str(name), exposure, run.record.call.get("protocol"), run.record.held_out, run.record.pose)

    def met(self, walks: Sequence[Label]) -> set[str]:
        """The people of these walks whom it knows by name. A plain folder's name may be anyone's of that name."""
        known = set(self.exposure.identities)
        names = {identity.partition("/")[2] for identity in known}
        met = set()
        for identity, walk in {walk.identity: walk for walk in walks}.items():
            world, _, name = identity.partition("/")
            if identity in known or (walk.subject and (f"/{name}" in known if world else name in names)):
                met.add(walk.subject or walk.split)
            if walk.dataset == "grew" and f"{world}/{PROBE}" in known:  # they are the test people, unnamed
                met.add(walk.subject or walk.split)
        return met

    def copied(self, walks: Sequence[Label], marks: Sequence[Marks]) -> set[str]:
        """The people with a video or a track that it trained on, under any name."""
        rows = np.repeat(np.arange(len(marks)), [len(own) for own in marks])
        seen = np.isin(np.fromiter((mark for own in marks for mark in own), np.int64), self.exposure.walks)
        return {walks[row].subject or walks[row].split for row in rows[seen]}

    def copied_among(
        self, listed: datasets.Listing, tested: datasets.Listing, chosen: Collection[str], workers: int
    ) -> set[str]:
        """As `copied`, for the `tested` people's walks that are not `chosen`.

        One that is also `listed` under an untested person is misfiled, as when its video was moved, and proves nothing.
        """

        def read(files: list[Path]) -> list[Marks]:
            return list(reading.each(_read_marks, listed.folder, files, title="Checking", workers=workers))

        rows = [row for row, walk in enumerate(tested.labels) if walk.name not in chosen and len(self.exposure.walks)]
        walks, marks = [tested.labels[row] for row in rows], read([tested.files[row] for row in rows])
        if not self.copied(walks, marks):
            return set()
        others = {mark for own in read(sorted(set(listed.files) - set(tested.files))) for mark in own}
        return self.copied(walks, [own if others.isdisjoint(own) else () for own in marks])

    def refusal(self, people: Collection[str], protocol: Protocol, *, copies: bool = False) -> CallError:
        what = "walks of the test people, under other names" if copies else "the test people"
        way = f"Train it with --protocol {protocol.name}" if protocol.dataset else "Test it on other people"
        return CallError(
            f"{self.name}, or a run that it started from, trained on {what}: {some(sorted(people))}. "
            f"Its figures would be too good. {way}, or leave them out with `evaluate --unseen`."
        )

    def notes(self, walks: Sequence[Label]) -> list[str]:
        notes = [f"It was not checked whom {name} trained on." for name in self.exposure.untraced]
        world = walks[0].identity.partition("/")[0] + "/"
        alike = not walks[0].dataset or any(identity.startswith(world) for identity in self.exposure.identities)
        if alike and {walk.subject for walk in walks} & set(self.held_out):
            notes.append("Some test people set the run's threshold for a name, so few strangers are named.")
        return notes


def marks_of(skeletons: Skeletons) -> Marks:
    return (*packing.video_marks(skeletons), *map(packing.mark, skeletons.tracks))


def _read_marks(folder: Path, file: Path) -> Marks:
    try:
        return marks_of(native.load(folder / file))
    except GaitpipeError:
        return ()


def check_start(name: str, exposure: Exposure, found: datasets.Listing) -> None:
    """Spares hours of training a run that `evaluate` would refuse. Where only a partition tells, that is left to it."""
    protocol, example = found.protocol, found.labels[0]
    if not protocol.dataset:
        return
    worlds = ("", example.identity.partition("/")[0])
    pairs = (identity.split("/", 1) for identity in exposure.identities)
    known = (replace(example, subject=subject, split="") for world, subject in pairs if world in worlds)
    if met := sorted({walk.subject for walk in known if protocol.takes(walk, "test")}):
        raise CallError(f"{name} trained on test people of {protocol.name}: {some(met)}. Start from another run.")
