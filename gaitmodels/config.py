"""Reads settings into dataclasses. An unknown key or a value of the wrong type is an error."""

import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from decimal import Decimal
from inspect import signature
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from gaitmodels.errors import CallError

T = TypeVar("T")

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", dict: "a section of keys"}


def parse(make: Callable[..., T], values: object, where: str, *given: object) -> T:
    """Call a dataclass, or any class, with `given` and then `values` as keywords. `where` starts each message."""
    if not isinstance(values, Mapping):
        raise CallError(f"{where} must be {_KINDS[dict]}, not {values!r}.")
    check_keys(values, list(signature(make).parameters)[len(given) :], where)
    hints = get_type_hints(make if is_dataclass(make) else make.__init__)
    arguments = {key: _convert(hints[key], value, f"{where}: {key}") for key, value in values.items()}
    try:
        return make(*given, **arguments)
    except ValueError as error:
        raise CallError(f"{where}: {error}.") from error


def check_keys(values: Mapping[Any, Any], known: Sequence[str], where: str) -> None:
    for key in values:
        if key not in known:
            nearest = difflib.get_close_matches(str(key), known, 1, 0)
            advice = f"Did you mean {nearest[0]!r}?" if nearest else "It takes none."
            raise CallError(f"{where} has the unknown key {key!r}. {advice}")


def as_whole(value: Any) -> Any:
    """Text such as 12 or 2e4 as a number, and all else as it is. The point in 10.000 may mark thousands."""
    return int(Decimal(value)) if type(value) is str and re.fullmatch(r"[0-9]{1,19}(e[0-9])?", value) else value


def _convert(kind: Any, value: Any, where: str) -> Any:
    if isinstance(kind, type) and is_dataclass(kind):
        return parse(kind, value, where)
    kind, inner = get_origin(kind) or kind, get_args(kind)
    if kind is Literal:
        if value not in inner:
            raise CallError(f"{where} cannot be {value!r}. Choose from: {', '.join(inner)}.")
        return value
    if kind is tuple:
        length = None if inner[-1] is ... else len(inner)
        if not isinstance(value, list | tuple) or length not in (None, len(value)):
            raise CallError(f"{where} must be a list{f' of {length}' if length else ''}, not {value!r}.")
        return tuple(_convert(inner[0], item, where) for item in value)
    if kind is dict and type(value) is dict and inner[1] is not Any:
        return {str(key): _convert(inner[1], item, f"{where}: {key}") for key, item in value.items()}
    if kind is float and type(value) in (int, str):  # YAML 1.1 reads 1e-3 as text
        with suppress(ValueError, OverflowError):
            value = float(value)
    if kind is int:
        value = as_whole(value)
    if type(value) is not kind:
        raise CallError(f"{where} must be {_KINDS.get(kind, kind.__name__)}, not {value!r}.")
    if kind in (int, float) and not 0 <= value < float("inf"):
        raise CallError(f"{where} must be finite and not negative, not {value!r}.")
    return value
