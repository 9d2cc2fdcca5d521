"""Results go to stdout. Messages and progress go to stderr."""

import json
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from pipeline.gallery import Person
    from pipeline.identify import Identification
    from pipeline.live import Sighted

T = TypeVar("T")


def show(text: str, *, err: bool = False) -> None:
    from tqdm import tqdm

    # A file's name may hold terminal escapes, or bytes that are no text.
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"  # a Windows pipe's lacks most scripts
    with tqdm.external_write_mode(stream):
        click.echo(text.encode(encoding, "replace").decode(encoding), err=err)


def tell(message: str) -> None:
    show(message, err=True)


def show_json(result: Any) -> None:
    show(json.dumps(asdict(result)))


def progress(items: Iterable[T], total: int, unit: str) -> Iterator[T]:
    from tqdm import tqdm

    return iter(tqdm(items, total=total, unit=unit, leave=False, disable=True if total < 2 else None))


def count(number: int, noun: str) -> str:
    return f"{number} {noun if number == 1 else 'people' if noun == 'person' else noun + 's'}"


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    padded = ((cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join("  ".join(cells).rstrip() for cells in padded)


def people_table(people: Iterable["Person"]) -> str:
    rows = (
        (one.name, str(one.walks), str(one.clips), f"{one.seconds:.1f}", one.needs or "nothing more") for one in people
    )
    return table([("name", "walks", "clips", "seconds", "needs"), *rows])


def answers_table(answers: Sequence["Identification"]) -> str:
    rows = [("track", "when (s)", "who", "score", "runners-up", "note")]
    for answer in answers:
        others = answer.candidates[1:3] if answer.identity else answer.candidates[:2]
        rows.append(
            (
                str(answer.track),
                f"{answer.start:.1f}-{answer.end:.1f}",
                answer.identity or "unknown",
                f"{answer.candidates[0].score:.2f}" if answer.identity else "-",
                ", ".join(f"{other.name} {other.score:.2f}" for other in others) or "-",
                answer.reason or "",
            )
        )
    return table(rows)


def sighting(answer: "Sighted") -> str:
    who = f"{answer.identity} {answer.candidates[0].score:.2f}" if answer.identity else f"unknown ({answer.reason})"
    return f"{answer.time}  {answer.video}  track {answer.track}: {who}"


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
