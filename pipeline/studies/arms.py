"""An arm is one estimator's skeletons of a study's walks, with all that made them."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gaitmodels.datasets.labels import Label
from gaitmodels.errors import CallError
from gaitmodels.files import sha256
from gaitmodels.formats import native
from pipeline import catalog, datasets, reading
from pipeline.datasets import Listing
from pipeline.extract import Extractor
from pipeline.inputs import VIDEO_SUFFIXES
from pipeline.pose import DEFAULT_POSE
from pipeline.pose.choice import FLIP
from pipeline.studies import costs
from pipeline.studies.jobs import Walks, Workshop, digest
from pipeline.wording import some

#: Named outright, since an unnamed detector may fall back to another.
DETECTOR = "yolo"
#: What all of an arm's files must agree on.
PINS = ("pose", "pose_weights", "detector", "detector_weights")
#: What the names of a video, and of other tools' poses of it, have beyond the walk's own.
_ENDINGS = re.compile(
    rf"(?:{'|'.join(map(re.escape, sorted(VIDEO_SUFFIXES)))}|\.json|\.csv|\.npy|\.pkl|/alphapose-results)+$",
    re.IGNORECASE,
)
#: What an import that holds nobody has in place of a video's hash.
_NOBODY = hashlib.sha256().hexdigest()


@dataclass(frozen=True, eq=False)
class Arm:
    name: str
    listing: Listing
    pins: dict[str, str]  # by `PINS`; empty text where imported files do not say
    hashes: list[str]  # of each file
    input: str = ""  # the size of what its network sees
    speed: float | None = None  # frames of video a second
    ap: float | None = None  # on COCO
    notes: list[str] = field(default_factory=list)

    @cached_property
    def keys(self) -> dict[str, str]:
        """Each walk's name in all arms, by its name here."""
        bare = {walk.name: _ENDINGS.sub("", walk.name) for walk in self.listing.labels}
        counts = Counter(bare.values())
        return {name: key if counts[key] == 1 else name for name, key in bare.items()}

    def walks(self, keys: Collection[str], protocol: str | None = None) -> Walks:
        pairs = zip(self.listing.labels, self.hashes, strict=True)
        chosen = [(walk, content) for walk, content in pairs if self.keys[walk.name] in keys]
        names, people = tuple(walk.name for walk, _ in chosen), sorted({walk.subject for walk, _ in chosen} - {""})
        contents = digest(names, [content for _, content in chosen])
        return Walks(self.listing.folder, protocol or self.listing.protocol.name, names, tuple(people), contents)

    @property
    def flip(self) -> str:
        """Whether mirrored crops are run too. It is empty where another tool or mmpose's config decided."""
        if not self.pins["pose_weights"] or self.pins["pose"].startswith("mmpose"):
            return ""
        return "yes" if FLIP in self.pins["pose"] else "no"

    @cached_property
    def labels(self) -> dict[str, Label]:
        """By key."""
        return {self.keys[walk.name]: walk for walk in self.listing.labels}


@dataclass(frozen=True)
class Source:
    """An arm before any work."""

    data: Path
    pose: str | None = None
    detector: str | None = None  # None where the data holds poses already


def sources(
    data: Path | None, poses: Sequence[str], detectors: Sequence[str], skeletons: Sequence[Path]
) -> list[Source]:
    if data is None and (poses or not skeletons):
        raise CallError("Give the study its DATA: a data set, or a folder with a subfolder for each person.")
    found = []
    if data and datasets.glance(data)[0] == "videos":
        poses, detectors = poses or [DEFAULT_POSE], detectors or [DETECTOR]
        if len(detectors) not in (1, len(poses)):
            raise CallError("Give --detector once for all arms, or once for each --pose.")
        found = [Source(data, *pair) for pair in zip(poses, list(detectors) * len(poses), strict=False)]
    elif detectors:
        raise CallError("--detector is for videos, and DATA holds none.")
    elif data:
        found = [Source(data, pose) for pose in poses] or [Source(data)]
    for folder in skeletons:
        if datasets.glance(folder)[0] == "videos":
            raise CallError(f"{folder} holds videos, and --skeletons takes poses. Give videos as DATA, with --pose.")
    return found + [Source(folder) for folder in skeletons]


def prepare(wanted: Sequence[Source], protocol: str, workshop: Workshop, *, trains: bool) -> list[Arm]:
    """Extract or import each arm. Every model is loaded first, so that a missing one costs no work."""
    extractors = {
        source: Extractor(source.pose or DEFAULT_POSE, source.detector, device=workshop.device)
        for source in wanted
        if source.detector
    }
    names = [extractor.estimator.name for extractor in extractors.values()]
    if len(set(names)) < len(names) or len(set(wanted)) < len(wanted):
        raise CallError("Two arms are the same estimator or folder. Give each once.")
    arms = []
    for source in wanted:
        arm = load(source, protocol, workshop, trains=trains)
        if extractor := extractors.pop(source, None):
            speed = costs.speed(source.data, extractor, workshop) if len(wanted) > 1 else None
            arm = replace(arm, input=extractor.estimator.input, speed=speed)
        arms.append(arm)
    counts = Counter(arm.name for arm in arms)
    return [
        replace(arm, name=f"{arm.name} in {source.data}") if counts[arm.name] > 1 and not source.detector else arm
        for arm, source in zip(arms, wanted, strict=True)
    ]


def load(source: Source, protocol: str | None, workshop: Workshop, *, trains: bool = True) -> Arm:
    found = datasets.listing(
        source.data,
        protocol,
        None if trains else "test",
        pose=source.pose,
        detector=source.detector,
        device=workshop.device,
        workers=workshop.workers,
    )
    files = list(reading.each(_identify, found.folder, found.files, title="Hashing", workers=workshop.workers))
    first = files[0][1]
    for file, (_, pins, _) in zip(found.files, files, strict=True):
        for key, ours, theirs in zip(PINS, first, pins, strict=True):
            if ours != theirs and key != "detector":  # a detector is known by its weights
                raise CallError(
                    f"An arm has one estimator and one detector, but in {found.folder} {found.files[0]} and {file} "
                    f"differ in their {key.replace('_', ' ')}. Extract them alike, or keep them in separate folders."
                )
    if trains and protocol and not found.protocol.side:
        _check_apart(found, [video for *_, video in files])
    name = first[0]
    # Imported poses may bear a listed name, and yet come from another checkpoint.
    model = catalog.MODELS.get(name.removesuffix(FLIP)) if first[1] else None
    notes = []
    if model and model.family in ("vitpose", "hrnet") and not name.endswith(FLIP):
        notes.append(f"The COCO AP of {name} is with the flip test, which this arm lacks; {name}{FLIP} has it.")
    hashes = [content for content, *_ in files]
    return Arm(name, found, dict(zip(PINS, first, strict=True)), hashes, ap=model.ap if model else None, notes=notes)


def with_aps(arms: Sequence[Arm], aps: Mapping[str, float]) -> list[Arm]:
    names = [arm.name for arm in arms]
    if unknown := [name for name in aps if name not in names]:
        raise CallError(f"--ap names {some(unknown)}, but the arms are: {', '.join(names)}.")
    return [replace(arm, ap=aps[arm.name], notes=[]) if arm.name in aps else arm for arm in arms]


def _identify(folder: Path, file: Path) -> tuple[str, tuple[str, ...], str]:
    """The hash of its content, its pins, and the hash of its video or else its own."""
    header, content = native.load_header(folder / file), sha256(folder / file)[:16]
    return content, tuple(str(header.made.get(key) or "") for key in PINS), str(header.source.get("sha256") or content)


def _check_apart(found: Listing, videos: Sequence[str]) -> None:
    """Two people who are one could land on both sides of a split."""
    first: dict[str, Label] = {}
    for walk, video in zip(found.labels, videos, strict=True):
        for key, what in ((video, "are the same video"), (walk.identity, "seem to be one person's")):
            if walk.subject and key != _NOBODY and (other := first.setdefault(key, walk)).subject != walk.subject:
                raise CallError(f"{other.name} and {walk.name} {what}. File them under one person, or remove one.")
