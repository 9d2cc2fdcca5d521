"""Reads recipes and studies from YAML. Those in `configs/` and `configs/studies/` are known by name."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import fields, replace
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, Literal

import yaml

from gaitmodels.config import check_keys, parse
from gaitmodels.encoders.networks import MODELS, check_model
from gaitmodels.errors import CallError
from gaitmodels.training.recipe import Recipe

MAX_BYTES = 1 << 20
MAX_DEPTH = 16  # of `extends`
CONDITIONS = (*MODELS, "cpu", "cuda")

KEYS = ("extends", "when", *(field.name for field in fields(Recipe)))

Values = dict[Any, Any]
Kind = Literal["recipe", "study"]


def names(kind: Kind = "recipe") -> list[str]:
    return sorted(file.name[:-5] for file in _shelf(kind).iterdir() if file.name.endswith(".yaml"))


def load_recipe(
    name: str | Path, model: str | None = None, device: str = "cpu", changes: Sequence[Values] = ()
) -> Recipe:
    """Each file's keys, then its `when` sections for this model and device, over those of the file it `extends`.

    `changes` are laid over the result in turn, like further files.
    """
    layers = [*(values for _, values in chain(str(name), "recipe")), *changes]
    sections = [values.get("encoder") for values in reversed(layers)]
    own = next((s["model"] for s in sections if isinstance(s, dict) and "model" in s), Recipe().encoder.model)
    check_model(model or own)
    merged: Values = {}
    for values in layers:
        merged = _apply(merged, values, (model or own, device), str(name))
    recipe = parse(Recipe, merged, str(name))
    return replace(recipe, encoder=replace(recipe.encoder, model=model or own))


def chain(name: str, kind: Kind, folder: Path = Path(), depth: int = MAX_DEPTH) -> Iterator[tuple[Path, Values]]:
    """The keys of the file and of those it `extends`, its base first, each with the folder that its paths start in."""
    source: Traversable = folder / name
    if source.is_file():
        folder = (folder / name).parent
    elif name in names(kind):
        source = _shelf(kind) / f"{name}.yaml"
    else:
        raise CallError(f"The {kind} {name} is neither a file nor one of: {', '.join(names(kind))}.")
    values = _read(source, name, kind)
    if "extends" in values:
        if not isinstance(base := values.pop("extends"), str):
            raise CallError(f"{name}: extends must be a {kind}'s name or file, not {base!r}.")
        if not depth:
            raise CallError(f"The {kind} {name} extends itself.")
        yield from chain(base, kind, folder, depth - 1)
    yield folder, values


def _shelf(kind: Kind) -> Traversable:
    return files("gaitmodels.configs") / "studies" if kind == "study" else files("gaitmodels.configs")


def _apply(base: Values, values: Values, holding: tuple[str, str], where: str) -> Values:
    check_keys(values, KEYS, where)
    sections = values.get("when", {})
    if not isinstance(sections, dict) or not all(isinstance(section, dict) for section in sections.values()):
        raise CallError(f"{where}: when must have a section of keys for each model or device.")
    base = _merge(base, {key: value for key, value in values.items() if key != "when"})
    check_keys(sections, CONDITIONS, f"{where}: when")
    for condition, section in sections.items():
        applied = _apply(base, section, holding, where)
        if condition in holding:
            base = applied
        else:  # a slip in it should not wait for another machine
            parse(Recipe, applied, f"{where}, when {condition}")
    return base


def _merge(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return {**base, **{key: _merge(base.get(key), value) for key, value in over.items()}}
    return over


class _Loader(yaml.SafeLoader):
    """PyYAML would silently keep the last of two equal keys. Aliases are refused, as they can loop or explode."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = Counter(str(key.value) for key, _ in node.value)
        for key, _ in node.value:
            if keys[str(key.value)] > 1:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        if self.check_event(yaml.AliasEvent):
            mark = self.peek_event().start_mark
            raise yaml.MarkedYAMLError(problem="aliases are not taken; use `extends`", problem_mark=mark)
        return super().compose_node(parent, index)


def _whole(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> int | str:
    """YAML 1.1 would read 010 as 8, and 1:30 as 90."""
    return int(node.value) if re.fullmatch(r"[+-]?(0|[1-9][0-9_]*)", node.value) else str(node.value)


_Loader.add_constructor("tag:yaml.org,2002:int", _whole)


def _read(source: Traversable, name: str, kind: Kind) -> Values:
    with source.open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise CallError(f"{name} is larger than {MAX_BYTES >> 20} MiB, so it is no {kind}.")
    try:
        values = yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise CallError(f"{name} is not valid YAML: {error}") from error
    if not isinstance(values, dict):
        raise CallError(f"{name} must be a section of keys, not {str(values)[:40]!r}.")
    return values
