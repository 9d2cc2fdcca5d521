"""Frame numbers in the names of files."""

import re
from collections import defaultdict
from collections.abc import Iterable

_NUMBER = re.compile(r"([0-9]+)")


def series(names: Iterable[str], *, at: re.Pattern[str] | None = None) -> dict[tuple[str, str], list[tuple[int, str]]]:
    """Names that differ only in their frame number, as (number, name) in order, by the text before and after it.

    The frame number is the group of `at`, where that matches. Otherwise it is the last number that varies among
    names of one shape, as in `cam2_0007_v1`. A name without a number is frame 0 of a series of its own.
    """
    found: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    shapes: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for name in names:
        if at and (match := at.search(name)):
            found[name[: match.start(1)], name[match.end(1) :]].append((int(match[1]), name))
        elif len(parts := _NUMBER.split(name)) == 1:
            found[name, ""].append((0, name))
        else:
            shapes[tuple(parts[::2])].append(parts)
    for alike in shapes.values():
        places = range(len(alike[0]) - 2, 0, -2)
        place = next((i for i in places if any(parts[i] != alike[0][i] for parts in alike)), places[0])
        for parts in alike:
            found["".join(parts[:place]), "".join(parts[place + 1 :])].append((int(parts[place]), "".join(parts)))
    return {around: sorted(members) for around, members in found.items()}
