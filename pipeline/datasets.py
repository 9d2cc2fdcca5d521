"""Lists the skeleton files that a protocol needs, with their labels."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from gaitmodels.datasets import partition
from gaitmodels.datasets.labels import EXAMPLES, TITLES, Label, label
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.evaluation.protocols import PROTOCOLS, Part, Protocol, by_name
from gaitmodels.formats import native
from pipeline import packing, reading
from pipeline.gallery import clean_name
from pipeline.importing import Keep
from pipeline.inputs import SIMULATED
from pipeline.pose.choice import is_name, recall
from pipeline.preparing import estimator, extracted, glance, imported
from pipeline.wording import some


@dataclass(frozen=True, eq=False)
class Listing:
    protocol: Protocol
    folder: Path
    files: list[Path]  # below it
    labels: list[Label]  # of each
    faults: dict[str, str]  # sources that gave no skeleton file, and why
    strays: int  # files that are in nobody's subfolder, or are not of the protocol's data set
    simulated: bool

    def only(self, *, people: Collection[str] | None = None, walks: Collection[str] | None = None) -> Self:
        """`walks` are labels' names. Walks that are nobody's stay, unless `walks` omits them."""
        people, walks = (None if own is None else set(own) for own in (people, walks))
        if missing := (people or set()) - {walk.subject for walk in self.labels}:
            raise CallError(f"{self.folder} has no such people for this protocol: {some(sorted(missing))}.")
        return self._where(
            lambda walk: (
                (people is None or not walk.subject or walk.subject in people) and (walks is None or walk.name in walks)
            )
        )

    def without(self, people: Collection[str]) -> Self:
        return self._where(lambda walk: (walk.subject or walk.split) not in people)

    def _where(self, keep: Keep) -> Self:
        if not (rows := [row for row, walk in enumerate(self.labels) if keep(walk)]):
            raise CallError(f"Nobody in {self.folder} is left.")
        return replace(self, files=[self.files[row] for row in rows], labels=[self.labels[row] for row in rows])


def listing(
    data: Path | str,
    protocol: str | None = None,
    part: Part | None = None,
    *,
    preferred: str | None = None,
    pose: str | None = None,
    trained_with: str | None = None,
    detector: str | None = None,
    device: str | None = None,
    workers: int = 1,
) -> Listing:
    """The skeleton files of the protocol's `part`, or of both. Videos are extracted and other poses imported, once.

    Without a protocol it takes the `preferred` one if that is for the data set that it finds, and else the usual one.
    Without a `pose`, videos go through the estimator that a run was `trained_with`, if gaitpipe has it.
    """
    data, chosen = Path(data), by_name(protocol) if protocol else None
    kind, example = glance(data)
    chosen = chosen or (_usual(example, preferred) if example else None)
    _check_testable(chosen, part)
    if kind in (*TITLES, "videos") and chosen and chosen.dataset not in ("", example):
        raise CallError(_other_data(data, chosen, example))
    if (detector and kind != "videos") or (pose and kind not in ("videos", "oumvlp")):
        raise CallError(f"{data} holds poses already. Drop {'--detector' if detector else '--pose'}.")

    def keep(walk: Label) -> bool:
        return chosen is None or any(chosen.takes(walk, own) for own in ([part] if part else ("train", "test")))

    faults: dict[str, str] = {}
    if kind == "skeletons":
        folder, files = data, packing.skeleton_files(data)
    elif kind == "videos":
        own = pose or (recall(trained_with) if trained_with and is_name(trained_with) else None)
        folder, files = extracted(data, example, keep, faults, own, detector, device)
    else:
        folder, files = imported(estimator(data, pose) if kind == "oumvlp" else data, kind, keep, faults)
    labels = list(reading.each(_label, folder, files, workers=workers, title="Listing"))
    chosen = chosen or _usual(_commonest(labels), preferred)
    _check_testable(chosen, part)
    if not chosen.dataset:
        packing.has_people(folder, files)
    kept, strays = [], 0
    for file, walk in zip(files, labels, strict=True):
        if isinstance(walk, str):  # its name may still tell that it is not needed
            if keep(guess := label(file)) or not guess.dataset:
                faults[guess.name] = walk
        elif keep(walk):
            kept.append((file, walk))
        else:
            strays += not chosen.dataset or walk.dataset != chosen.dataset
    if not kept:
        raise CallError(_why_empty(data, chosen, part, [walk for walk in labels if isinstance(walk, Label)], faults))
    simulated = (data / SIMULATED).exists() or any(walk.simulation for _, walk in kept)
    return Listing(chosen, folder, [file for file, _ in kept], [walk for _, walk in kept], faults, strays, simulated)


def _check_testable(protocol: Protocol | None, part: Part | None) -> None:
    if protocol and part == "test" and not protocol.trials:
        raise CallError(f"{TITLES[protocol.dataset]} has no identities to test on. It is for `gaitpipe train`.")


def _usual(dataset: str, preferred: str | None) -> Protocol:
    own = PROTOCOLS.get(preferred or "")
    return own if own and own.dataset == dataset else PROTOCOLS[dataset or "folder"]


def _commonest(labels: list[Label | str]) -> str:
    counts = Counter(walk.dataset for walk in labels if isinstance(walk, Label))
    return max(counts, key=counts.__getitem__, default="")


def _label(folder: Path, file: Path) -> Label | str:
    """Or else why it cannot be read."""
    try:
        header = native.load_header(folder / file)
        walk = label(file, header.labels, header.made)
        return replace(walk, subject=clean_name(walk.subject)) if walk.subject and not walk.dataset else walk
    except GaitpipeError as error:
        return str(error)


def _why_empty(data: Path, protocol: Protocol, part: Part | None, walks: list[Label], faults: dict[str, str]) -> str:
    if faults:
        return f"Nothing in {data} can be used. {next(iter(faults.values()))}"
    if not protocol.dataset:
        return f"{data} has no subfolders to name people. Give each person one."
    if walks and not any(walk.dataset == protocol.dataset for walk in walks):
        return _other_data(data, protocol, walks[0].dataset)
    if protocol.dataset == "gait3d" and not any(walk.split for walk in walks):
        return (
            f"Nothing says which people of {data} are for training, and which for the test. Put {partition.GAIT3D} "
            "in Gait3D's own folder and give that, or import it with --partition."
        )
    people = {"train": "training people", "test": "test people", None: "people"}[part]
    return f"{data} has none of the {people} of the protocol {protocol.name}."


def _other_data(data: Path, protocol: Protocol, dataset: str) -> str:
    held = f"holds {TITLES[dataset]}" if dataset else f"has no walks named like {EXAMPLES[protocol.dataset]}"
    return f"The protocol {protocol.name} is for {TITLES[protocol.dataset]}, and {data} {held}."
