"""Spreads a study's design into settings: a recipe for each combination of its axes' levels."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import torch

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.encoders.networks import make_network
from gaitmodels.errors import CallError
from gaitmodels.training.cookbook import load_recipe
from gaitmodels.training.recipe import Recipe
from pipeline.studies.design import MODEL, START, Design, Level, Start
from pipeline.wording import some

MAX_JOBS = 20_000
NAMES = {"shipped": "zero-shot", "trained": "trained", "scratch": "from scratch"}
#: Every training person is trained on, and no score is looked at before the test.
_ALWAYS = {"validation": {"people": 0, "walks": 0}}


@dataclass(frozen=True)
class Setting:
    """A cell, before it has data."""

    levels: dict[str, str]  # by axis
    start: Start
    pretraining: str = ""  # the set's name
    recipe: Recipe | None = None  # of the training on the study's data
    before: Recipe | None = None  # of the pretraining
    walks: int = 0
    fraction: float = 1.0


def combinations(
    design: Design, sets: Sequence[str], encoder: str, steps: int | None, only: Mapping[str, Sequence[str]], device: str
) -> list[Setting]:
    """Wrong recipes and options are refused here, before any data is read."""
    starts: dict[str, tuple[Start, str]] = {}
    for start in design.starts:
        if start in NAMES:
            starts[NAMES[start]] = start, ""
        else:
            starts |= {f"{start} from {name}": (start, name) for name in sets}
    if not starts:
        raise CallError("Each start of this study is from a pretraining. Give its data with --pretrain.")
    models = design.models or [load_recipe(design.recipe, None, device, [design.changes]).encoder.model]
    axes = _only({MODEL: dict.fromkeys(models), START: starts, **design.axes}, only)
    if (count := math.prod(map(len, axes.values())) * design.seeds) > MAX_JOBS:
        raise CallError(f"The study has {count:,} runs, and the limit is {MAX_JOBS:,}. Choose some with --only.")
    found, make = [], _recipes(design, steps, device)
    for names in product(*axes.values()):
        levels = dict(zip(axes, names, strict=True))
        (start, source), own = starts[levels[START]], [design.axes[axis][levels[axis]] for axis in design.axes]
        if start == "shipped":  # no axis changes it
            spec = Bundle.load(encoder).spec
            setting = Setting(dict.fromkeys(levels, "") | {MODEL: spec.model, START: levels[START]}, start)
            found += [setting] * (setting not in found)
            continue
        recipe = before = None
        if source:
            name = design.pretraining.get(source.casefold(), next(iter(design.pretraining.values()), design.recipe))
            before = replace(make(name, levels[MODEL], own, 1), labelled=False, init="")
        if start != "zero-shot":
            recipe = make(design.recipe, levels[MODEL], own, design.length)
            recipe = recipe if start == "trained" else replace(recipe, init="", encoder=(before or recipe).encoder)
        walks = min((level.walks for level in own if level.walks), default=0)
        found.append(Setting(levels, start, source, recipe, before, walks, math.prod(level.fraction for level in own)))
    return found


def _only(axes: Mapping[str, Collection[str]], only: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    for axis, levels in only.items():
        if axis not in axes:
            raise CallError(f"--only names the axis {axis}. Choose from: {', '.join(axes)}.")
        if unknown := [level for level in levels if level not in axes[axis]]:
            raise CallError(f"The axis {axis} has no level {some(unknown)}. Choose from: {', '.join(axes[axis])}.")
    return {axis: [level for level in own if level in only.get(axis, own)] for axis, own in axes.items()}


def _recipes(design: Design, steps: int | None, device: str) -> Callable[[str, str, Sequence[Level], float], Recipe]:
    """Makes a cell's recipe from a name, a model, its levels and a length. Many cells share one."""
    made: dict[str, Recipe] = {}

    def recipe(name: str, model: str, levels: Sequence[Level], length: float) -> Recipe:
        changes = [own for level in levels for own in (level.changes, {"encoder": {"options": level.options}})]
        if (key := repr((name, model, changes))) not in made:
            made[key] = load_recipe(name, model, device, [design.changes, *changes, _ALWAYS])
            if not made[key].batch.people:
                raise CallError(f"The recipe {name} trains on simulated people alone, and a study trains on its data.")
            with torch.device("meta"):  # it checks the options, and makes no weights
                make_network(made[key].encoder)
        own = made[key].schedule
        own = replace(own, steps=math.ceil(length * own.steps), epochs=math.ceil(length * own.epochs))
        return replace(made[key], schedule=replace(own, steps=steps or own.steps or design.steps * (not own.epochs)))

    return recipe
