"""Scores an encoder on a data set, or on any folder of people."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gaitmodels.data.clean import Cleaning, Walk, present
from gaitmodels.data.windows import windows
from gaitmodels.datasets.labels import TITLES, label
from gaitmodels.encoders.bundle import SHIPPED, Bundle
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.evaluation import proportions
from gaitmodels.evaluation.matching import pool
from gaitmodels.evaluation.results import Evaluation
from gaitmodels.evaluation.scoring import Embedded, score
from gaitmodels.formats import native
from gaitmodels.skeleton import JOINTS
from pipeline import copies, datasets, leaks, packing, reading
from pipeline.datasets import Listing
from pipeline.device import choose_device
from pipeline.walker import NoClearWalker

CLIPS = 512  # embedded at once
MAX_WALKS = 1_000_000
NOT_CHOSEN = "not among the chosen walks"


@dataclass(frozen=True, eq=False)
class _Read:
    """A skeleton file's own walker."""

    pose: str | None = None  # None where the file could not be read
    marks: leaks.Marks = ()
    walks: tuple[Walk, ...] = ()
    proportions: np.ndarray | None = None
    reason: str | None = None  # why there are no walks


def evaluate(
    data: Path | str | None = None,
    run: Path | str = SHIPPED,
    *,
    protocol: str | None = None,
    people: Collection[str] | None = None,
    walks: Collection[str] | None = None,
    pose: str | None = None,
    detector: str | None = None,
    device: str | None = None,
    unseen: bool = False,
    unchecked: bool = False,
    workers: int = 1,
) -> Evaluation:
    """The options are those of `gaitpipe evaluate`. Only these `people` are tested, on these `walks` by name.

    It refuses a run that trained on a test person.
    """
    bundle, where = Bundle.load(run), choose_device(device)
    history = leaks.History.of(run, unchecked=unchecked)
    data = packing.default_folder("evaluate") if data is None else Path(data)
    listed = datasets.listing(
        data,
        protocol,
        "test",
        preferred=history.trained_under,
        pose=pose,
        trained_with=history.pose,
        detector=detector,
        device=device,
        workers=workers,
    )
    found = listed if people is None else listed.only(people=people)
    if len(found.files) > MAX_WALKS:
        raise CallError(f"{data} has {len(found.files):,} test walks, and the limit is {MAX_WALKS:,}. Split it.")
    notes = history.notes(found.labels)
    if met := history.met(found.labels):
        if not unseen:
            raise history.refusal(met, found.protocol)
        found = found.without(met)

    wanted = {walk.name for walk in found.labels} if walks is None else set(walks)
    chosen = [row for row, walk in enumerate(found.labels) if walk.name in wanted]
    if walks is not None:
        found = replace(found, faults={name: fault for name, fault in found.faults.items() if name in wanted})
    embedded, marks = _embed(found, chosen, bundle, where.name, workers)
    if history.pose not in (None, embedded.pose):
        notes.append(f"The run was trained on {history.pose} skeletons, and these are {embedded.pose}.")
    if copied := history.copied(found.labels, marks) | history.copied_among(listed, found, wanted, workers):
        if not unseen:
            raise history.refusal(copied, found.protocol, copies=True)
        known = (row for row, walk in enumerate(found.labels) if (walk.subject or walk.split) in copied)
        embedded.left_out.update(dict.fromkeys(known, "the run trained on this person"))
    if met or copied:
        notes.append(f"People who are left out because the run trained on them: {len(met | copied):,}.")
    embedded.left_out.update(copies.find(found, embedded, marks))
    if found.strays:
        what = f"are not {TITLES[found.protocol.dataset]}'s" if found.protocol.dataset else "are in nobody's subfolder"
        notes.append(f"Files that {what} are passed over: {found.strays:,}.")
    return score(replace(embedded, data=str(data), simulated=found.simulated, notes=notes))


def unusable(found: Listing, cleaning: Cleaning, shortest: int = 0, workers: int = 1) -> dict[str, str]:
    """Why each walk would be left out, by its name. `shortest` is as a protocol's."""
    reads = reading.each(_read, found.folder, found.files, cleaning, shortest, title="Cleaning", workers=workers)
    return {walk.name: read.reason for walk, read in zip(found.labels, reads, strict=True) if read.reason}


def _embed(
    found: Listing, chosen: Sequence[int], bundle: Bundle, device: str, workers: int
) -> tuple[Embedded, list[leaks.Marks]]:
    """The `chosen` rows, with a few files in memory at a time. The others stay, so that no walk's role changes."""
    spec = replace(bundle.spec, cutting=found.protocol.cutting or bundle.spec.cutting)
    encoder, count = bundle.module().to(device), len(found.files)
    width = encoder.run(np.ones((1, spec.frames, len(JOINTS), 3), np.float32)).shape[1]
    embeddings = np.zeros((count, width), np.float32)
    measures, seconds = np.zeros((count, proportions.SIZE), np.float32), np.zeros(count)
    left_out, faults = dict.fromkeys(sorted(set(range(count)).difference(chosen)), NOT_CHOSEN), dict(found.faults)
    marks: list[leaks.Marks] = [()] * count
    poses: dict[str, Path] = {}  # each estimator's first file

    def batches() -> Iterator[list[tuple[int, np.ndarray]]]:
        batch, size = [], 0
        files, settings = [found.files[row] for row in chosen], (spec.cleaning, found.protocol.shortest)
        reads = reading.each(_read, found.folder, files, *settings, title="Embedding", workers=workers)
        for row, read in zip(chosen, reads, strict=True):
            marks[row] = read.marks
            if read.pose is None:
                faults[found.labels[row].name] = str(read.reason)
            if read.pose and poses.setdefault(read.pose, found.files[row]) and len(poses) > 1:
                each = " and ".join(f"{file} with {pose}" for pose, file in poses.items())
                raise CallError(f"Only one estimator's skeletons can be compared, but they were made: {each}.")
            if read.reason:
                left_out[row] = read.reason
                continue
            measures[row], seconds[row] = read.proportions, sum(walk.seconds for walk in read.walks)
            clips = windows([own for walk in read.walks for own in walk.stretches], spec.frames, spec.cutting)
            batch.append((row, clips))
            if (size := size + len(clips)) >= CLIPS:
                yield batch
                batch, size = [], 0
        yield from filter(None, [batch])

    for batch in batches():
        rows, clips = zip(*batch, strict=True)
        sizes, stacked = np.array([len(own) for own in clips]), np.concatenate(clips)
        vectors = encoder.run(stacked)
        if found.protocol.metric == "euclidean":  # GaitPT's mean is not brought back to unit length
            embeddings[list(rows)] = np.add.reduceat(vectors, sizes.cumsum() - sizes) / sizes[:, None]
        else:
            embeddings[list(rows)] = pool(vectors, np.repeat(rows, sizes), present(stacked).sum(1))
    for row in np.flatnonzero(~np.isfinite(embeddings.sum(1))).tolist():
        embeddings[row], left_out[row] = 0, "its embedding is not a number"
    pose = next(iter(poses), "")
    calibration = bundle.calibration.for_pose(pose)
    embedded = Embedded(found.protocol, found.labels, embeddings, measures, seconds, calibration, left_out, faults)
    return replace(embedded, encoder=bundle.name, model=spec.model, pose=pose), marks


def _read(cleaning: Cleaning, shortest: int, folder: Path, file: Path) -> _Read:
    try:
        skeletons = native.load(folder / file)
    except GaitpipeError as error:
        return _Read(reason=str(error))
    read = _Read(skeletons.pose, leaks.marks_of(skeletons))
    if not skeletons.tracks:
        return replace(read, reason="nobody was found")
    try:
        passes = packing.subject_passes(skeletons, label(file, skeletons.labels))
    except NoClearWalker as error:
        return replace(read, reason=str(error).partition(". ")[0])
    tracks = [own.track for own in passes]
    if (frames := sum(len(track.frames) for track in tracks)) < shortest:
        return replace(read, reason=f"too short for the protocol: {frames} frames, and it takes {shortest}")
    walks = [own.cleaned(cleaning) for own in passes]
    if not (usable := tuple(walk for walk in walks if walk.stretches)):
        return replace(read, reason=walks[0].reason)
    return replace(read, walks=usable, proportions=proportions.measure(tracks))
