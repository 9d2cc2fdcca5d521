"""The gallery's SQLite file: its tables, its transactions and its checksums. docs/formats.md describes it.

SQLite would not notice a changed byte. So each person's row has the sum of their walks' checksums, `totals` has that of
the people's, and whatever is read is checked against those.
"""

import io
import json
import math
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.errors import MAKE_ROOM, GaitpipeError
from gaitmodels.evaluation.matching import Summary, Walks
from gaitmodels.files import make_folder
from gaitmodels.formats import native
from gaitmodels.formats.native import Skeletons

VERSION = 1
APPLICATION_ID = int.from_bytes(b"gait")

# The skeletons have a table of their own, so that a search does not read past them.
_COLUMNS = {
    "setup": "checksum INTEGER, pose TEXT, encoder_name TEXT, encoder_sha256 TEXT, encoder BLOB",
    "totals": "checksum INTEGER, people_checksum INTEGER, scatter BLOB",
    "people": "id INTEGER PRIMARY KEY, name TEXT UNIQUE, walks_checksum INTEGER, template BLOB",
    "walks": "id INTEGER PRIMARY KEY, person INTEGER, fingerprint TEXT UNIQUE, clip TEXT, seconds REAL, embedding BLOB,"
    " UNIQUE (person, id), UNIQUE (clip, id)",
    "skeletons": "walk INTEGER PRIMARY KEY, data BLOB",
    "sources": "walk INTEGER, file TEXT, PRIMARY KEY (walk, file)",
}
_SCHEMA = {table: f"CREATE TABLE {table} ({columns})" for table, columns in _COLUMNS.items()}
#: What to do about each fault that is not the file's own.
_ADVICE = {
    sqlite3.SQLITE_BUSY: "Run this again when the other command has finished.",
    sqlite3.SQLITE_FULL: f"It was left as it was. {MAKE_ROOM}",
    sqlite3.SQLITE_IOERR: "Check that its disk is sound and has room, and run this again.",
    sqlite3.SQLITE_CANTOPEN: "Check that you may write to it and to its folder, and that its disk has room.",
    sqlite3.SQLITE_READONLY: "Check that you may write to it and to its folder.",
}


class GalleryError(GaitpipeError):
    """The gallery itself cannot be used, so there is no point in going on to the next clip."""


class Damaged(sqlite3.DatabaseError):
    """The transaction turns it into the message for a damaged gallery."""

    def __init__(self, what: str) -> None:
        super().__init__(f"its {what} are not as they were written")


class Row(NamedTuple):
    """An enrolled walk."""

    id: int  # later ones are higher
    person: int
    fingerprint: str  # of its joints
    clip: str  # equal for the walks of one clip
    seconds: float  # of usable walking
    embedding: bytes | None  # None while the encoder cannot use it


def as_blob(vector: np.ndarray) -> bytes:
    return vector.astype("<f4").tobytes()


def as_walks(rows: Iterable[Row]) -> Walks:
    """Those that have an embedding."""
    usable = [row for row in rows if row.embedding]
    owners, seconds = np.array([row.person for row in usable], int), np.array([row.seconds for row in usable])
    return Walks(_matrix([row.embedding for row in usable]), owners, seconds)


def exists(path: Path) -> bool:
    """A first enrolment that was cut short leaves a file, which is empty once SQLite has rolled it back."""
    with suppress(GalleryError), _connect(path) as db:
        return bool(db.execute("PRAGMA page_count").fetchone()[0])
    return path.exists()


@contextmanager
def transaction(path: Path, *, write: bool = False, create: bool = False) -> Iterator["Tables"]:
    if not exists(path):
        if not create:
            raise GalleryError(f"There is no gallery at {path}. Make one with `gaitpipe enroll`.")
        make_folder(path.parent)
        path.touch(mode=0o600)
        path.chmod(0o600)  # an empty file may have been there; SQLite gives the journal the same mode
    with _connect(path) as db:
        db.execute("PRAGMA secure_delete = ON")
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")  # closing without a commit rolls back
        tables = Tables(db)
        if create and not tables.column("SELECT sql FROM sqlite_schema"):
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {VERSION}")
            tables.clear(*_SCHEMA)
        if tables.column("PRAGMA application_id") != [APPLICATION_ID]:
            raise GalleryError(f"{path} is not a gaitpipe gallery. Give another --gallery.")
        if tables.column("PRAGMA user_version") > [VERSION]:
            raise GalleryError(f"{path} is from a newer gaitpipe. Upgrade gaitpipe.")
        if not set(_SCHEMA.values()) <= set(tables.column("SELECT sql FROM sqlite_schema")):
            raise Damaged("tables")
        yield tables
        db.execute("COMMIT")


class Tables:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self.db.execute(query, values)]

    def setup(self) -> tuple[str, Bundle]:
        """The pose estimator's name, and the encoder."""
        pose, name, _, data = self._read("setup")
        return pose, Bundle.parse(data, json.loads(name))

    def set_up(self, pose: str, encoder: Bundle) -> None:
        self._write("setup", pose, json.dumps(encoder.name), encoder.sha256, encoder.data)

    def find(self, name: str) -> int | None:
        """The id of the person with this name."""
        for person in self.column("SELECT id FROM people WHERE name = ?", name):
            if [row[1] for row in self._people([person])] != [name]:
                raise Damaged("names")
            return int(person)
        return None

    def names(self) -> dict[int, str]:
        """Everybody's, by id."""
        return {person: name for person, name, _, _ in self._everybody()}

    def summary(self) -> tuple[list[str], Summary]:
        """Of the people who have a usable walk, with their names."""
        rows = [row for row in self._everybody() if row[3]]
        people, templates = np.array([row[0] for row in rows], int), _matrix([row[3] for row in rows])
        return [row[1] for row in rows], Summary(people, templates, self._totals()[1])

    def walks(self, people: Iterable[int]) -> list[Row]:
        """All of these people's, in the order of enrolment."""
        found: list[Row] = []
        for person, _, checksum, _ in self._people(people):
            own = self.db.execute("SELECT * FROM walks WHERE person = ?", (person,)).fetchall()
            if _checksum(own) != checksum:
                raise Damaged("walks")
            found += map(Row._make, own)
        return sorted(found, key=attrgetter("id"))

    def skeletons(self, walk: int) -> Skeletons | None:
        """With the walk as their one track. None where it is missing or damaged."""
        for data in self.column("SELECT data FROM skeletons WHERE walk = ?", walk):
            with suppress(GaitpipeError, TypeError):
                return native.load(io.BytesIO(data))
        return None

    def sources(self, walk: int) -> list[Path]:
        """The files that a walk was enrolled from. They are JSON, since a path need not be valid Unicode."""
        try:
            return [Path(json.loads(file)) for file in self.column("SELECT file FROM sources WHERE walk = ?", walk)]
        except (ValueError, TypeError) as error:
            raise Damaged("sources") from error

    def add_source(self, walk: int, file: Path) -> None:
        self.db.execute("INSERT OR IGNORE INTO sources VALUES (?, ?)", (walk, json.dumps(str(file.absolute()))))

    def put(self, names: dict[int, str], added: Sequence[Row] = ()) -> None:
        """Give these people, who may be new, these names and further walks. It reads nobody else's."""
        old, before = self.walks(names), self._people(names)
        self.db.executemany("INSERT INTO walks VALUES (?, ?, ?, ?, ?, ?)", added)
        was, now = Summary.of(as_walks(old)), Summary.of(as_walks([*old, *added]))
        templates, sums = dict(zip(now.people.tolist(), map(as_blob, now.templates), strict=True)), Counter[int]()
        for row in (*old, *added):
            sums[row.person] += _checksum([row[:]])
        after = [(person, name, sums[person], templates.get(person)) for person, name in names.items()]
        self.db.executemany("DELETE FROM people WHERE id = ?", zip(names))
        self.db.executemany("INSERT INTO people VALUES (?, ?, ?, ?)", after)
        checksum, scatter = self._totals()
        scatter = scatter + (now.scatter - was.scatter)
        self._write("totals", checksum + _checksum(after) - _checksum(before), scatter.astype("<f8").tobytes())

    def clear(self, *tables: str) -> None:
        """Make them anew. Their old pages are zeroed, whereas a deleted row can leave a stale copy in a page."""
        for table in tables:
            self.db.execute(f"DROP TABLE IF EXISTS {table}")
            self.db.execute(_SCHEMA[table])
        if "totals" in tables:
            self._write("totals", 0, bytes(8))

    def replace(self, names: dict[int, str], walks: Sequence[Row]) -> None:
        """These become all the people and walks. Nothing that was worked out from the old ones stays."""
        self.clear("totals", "people", "walks")
        self.put(names, walks)

    def copy(self, other: "Tables") -> None:
        """These tables become what the other's are."""
        for table in _SCHEMA:
            rows = other.db.execute(f"SELECT * FROM {table}")
            self.db.execute(f"DELETE FROM {table}")
            self.db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows)

    def prune(self) -> None:
        """Leave no trace of the skeletons and sources of walks that are gone. VACUUM cannot join a transaction."""
        for table in ("skeletons", "sources"):
            self.db.execute(f"CREATE TEMP TABLE kept AS SELECT * FROM {table} WHERE walk IN (SELECT id FROM walks)")
            self.clear(table)
            self.db.execute(f"INSERT INTO {table} SELECT * FROM kept")
            self.db.execute("DROP TABLE kept")

    def _people(self, people: Iterable[int]) -> list[tuple[Any, ...]]:
        query = "SELECT * FROM people WHERE id = ?"
        return [row for person in people for row in self.db.execute(query, (int(person),))]

    def _everybody(self) -> list[tuple[Any, ...]]:
        rows = self.db.execute("SELECT * FROM people ORDER BY id").fetchall()
        if _checksum(rows) != self._totals()[0] or len({row[1] for row in rows}) < len(rows):
            raise Damaged("people")
        return rows

    def _totals(self) -> tuple[int, np.ndarray]:
        checksum, scatter = self._read("totals")
        return checksum, np.frombuffer(scatter, "<f8").reshape(math.isqrt(len(scatter) // 8), -1)

    def _read(self, table: str) -> tuple[Any, ...]:
        """Of a table with one row, which begins with its own checksum."""
        rows = self.db.execute(f"SELECT * FROM {table}").fetchall()
        if [row[0] for row in rows] != [_checksum(row[1:] for row in rows)]:
            raise Damaged(f"{table} values")
        return tuple(rows[0][1:])

    def _write(self, table: str, *values: object) -> None:
        self.db.execute(f"DELETE FROM {table}")
        self.db.execute(f"INSERT INTO {table} VALUES (?{', ?' * len(values)})", (_checksum([values]), *values))


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        uri = f"{path.absolute().as_uri()}?mode=rw"
        with closing(sqlite3.connect(uri, timeout=120, isolation_level=None, uri=True)) as db:
            yield db
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite's message may quote damaged text
        if advice := _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            raise GalleryError(f"{path} cannot be used: {error}. {advice}") from error
        raise GalleryError(
            f"{path} is damaged or is not a gallery ({str(error)[:80]}). Restore a copy, or enrol into a new file."
        ) from error


def _checksum(rows: Iterable[tuple[Any, ...]]) -> int:
    """The sum of the rows' CRCs. Each row's last value is its blob, or None."""
    try:
        return sum(zlib.crc32(row[-1] or b"", zlib.crc32(ascii(row[:-1]).encode())) for row in rows)
    except TypeError:
        return -1


def _matrix(blobs: Sequence[Any]) -> np.ndarray:
    """Of none it has one column, so that its scatter is a zero that can be added to any other."""
    return np.frombuffer(b"".join(blobs), "<f4").reshape(len(blobs), -1 if blobs else 1)
