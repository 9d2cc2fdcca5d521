"""From a data set as it was downloaded, or a folder of videos, to the skeleton files that a protocol needs."""

import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

from tqdm import tqdm

from gaitmodels.datasets import densegait, layouts, partition
from gaitmodels.datasets.labels import EXAMPLES, TITLES, Label, label
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.evaluation.protocols import PROTOCOLS, Part, Protocol, by_name
from gaitmodels.files import place, write
from gaitmodels.formats import native
from gaitmodels.formats.foreign import FORMATS
from gaitmodels.formats.opengait import folder_name
from pipeline import packing, reading
from pipeline.gallery import clean_name
from pipeline.importing import Importer, Keep
from pipeline.inputs import SKELETON_SUFFIX, VIDEO_SUFFIXES
from pipeline.pictures import frame_series
from pipeline.wording import some

log = logging.getLogger(__name__)

PREPARED = Path("prepared")
INDEX_VERSION = 1
FVG_FPS = 15.0
GLANCE = 300  # folders that are looked at to tell what a data set is
#: Where a folder holds several kinds, the first counts.
_KINDS = ("skeletons", "grew", "gait3d", "oumvlp", "videos", "densegait", "opengait", "gaitgraph")


@dataclass(frozen=True, eq=False)
class Listing:
    protocol: Protocol
    folder: Path
    files: list[Path]  # below it
    labels: list[Label]  # of each
    faults: dict[str, str]  # sources that gave no skeleton file, and why
    strays: int  # files that are in nobody's subfolder, or are not of the protocol's data set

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
    detector: str | None = None,
    device: str | None = None,
    workers: int = 1,
) -> Listing:
    """The skeleton files of the protocol's `part`, or of both. Videos are extracted and other poses imported, once.

    Without a protocol it takes the `preferred` one if that is for the data set that it finds, and else the usual one.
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
        folder, files = _extracted(data, example, keep, faults, pose, detector, device)
    else:
        folder, files = _imported(_estimator(data, pose) if kind == "oumvlp" else data, kind, keep, faults)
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
    return Listing(chosen, folder, [file for file, _ in kept], [walk for _, walk in kept], faults, strays)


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


def glance(data: Path) -> tuple[str, str]:
    """What kind of files it holds and, where their names tell, which data set."""
    if not data.exists():
        raise CallError(f"{data} does not exist. Give --data a data set, or a folder with a subfolder for each person.")
    if data.is_file() and data.suffix.lower() == ".csv":
        return ("densegait", "densegait") if data.name == densegait.INDEX else ("gaitgraph", "")
    found: dict[str, str] = {}
    for top, folders, names in islice(os.walk(data, followlinks=True), GLANCE):
        folders[:] = sorted(
            (name for name in folders if not name.startswith(".")), key=lambda name: (name != "2D_Poses", name)
        )
        here, names = Path(top), sorted(name for name in names if not name.startswith("."))
        for kind in _KINDS:
            if kind == "videos":
                own = [name for name in names if name.lower().endswith(tuple(VIDEO_SUFFIXES))]
                own = own or [""] * bool(frame_series(names))
            else:
                suffixes = SKELETON_SUFFIX if kind == "skeletons" else FORMATS[kind].suffixes
                own = [name for name in names if name.lower().endswith(suffixes)]
            if not own or (kind in FORMATS and (locate := FORMATS[kind].locate) and not locate(here.absolute())):
                continue
            named = (label((here / name).relative_to(data)).dataset for name in own[:50] if kind == "videos")
            found[kind] = found.get(kind) or (kind if kind in TITLES else next(filter(None, named), ""))
    if not found:
        raise CallError(
            f"{data} holds no videos, no skeleton files and no data set that gaitpipe knows. "
            "`gaitpipe import` reads other tools' poses."
        )
    kind = min(found, key=_KINDS.index)
    if kind == "skeletons" and "videos" in found:
        log.info("%s holds skeleton files, so its videos are passed over.", data)
    return kind, found[kind]


def _own_folder(data: Path) -> Path:
    PREPARED.mkdir(0o700, exist_ok=True)
    return PREPARED / f"{folder_name(data.resolve().stem)}-{place(data)[:6]}"


def _extracted(
    data: Path,
    dataset: str,
    keep: Keep,
    faults: dict[str, str],
    pose: str | None,
    detector: str | None,
    device: str | None,
) -> tuple[Path, list[Path]]:
    """A plain folder shares its skeleton files with `gaitpipe extract`."""
    from pipeline import cache
    from pipeline.extract import Extractor
    from pipeline.pose import DEFAULT_POSE

    extractor = Extractor(pose or DEFAULT_POSE, detector, fps=FVG_FPS if dataset == "fvg" else None, device=device)
    name = extractor.estimator.name
    folder = _own_folder(data) / name if dataset else cache.output_path(Path("_"), name).parent
    try:
        jobs = cache.plan([data], extractor, folder)
    except CallError as error:
        raise CallError(f"{error} Those are options of `gaitpipe extract`; then give its folder as --data.") from error
    if not dataset and (loose := [job.video.name for job in jobs if job.output.parent == folder]):
        log.info("Passed over, as they are in nobody's subfolder: %s.", some(loose))
    jobs = [job for job in jobs if keep(label(job.output.relative_to(folder)))]
    if dataset == "fvg":
        log.info("FVG's frames hold no rate; %g a second is assumed.", FVG_FPS)
    if jobs:
        log.info(
            "Extracting %s videos with %s into %s. Those that are there already are skipped.",
            f"{len(jobs):,}",
            name,
            folder,
        )
    files = []
    with closing(cache.run(jobs, extractor)) as results:
        for job, result in zip(jobs, tqdm(results, "Extracting", len(jobs), False, disable=None), strict=True):
            if result.status == "failed":
                faults[label(job.output.relative_to(folder)).name] = str(result.message)
            else:
                files.append(job.output.relative_to(folder))
    return folder, files


def _estimator(data: Path, pose: str | None) -> Path:
    """OUMVLP-Pose has a folder for each of two."""
    own = {path.name.lower(): path for path in (data, *data.iterdir()) if path.name.lower() in layouts.OUMVLP_POSES}
    if pose in own or (not pose and len(own) < 2):
        return own[pose] if pose else next(iter(own.values()), data)
    choice = f"Choose with --pose {' or --pose '.join(sorted(own))}." if own else "Drop --pose."
    raise CallError(f"{data} holds the poses of {' and '.join(sorted(own)) or 'one estimator'}. {choice}")


def _imported(data: Path, kind: str, keep: Keep, faults: dict[str, str]) -> tuple[Path, list[Path]]:
    """An index remembers what was imported, so the sources are read again only when one of them changes."""
    importer, folder, stamp = Importer(kind), _own_folder(data), hashlib.sha256()
    extras = [partition.beside(data)] if data.is_dir() else []
    for here, _, names in importer.folders(data, keep):
        stamp.update(os.fsencode(here.absolute()))
        for name in names:
            stamp.update(_state(f"{here}/{name}"))
            with suppress(ValueError, OSError):  # importing it says why
                extras += list(densegait.tracks(here / name).values()) if kind == "densegait" else []
    for extra in filter(None, extras):
        stamp.update(_state(str(extra)))
    index = folder / f".index-{INDEX_VERSION}-{stamp.hexdigest()[:16]}.json"
    done, whole = _index(index)
    found = {file for file in done if (folder / file).exists()}
    if whole and found == done:
        return folder, sorted(found)
    if not done:
        log.info("Importing %s as %s into %s.", data, kind, folder)
    partial, results = [], importer(data, folder, force=True, keep=keep, done=frozenset(found))
    for result in tqdm(results, "Importing", unit="sequence", leave=False, disable=None):
        if result.skeletons:
            found.add(Path(result.skeletons).relative_to(folder))
            partial += [f"{result.skeletons}: {result.message}"] * (result.status == "partial")
        else:
            faults[result.source] = str(result.message)
    if partial:
        log.info("Sequences that could be read only in part: %s, such as %s.", f"{len(partial):,}", partial[0])
    for old in folder.glob(".index-*.json"):
        if found & _index(old)[0]:  # it lists what has just been replaced
            old.unlink(missing_ok=True)
    if found:
        write(index, json.dumps([sorted(map(str, found)), not faults]).encode())
    return folder, sorted(found)


def _index(path: Path) -> tuple[set[Path], bool]:
    """The files that were imported, and whether those are all. It is a cache: a damaged one lists nothing."""
    try:
        files, whole = json.loads(path.read_bytes())
        return set(map(Path, files)), whole
    except (OSError, ValueError, TypeError):
        return set(), False


def _state(path: str) -> bytes:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return b""
    return os.fsencode(f"{os.path.basename(path)} {status.st_size} {status.st_ctime_ns}")  # noqa: PTH119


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
