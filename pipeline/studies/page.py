"""A report's tables and pictures, written as one self-contained HTML page with CSV and JSON beside it."""

import base64
import csv
import io
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from gaitmodels.files import write

FORMAT, VERSION = "gaitpipe-report", 1
CSV_COLUMNS = ("table", "row", "column", "origin", "value", "deviation", "low", "high", "text")


@dataclass(frozen=True)
class Number:
    value: float
    deviation: float | None = None  # over seeds
    low: float | None = None  # of the 95% interval
    high: float | None = None
    form: str = ".1f"
    published: str = ""  # as its source prints it; empty for our own

    @property
    def text(self) -> str:
        spread = "" if self.deviation is None else f" ± {self.deviation:{self.form.lstrip('+')}}"
        return self.published or f"{self.value:{self.form}}{spread}"

    @property
    def interval(self) -> str:
        between = " to " if "+" in self.form else "\u2013"
        return "" if self.low is None else f"{self.low:{self.form}}{between}{self.high:{self.form}}"


#: None is a blank.
Cell = Number | str | None


def percent(share: float | None, low: float | None = None, high: float | None = None) -> Number | None:
    """From shares of 1. What could not be measured is a blank."""
    if share is None or not math.isfinite(share):
        return None
    number = Number(100 * share, form=".2f" if 0 < share < 0.001 else ".1f")
    if low is None or high is None or not math.isfinite(low + high):
        return number
    return replace(number, low=100 * low, high=100 * high)


def whole(count: int) -> Number:
    return Number(count, form=",")


@dataclass(frozen=True)
class Row:
    heads: Sequence[str]
    cells: Sequence[Cell]
    published: bool = False  # all of it


@dataclass(frozen=True)
class Table:
    title: str
    heads: Sequence[str]  # what the start of each row names
    columns: Sequence[str]
    rows: Sequence[Row]
    note: str = ""

    def holds_text(self, column: int) -> bool:
        return any(isinstance(row.cells[column], str) for row in self.rows)

    def as_text(self) -> list[list[str]]:
        def text(cell: Cell) -> str:
            if isinstance(cell, Number):
                return cell.text + f" ({cell.interval})" * bool(cell.interval)
            return cell or "-"

        rows = [
            [*row.heads[:-1], row.heads[-1] + " (published)" * row.published, *map(text, row.cells)]
            for row in self.rows
        ]
        return [[*self.heads, *self.columns], *rows]


@dataclass(frozen=True)
class Picture:
    title: str
    svg: bytes
    note: str = ""
    wide: bool = False

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


@dataclass(frozen=True)
class Section:
    title: str
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    note: str = ""
    pictures_first: bool = False

    @property
    def empty(self) -> bool:
        return not (self.tables or self.pictures)


@dataclass(frozen=True)
class Report:
    title: str
    facts: dict[str, str]  # how it was made
    sections: Sequence[Section]
    simulated: bool  # whether the people are
    warnings: Sequence[str] = ()
    data: dict[str, Any] = field(default_factory=dict)  # what the tables and pictures were made from, for the JSON

    @property
    def tables(self) -> list[Table]:
        return [table for section in self.sections for table in section.tables]

    def write(self, path: Path) -> Path:
        """`path` is the page. The others get its name, with their own endings. Only their owner may read them."""
        contents = {".html": self._html(), ".csv": self._csv(), ".json": self._json()}
        for suffix, content in contents.items():
            write(path.with_suffix(suffix), content)
        return path.with_suffix(".html")

    def _html(self) -> bytes:
        import jinja2

        templates = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        template = templates.from_string((files(__package__) / "page.html").read_text("utf-8"))
        return printable(template.render(report=self), "\n").encode()

    def _csv(self) -> bytes:
        writer = csv.DictWriter(text := io.StringIO(), CSV_COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        for figure in self._figures():
            writer.writerow({key: _inert(value) if isinstance(value, str) else value for key, value in figure.items()})
        return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles accented names

    def _json(self) -> bytes:
        about = {key: getattr(self, key) for key in ("title", "simulated", "facts", "warnings")}
        values = {"format": FORMAT, "version": VERSION, **about, "figures": list(self._figures()), **self.data}
        return json.dumps(json.loads(json.dumps(values), parse_constant=lambda _: None)).encode()  # NaN is no JSON

    def _figures(self) -> Iterator[dict[str, Any]]:
        """A record for each cell of each table."""
        own = "simulated" if self.simulated else "measured"
        for table in self.tables:
            for row in table.rows:
                for column, cell in zip(table.columns, row.cells, strict=True):
                    values = asdict(cell) if isinstance(cell, Number) else {"text": cell}
                    origin = "published" if row.published or values.get("published") else own
                    values |= {"table": table.title, "row": ", ".join(row.heads), "column": column, "origin": origin}
                    yield {key: values.get(key) for key in CSV_COLUMNS}


def printable(text: str, keep: str = "") -> str:
    """A file's name may hold control characters, or bytes that are no text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", lambda c: c[0] if c[0] in keep else "?", text)


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. One that expects semicolons starts a cell at each."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", printable(text))
