"""Which models are on this machine, and fetching them ahead of use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pipeline import catalog
from pipeline.pose import DEFAULT_POSE, load_estimator
from pipeline.pose.choice import Choice, choose


@dataclass(frozen=True)
class Entry:
    """One model. The fields are the keys of `models list --json`."""

    name: str
    megabytes: float | None  # rough until it is cached
    licence: str
    coco_ap: float | None  # as its makers report it
    cached: bool


def listing() -> list[Entry]:
    entries = []
    for model in catalog.MODELS.values():
        cached = all(file.path.is_file() for file in model.files)
        size = round(sum(file.path.stat().st_size for file in model.files) / 1e6) if cached else model.megabytes
        entries.append(Entry(model.name, size, model.files[0].licence if model.files else "-", model.ap, cached))
    return entries


def fetchers(names: Sequence[str]) -> dict[str, Callable[[], object]]:
    """For each name, or else each default, the call that downloads it. A wrong name is refused before any is."""
    calls: dict[str, Callable[[], object]] = {}
    for name in names or ("yolo", DEFAULT_POSE):
        model = catalog.find(name)  # which also knows the detectors that find no joints
        choice = Choice(model.name, model) if model and not Path(name).is_file() else choose(name)
        # Only mmpose knows where its models are.
        calls[choice.name] = partial(load_estimator, choice) if choice.model.family == "mmpose" else choice.fetch
    return calls
