"""Makes skeleton files of a data set as it was downloaded, or of a folder of videos, once."""

import hashlib
import json
import logging
import os
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from gaitmodels.datasets import densegait, layouts, partition
from gaitmodels.datasets.labels import TITLES, label
from gaitmodels.errors import CallError
from gaitmodels.files import place, write
from gaitmodels.formats.foreign import FORMATS
from gaitmodels.formats.opengait import folder_name
from pipeline.importing import Importer, Keep
from pipeline.inputs import OUTPUTS, SIMULATED, SKELETON_SUFFIX, VIDEO_SUFFIXES, walk
from pipeline.pictures import frame_series
from pipeline.pose.choice import Choice
from pipeline.reading import changes
from pipeline.wording import some

log = logging.getLogger(__name__)

PREPARED = Path("prepared")
INDEX_VERSION = 1
FVG_FPS = 15.0
GLANCE = 300  # folders that are looked at to tell what a data set is
#: Where a folder holds several kinds, the first counts.
_KINDS = ("skeletons", "grew", "gait3d", "oumvlp", "videos", "densegait", "opengait", "gaitgraph")


def glance(data: Path) -> tuple[str, str]:
    """What kind of files it holds and, where their names tell, which data set."""
    if not data.exists():
        raise CallError(f"{data} does not exist. Give --data a data set, or a folder with a subfolder for each person.")
    if data.is_file() and data.suffix.lower() == ".csv":
        return ("densegait", "densegait") if data.name.lower() == densegait.INDEX else ("gaitgraph", "")
    found: dict[str, str] = {}
    outputs = False
    for here, listed in islice(walk(data), GLANCE):
        names = listed or []
        for kind in _KINDS:
            if kind == "videos":
                own = [name for name in names if name.lower().endswith(tuple(VIDEO_SUFFIXES))]
                own = own or [""] * bool(frame_series(names))
            else:
                suffixes = SKELETON_SUFFIX if kind == "skeletons" else FORMATS[kind].suffixes
                own = [name for name in names if name.lower().endswith(suffixes)]
            if not own or (kind in FORMATS and (locate := FORMATS[kind].locate) and not locate(here.absolute())):
                continue
            if kind == "skeletons" and any(here.is_relative_to(data / name) for name in OUTPUTS):
                outputs = True  # they count last, as they were made from the rest
                continue
            named = (label((here / name).relative_to(data)).dataset for name in own[:50] if kind == "videos")
            found[kind] = found.get(kind) or (kind if kind in TITLES else next(filter(None, named), ""))
    if outputs and not found:
        return "skeletons", ""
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
    return PREPARED / f"{folder_name(data.resolve().stem)}-{place(data)[:6]}"


def extracted(
    data: Path,
    dataset: str,
    keep: Keep,
    faults: dict[str, str],
    pose: str | Choice | None,
    detector: str | None,
    device: str | None,
) -> tuple[Path, list[Path]]:
    """It adds to `skeletons/` only where `extract` has put this plain folder: `train` learns and enrols all there."""
    from pipeline import cache
    from pipeline.extract import Extractor
    from pipeline.pose import DEFAULT_POSE

    extractor = Extractor(pose or DEFAULT_POSE, detector, fps=FVG_FPS if dataset == "fvg" else None, device=device)
    name = extractor.estimator.name
    shared = not dataset and cache.holds_any(data, name)
    folder = cache.output_path(Path("_"), name).parent if shared else _own_folder(data) / name
    try:
        jobs = cache.plan([data], extractor, folder)
    except CallError as error:
        raise CallError(f"{error} Those are options of `gaitpipe extract`; then give its folder as --data.") from error
    loose = [job.video.name for job in jobs if job.output.parent == folder]
    jobs = [job for job in jobs if keep(label(job.output.relative_to(folder)))]
    if not dataset and loose and not any(job.output.parent == folder for job in jobs):
        log.info("Passed over, as they are in nobody's subfolder: %s.", some(loose))
    if dataset and (data / SIMULATED).exists():
        write(folder / SIMULATED, b"")
    if dataset == "fvg":
        log.info("FVG's frames hold no rate; %g a second is assumed.", FVG_FPS)
    if jobs:
        log.info("Extracting %s videos with %s into %s, unless they are there.", f"{len(jobs):,}", name, folder)
    files = []
    with closing(cache.run(jobs, extractor)) as results:
        for job, result in zip(jobs, tqdm(results, "Extracting", len(jobs), False, disable=None), strict=True):
            if result.status == "failed":
                faults[label(job.output.relative_to(folder)).name] = str(result.message)
            else:
                files.append(job.output.relative_to(folder))
    return folder, files


def estimator(data: Path, pose: str | None) -> Path:
    """OUMVLP-Pose has a folder for each of two."""
    own = {path.name.lower(): path for path in (data, *data.iterdir()) if path.name.lower() in layouts.OUMVLP_POSES}
    if pose in own or (not pose and len(own) < 2):
        return own[pose] if pose else next(iter(own.values()), data)
    choice = f"Choose with --pose {' or --pose '.join(sorted(own))}." if own else "Drop --pose."
    raise CallError(f"{data} holds the poses of {' and '.join(sorted(own)) or 'one estimator'}. {choice}")


def imported(data: Path, kind: str, keep: Keep, faults: dict[str, str]) -> tuple[Path, list[Path]]:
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
    return os.fsencode(f"{os.path.basename(path)} {changes(status)}")  # noqa: PTH119
