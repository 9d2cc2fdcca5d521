"""Reads CSV files of joints by their column names, also as a spreadsheet saves them."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

from gaitmodels.skeleton import JOINTS

JOINT_COLUMNS = [f"{joint}_{part}" for joint in JOINTS for part in ("x", "y", "conf")]
MAX_TITLE_LINES = 20
MAX_LINE = 1 << 20  # characters


class Sheet:
    """Iterate for the rows below the header that are not blank. The header is the line with the column `key`."""

    def __init__(self, file: TextIO, key: str) -> None:
        lines = _lines(file)
        top = enumerate(islice(lines, MAX_TITLE_LINES), 1)
        candidates = ((number, line, delimiter) for number, line in top for delimiter in ",;\t|")
        for number, line, delimiter in candidates:
            self._header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            self.columns = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in self._header]
            if key in self.columns:
                self._above = number
                break
        else:
            raise ValueError(f"it has no header with the column {key}")
        self._reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        self._width = max(place for place, name in enumerate(self.columns) if name) + 1  # without trailing commas
        self._joints = itemgetter(*map(self.place, JOINT_COLUMNS if key in JOINT_COLUMNS else [key]))

    def __iter__(self) -> Iterator[list[str]]:
        return (row for row in self._reader if row != self._header and any(map(str.strip, row)))

    @property
    def line(self) -> int:
        return self._above + self._reader.line_num

    def place(self, column: str) -> int:
        if (count := self.columns.count(column)) != 1:
            raise ValueError(f"it has {count} columns called {column}, and needs one")
        return self.columns.index(column)

    def numbers(self, row: list[str], others: Iterable[int] = ()) -> list[float]:
        """The row's joints, and then its cells at the places `others`. An empty cell is NaN."""
        if len(row) < self._width or any(map(str.strip, row[self._width :])):  # the cells may have shifted
            raise ValueError(f"line {self.line} has {len(row)} cells, and the header {self._width}")
        cells = (*self._joints(row), *(row[place] for place in others))
        try:
            return list(map(float, cells))
        except ValueError:
            decimal_comma = not any("." in cell for cell in cells)  # beside a point, either could mark thousands
        found = []
        for cell in cells:
            text = cell.strip().replace(",", ".") if decimal_comma else cell.strip()
            try:
                found.append(math.nan if text.lower() in ("", "na", "n/a", "#n/a", "null", "none") else float(text))
            except ValueError:
                raise ValueError(f"line {self.line} has {cell[:30]!r} where a plain number belongs") from None
        return found


def _lines(file: TextIO) -> Iterator[str]:
    """With one spelling for names that look the same: macOS stores accents apart from their letters."""
    while line := file.readline(MAX_LINE + 1):
        if len(line) > MAX_LINE:
            raise ValueError(f"a line is longer than the limit of {MAX_LINE:,} characters")
        yield unicodedata.normalize("NFC", line)


@contextmanager
def open_sheet(path: Path, key: str = JOINT_COLUMNS[0]) -> Iterator[Sheet]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield Sheet(file, key)
    except UnicodeDecodeError:
        raise ValueError("it is not text in UTF-8. A spreadsheet saves that as CSV UTF-8") from None
    except csv.Error as error:
        raise ValueError(str(error)) from None
