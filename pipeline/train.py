"""Trains an encoder on a folder of skeleton files, and enrols its people."""

import logging
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from gaitmodels import ranks
from gaitmodels.data.store import Source, Store
from gaitmodels.datasets.labels import TITLES
from gaitmodels.encoders.bundle import SHIPPED
from gaitmodels.encoders.networks import make_network
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.evaluation.protocols import by_name
from gaitmodels.files import beside
from gaitmodels.training import run as training
from gaitmodels.training.cookbook import load_recipe
from gaitmodels.training.folder import Run, Start, free_run, latest_folder, stopped_run
from gaitmodels.training.recipe import Recipe
from gaitmodels.training.run import Comparison, Data
from gaitmodels.training.validate import Marks
from pipeline import datasets, leaks, packing
from pipeline.device import training_device
from pipeline.enroll import Clip, enrolments
from pipeline.gallery import DEFAULT_PATH, Gallery
from pipeline.tables import GalleryError
from pipeline.weights import cache_folder
from pipeline.wording import some

log = logging.getLogger(__name__)

MAX_ENROLLED = 20_000  # files
_CHOICE = ("protocol", "people", "walks")  # the options that choose among the files


@dataclass(frozen=True)
class Trained:
    folder: Path
    validation: Comparison | None  # None where no walk was left out
    gallery: Path
    enrolled_with: str | None  # the gallery's encoder, if this made the gallery
    failed: int  # files that could not be read


@dataclass(frozen=True, eq=False)
class _Files:
    """Those that a call trains on."""

    folder: Path
    files: list[Path]
    choice: str = ""
    listing: datasets.Listing | None = None

    @classmethod
    def of(cls, data: Path, call: dict[str, Any], workers: int, start: Start | None = None) -> "_Files":
        options = {key: call[key] for key in ("pose", "detector") if key in call}
        if not (choice := {key: call[key] for key in _CHOICE if key in call}):
            if options:
                raise CallError(f"--{min(options)} is for the videos of a --protocol. Run `gaitpipe extract` with it.")
            return cls(data, packing.skeleton_files(data))
        protocol, device = call.get("protocol", "folder"), call.get("device")
        found = datasets.listing(data, protocol, "train", device=device, workers=workers, **options)
        found = found.only(people=call.get("people"), walks=call.get("walks"))
        if start:
            leaks.check_start(call.get("init", "The recipe's init"), start.exposure, found)
        return cls(found.folder, found.files, packing.SUBSET if choice.keys() - {"protocol"} else protocol, found)

    def has_people(self) -> bool:
        if self.listing and self.listing.protocol.dataset:
            return any(walk.subject for walk in self.listing.labels)
        return packing.has_people(self.folder, self.files)

    def packed(self, recipe: Recipe, workers: int) -> Store:
        store = packing.packed(self.folder, self.files, recipe.encoder.cleaning, recipe.labelled, workers, self.choice)
        faults = self.listing.faults if self.listing else {}
        lost = [Source(name, left_out=[message], failed=True) for name, message in faults.items()]
        return replace(store, sources=store.sources + lost)


def train(
    data: Path | str | None = None,
    *,
    model: str | None = None,
    recipe: Path | str | None = None,
    protocol: str | None = None,
    people: Collection[str] | None = None,
    walks: Collection[str] | None = None,
    pose: str | None = None,
    detector: str | None = None,
    out: Path | str | None = None,
    minutes: float | None = None,
    init: Path | str | None = None,
    seed: int | None = None,
    unlabelled: bool = False,
    resume: bool = False,
    device: str | None = None,
    gallery: Path | str | None = None,
    no_enroll: bool = False,
    workers: int = 1,
) -> Trained | None:
    """The options are those of `gaitpipe train`, and `workers` processes pack a large folder.

    Of the protocol's training people it takes only these `people`, and of their files only these `walks`, by the names
    that `datasets.listing` gives them. Under a launcher every process calls this, and all but the first return None.
    """
    texts = {"model": model, "recipe": recipe, "init": init, "device": device, "gallery": gallery}
    texts |= {"protocol": protocol and by_name(protocol).name, "pose": pose, "detector": detector}
    call: dict[str, Any] = {key: str(value) for key, value in texts.items() if value is not None}
    call |= {key: value for key, value in (("minutes", minutes), ("seed", seed)) if value is not None}
    call |= {key: True for key, value in (("unlabelled", unlabelled), ("no_enroll", no_enroll)) if value}
    call |= {key: sorted(value) for key, value in (("people", people), ("walks", walks)) if value is not None}
    run = Run(Path(out)) if out else Run(latest_folder(model)) if resume else None
    resumed = run if run and resume and run.started else None
    call = _as_started(resumed, call) if resumed else call
    where, folder = training_device(call.get("device")), None if data is None else Path(data)
    with ExitStack() as held:
        if ranks.rank():
            with ranks.together(where, b"") as name:
                if not (run := Run(Path(os.fsdecode(name)))).finished:
                    training.train(run, _reopen(run, call, folder, workers), where)
            return None
        if resumed:
            run, own = _resume(_claim(resumed, held)), _reopen(resumed, call, folder, workers)
        else:
            run, own = _begin(run, call, folder, where, workers, held)
        comparison = training.compare(run, own, where, _train(run, own, where))
        enrolled_with, gallery = None, Path(call.get("gallery", DEFAULT_PATH))
        if own and own.split.names and not call.keys() & {"no_enroll", "protocol"} and not Gallery(gallery).exists():
            better = comparison and comparison.new.beats(comparison.shipped)
            enrolled_with = _enrol(own, gallery, str(run.folder) if better else SHIPPED)
        run.checkpoint_file.unlink(missing_ok=True)
    failed = sum(source.failed for source in own.store.sources) if own else 0
    return Trained(run.folder, comparison, gallery, enrolled_with, failed)


def _train(run: Run, data: Data | None, device: torch.device) -> Marks | None:
    """The first process's part, up to the encoder's file. Returns what `training.finish` has embedded."""
    try:
        with ranks.together(device, os.fsencode(run.folder)):
            if run.finished:
                return None
            encoder = training.train(run, data, device)
        log.info("Setting the threshold for a name, on people that it did not train on.")
        rank_1, marks = training.finish(run, encoder, data)
    except KeyboardInterrupt:
        log.info("Stopped. Go on with: gaitpipe train --resume --out %s", shlex.quote(str(run.folder)))
        raise
    log.info("Rank-1 among %d simulated look-alikes: %.0f%%.", run.recipe.trial.people, 100 * rank_1)
    return marks


def _claim(run: Run, held: ExitStack) -> Run:
    if not run.claim(held):
        raise CallError(f"{run.folder} is in use by another `gaitpipe train`. Wait for it, or give another --out.")
    return run


def _resume(run: Run) -> Run:
    log.info("%s has finished training." if run.finished else "Resuming %s.", run.folder)
    return run


def _begin(
    run: Run | None, call: dict[str, Any], folder: Path | None, device: torch.device, workers: int, held: ExitStack
) -> tuple[Run, Data | None]:
    """A new run, or the one that the same call began before."""
    (recipe, start), data = _recipe(call, device), None
    if run and not run.started:
        run.check_free()
    if recipe.batch.people:
        folder = folder or packing.default_folder()
        found = _Files.of(folder, call, workers, start)
        if recipe.labelled and not found.has_people():
            log.info("%s has no subfolders to name people, so each track counts as a person of its own.", folder)
            recipe = replace(recipe, labelled=False)
        store = found.packed(recipe, workers)
        _tell_left_out(store)
        if "protocol" not in call:
            _tell_data_set(store)
        data = Data(found.folder, store, recipe, start.exposure if start else None, folder)
        _tell_split(data, recipe)
    elif folder or "protocol" in call:
        option = "--data" if folder else "--protocol"
        raise CallError(f"This recipe trains on simulated people alone. Drop {option}, or choose another recipe.")
    request, model = training.request(recipe, start, data, call), recipe.encoder.model
    run = _claim(run, held) if run else stopped_run(model, request, held) or free_run(model, held)
    if run.started and run.record.request == request:
        return _resume(run), data
    run.check_free()
    training.begin(run, recipe, start, data, device, call, cache_folder() / "speeds")
    schedule = run.recipe.schedule
    log.info(
        "Training %s from %s on %s, into %s: %s steps%s.",
        model,
        f"the weights of {recipe.init}" if recipe.init else "random weights",
        device.type + f" in {ranks.count()} processes" * (ranks.count() > 1),
        run.folder,
        f"{schedule.steps:,}",
        f", for a budget of {schedule.minutes:g} minutes. --minutes sets it" * training.timed(recipe, call),
    )
    return run, data


def _recipe(call: dict[str, Any], device: torch.device) -> tuple[Recipe, Start | None]:
    """The named recipe with the options applied to it, and the weights that it starts from."""
    start = Start.load(call["init"]) if "init" in call else None
    spec, model = start.spec if start else None, call.get("model")
    if spec and model not in (None, spec.model):
        raise CallError(f"{call['init']} is a {spec.model}, so it cannot start a {model}. Drop --model or --init.")
    recipe = load_recipe(call.get("recipe", "default"), spec.model if spec else model, device.type)
    if not 0 < call.get("minutes", 1) < float("inf"):
        raise CallError("--minutes must be above 0.")
    recipe = replace(
        recipe,
        seed=call.get("seed", recipe.seed),
        init=call.get("init", recipe.init),
        labelled=recipe.labelled and "unlabelled" not in call,
        encoder=spec or recipe.encoder,
        schedule=replace(recipe.schedule, minutes=call.get("minutes", recipe.schedule.minutes)),
    )
    make_network(recipe.encoder)  # wrong options are refused before the data is read
    return recipe, start or (Start.load(recipe.init) if recipe.init else None)


def _as_started(run: Run, call: dict[str, Any]) -> dict[str, Any]:
    """The run's own options. Only those that do not shape its weights may be given anew."""
    started = {"model": run.recipe.encoder.model, "seed": run.recipe.seed, **run.record.call}
    for key, value in call.items():
        if started.get(key) != value and key not in training.INCIDENTAL:
            raise CallError(f"{run.folder} was started with another --{key}. Drop that option, or drop --resume.")
    return started | call


def _reopen(run: Run, call: dict[str, Any], folder: Path | None, workers: int) -> Data | None:
    if run.record.data is None:
        return None
    folder, recipe = folder or Path(run.record.data), run.recipe
    found = _Files.of(folder, call, workers)
    store = found.packed(recipe, workers)
    if store.digest != run.record.digest:
        raise GaitpipeError(
            f"{folder} no longer holds the walks that {run.folder} was started on. "
            f"Give those with --data, or start a new run from its weights with --init {run.folder}."
        )
    return Data(found.folder, store, recipe, run.exposure(own=False), folder)


def _enrol(data: Data, gallery: Path, encoder: str) -> str | None:
    """All or nothing, so that a gallery which exists is never half made."""
    sources = (data.store.sources[row] for row in np.unique(data.store.origins[:, 0]))  # those with a walk to take
    clips = [Clip(own.person, data.folder / own.file, Path(own.file)) for own in sources if own.person]
    if len(clips) > MAX_ENROLLED:
        words = shlex.join([str(data.folder), "--gallery", str(gallery), "--encoder", encoder])
        log.info("Enrolling %s files takes long, so it is left to you: gaitpipe enroll %s", f"{len(clips):,}", words)
        return None
    try:
        with beside(gallery) as temporary:
            results = list(
                tqdm(enrolments(clips, temporary, encoder=encoder), "Enrolling", len(clips), False, disable=None)
            )
            if not (Gallery(temporary).exists() and Gallery(gallery).start_as(Gallery(temporary))):
                log.info("Nobody was enrolled.")
                return None
    except GalleryError as error:
        raise GalleryError(str(error).replace(str(temporary), str(gallery))) from error
    if left_out := [result.clip for result in results if result.status in ("left out", "failed")]:
        log.info("Not enrolled: %s. `gaitpipe enroll` says why.", some(left_out))
    return encoder


def _tell_left_out(store: Store) -> None:
    kinds = defaultdict(list)
    for source in store.sources:
        for reason in source.left_out:
            kinds[re.sub(r"[\d.]+", "", reason) if source.pose else reason].append((source.file, reason))
    for found in kinds.values():
        files = list(dict.fromkeys(file for file, _ in found))
        log.info("Left out %s in %s: %s", _walks(len(found)), some(files), found[0][1].rstrip(".") + ".")


def _tell_data_set(store: Store) -> None:
    worlds = {identity.partition("/")[0] for source in store.sources for identity in source.identities}
    for name in sorted(worlds & TITLES.keys() - {"densegait"}):
        log.info("Without --protocol it trains on any test people of %s too, and `evaluate` refuses it.", TITLES[name])


def _tell_split(data: Data, recipe: Recipe) -> None:
    split = data.split
    if split.single:
        log.info("Left out of training, with only one usable walk: %s.", some(data.names(split.single)))
    people = f" of {len(set(split.owners[split.training].tolist())):,} people" if split.names else ", unlabelled"
    log.info("%s: training on %s%s.", data.folder, _walks(len(split.training)), people)
    if split.strangers:
        kept = some(data.names(split.strangers)) if split.names else _walks(len(split.strangers))
        log.info("Kept back as strangers, to set the threshold for a name: %s.", kept)
    elif recipe.validation.people:
        log.info("Nobody can be kept back as a stranger: that takes four people, and one whom the weights never saw.")


def _walks(count: int) -> str:
    return f"{count:,} walk{'s' * (count != 1)}"
