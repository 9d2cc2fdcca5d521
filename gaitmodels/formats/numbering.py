"""Frame numbers in the names of files."""

import re
from collections import defaultdict
from collections.abc import Iterable

_NUMBER = re.compile(r"([0-9]+)")


def series(stems: Iterable[str], *, at: re.Pattern[str] | None = None) -> dict[tuple[str, str], list[tuple[int, str]]]:
    """Names that differ only in their frame number, as (number, name) in order, by the text before and after it.

    The frame number is the group of `at`, where that matches. Otherwise it is the last number that varies among
    names of one shape, as in `cam2_0007_v1`. A name without a number is frame 0 of a series of its own.
    """
    found: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    shapes: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for stem in stems:
        if at and (match := at.search(stem)):
            found[stem[: match.start(1)], stem[match.end(1) :]].append((int(match[1]), stem))
        elif len(parts := _NUMBER.split(stem)) == 1:
            found[stem, ""].append((0, stem))
        else:
            shapes[tuple(parts[::2])].append(parts)
    for names in shapes.values():
        places = range(len(names[0]) - 2, 0, -2)
        place = next((i for i in places if any(parts[i] != names[0][i] for parts in names)), places[0])
        for parts in names:
            found["".join(parts[:place]), "".join(parts[place + 1 :])].append((int(parts[place]), "".join(parts)))
    return {around: sorted(members) for around, members in found.items()}
