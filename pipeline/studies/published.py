"""The papers' own figures, from `published.yaml`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import yaml

from pipeline.studies.page import Number, Row, Table

#: The table that each of the papers' protocols gave.
BY_PROTOCOL = {
    "casia-b-gaitpt": "gaitpt-1",
    "grew-gaitpt": "gaitpt-2",
    "gait3d-gaitpt": "gaitpt-3",
    "casia-b-gait-vit": "gait-vit-3",
    "fvg-gait-vit": "gait-vit-4",
}


@dataclass(frozen=True)
class Entry:
    heads: dict[str, str]
    figures: dict[str, Number]

    def fits(self, levels: Mapping[str, str]) -> bool:
        """Whether these have each of its heads."""
        return all(levels.get(head, "").casefold() == own.casefold() for head, own in self.heads.items())

    def row(self, columns: Sequence[str], *heads: str) -> Row:
        return Row(heads, [self.figures.get(column) for column in columns], published=True)


@dataclass(frozen=True)
class Published:
    source: str
    about: str
    people: int  # who were tested
    entries: list[Entry]

    @property
    def credit(self) -> str:
        return f"Published in {self.source}, and not measured here. {self.about}"

    def warnings(self, people: int) -> list[str]:
        """A few may be lost to short walks."""
        text = f"The paper tested {self.people:,} people, and this has {people:,}. The figures do not compare."
        return [text] * (people < 0.9 * self.people)

    def for_model(self, model: str) -> "Published":
        """Its own entries, where the table has several starts for it. Other tables are short enough whole."""
        own = [entry for entry in self.entries if "start" in entry.heads and entry.heads["model"] == model]
        return replace(self, entries=own or self.entries)

    def by_view(self, condition: str) -> list[Entry]:
        """A condition's entries, without that head."""
        return [
            Entry({head: name for head, name in entry.heads.items() if head != "condition"}, entry.figures)
            for entry in self.entries
            if entry.heads.get("condition") == condition
        ]

    def overview(self) -> list[Entry]:
        """Where the table has a block of views for each condition, each block's mean becomes a column."""
        conditions = dict.fromkeys(entry.heads["condition"] for entry in self.entries if "condition" in entry.heads)
        joined: dict[tuple[str, ...], Entry] = {}
        for condition in conditions:
            for entry in self.by_view(condition):
                own = joined.setdefault(tuple(entry.heads.values()), Entry(entry.heads, {}))
                own.figures[condition] = entry.figures["mean"]
        return list(joined.values()) or self.entries

    def table(self) -> Table:
        first, *_ = entries = self.overview()
        rows = [entry.row(list(first.figures), *entry.heads.values()) for entry in entries]
        return Table("As published", list(first.heads), list(first.figures), rows, self.credit)


@cache
def tables() -> dict[str, Published]:
    found = {}
    for key, own in yaml.safe_load((files(__package__) / "published.yaml").read_bytes()).items():
        heads, entries = own["heads"], []
        for line in own["rows"].splitlines():
            cells = line.split(" | ")
            figures = dict(zip(own["columns"], map(_number, cells[len(heads) :]), strict=True))
            entries.append(Entry(dict(zip(heads, cells, strict=False)), figures))
        found[key] = Published(own["source"], own["about"], own["people"], entries)
    return found


def _number(text: str) -> Number:
    value, _, deviation = text.partition(" ± ")
    return Number(float(value), float(deviation) if deviation else None, published=text)
