"""The gallery: one SQLite file with the people, their skeletons, their embeddings and the encoder that made those."""

import hashlib
import io
import json
import logging
import math
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.evaluation.calibration import Calibration
from gaitmodels.evaluation.matching import Matcher
from gaitmodels.formats import native
from gaitmodels.formats.native import Skeletons
from gaitmodels.skeleton import Track
from pipeline.embed import Embedder
from pipeline.inputs import SKELETON_SUFFIX, is_skeleton_file

log = logging.getLogger(__name__)

VERSION = 1
APPLICATION_ID = int.from_bytes(b"gait")
DEFAULT_PATH = Path("gallery.db")
MAX_NAME = 200
ENOUGH_SECONDS = 10  # of walking, for a person; docs/model-card.md shows what more of it gains

# The skeletons have a table of their own, so that a search does not read past them.
_SCHEMA = (
    "CREATE TABLE setup (pose TEXT NOT NULL, encoder_name TEXT NOT NULL, encoder_sha256 TEXT NOT NULL,"
    " encoder BLOB NOT NULL)",
    "CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    "CREATE TABLE walks (id INTEGER PRIMARY KEY, person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,"
    " fingerprint TEXT NOT NULL UNIQUE, clip TEXT NOT NULL, seconds REAL NOT NULL, embedding BLOB)",
    "CREATE INDEX walks_by_person ON walks (person)",
    "CREATE TABLE skeletons (walk INTEGER PRIMARY KEY REFERENCES walks ON DELETE CASCADE, data BLOB NOT NULL)",
    "CREATE TABLE sources (walk INTEGER REFERENCES walks ON DELETE CASCADE, file TEXT, PRIMARY KEY (walk, file))",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)


class GalleryError(GaitpipeError):
    """The gallery itself cannot be used, so there is no point in going on to the next clip."""


class OtherOwner(GaitpipeError):
    """The walk is already enrolled under another name."""


@dataclass(frozen=True)
class Person:
    """The fields are the keys of `gallery list --json`."""

    name: str
    walks: int
    seconds: float  # of usable walking
    clips: int
    needs: str | None  # what to add; None where there is enough


@dataclass(frozen=True, eq=False)
class Index:
    """All that a search needs, read at one moment."""

    pose: str
    encoder: Bundle
    names: list[str]  # of the matcher's people
    matcher: Matcher
    walks: np.ndarray  # the id of each of the matcher's walks; later ones are higher
    clips: Sequence[str]  # equal for the walks of one clip

    @property
    def calibration(self) -> Calibration:
        return self.encoder.calibration.for_pose(self.pose)

    def warn_if_unverified(self) -> None:
        if self.pose not in self.calibration.poses:
            log.warning(
                "With %s poses this encoder's rate of wrong names is unverified, so names are given more strictly.",
                self.pose,
            )


class Gallery:
    """Every method is one transaction, so other processes may use the file too. The first `add` creates it."""

    def __init__(self, path: Path | str = DEFAULT_PATH) -> None:
        self.path = Path(path)

    def exists(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

    def setup(self) -> tuple[str, Bundle]:
        """The pose estimator's name, and the encoder."""
        with self._transaction() as db:
            return _setup(db)

    def people(self) -> list[Person]:
        query = "SELECT name, count(*), sum(seconds), count(DISTINCT clip) FILTER (WHERE seconds) FROM people"
        with self._transaction() as db:
            rows = db.execute(query + " JOIN walks ON person = people.id GROUP BY name ORDER BY name")
            return [Person(name, walks, seconds, clips, _needs(seconds, clips)) for name, walks, seconds, clips in rows]

    def latest(self) -> int:
        """The id of the walk that was enrolled last, or 0."""
        if not self.exists():
            return 0
        with self._transaction() as db:
            return db.execute("SELECT max(id) FROM walks").fetchone()[0] or 0

    def index(self) -> Index:
        with self._transaction() as db:
            pose, encoder = _setup(db)
            names = dict(db.execute("SELECT id, name FROM people"))
            query = "SELECT id, person, seconds, embedding, clip FROM walks WHERE embedding NOT NULL"
            if not (rows := db.execute(query).fetchall()):
                raise GalleryError(f"{self.path} has nobody in it. Enrol people with `gaitpipe enroll`.")
        walks, owners, seconds, blobs, clips = zip(*rows, strict=True)
        embeddings = np.frombuffer(b"".join(blobs), "<f4").reshape(len(rows), -1)
        matcher = Matcher(embeddings, np.array(owners), np.array(seconds))
        return Index(pose, encoder, [names[owner] for owner in matcher.people], matcher, np.array(walks), clips)

    def skeletons(self, walks: Iterable[int]) -> Iterator[Skeletons]:
        """Those of the walks with these ids."""
        with self._transaction() as db:
            for walk in walks:
                if not (row := db.execute("SELECT data FROM skeletons WHERE walk = ?", (int(walk),)).fetchone()):
                    raise GalleryError(f"Someone was just removed from {self.path}. Run this again.")
                yield native.load(io.BytesIO(row[0]))

    def source(self, walk: int) -> str:
        """The file that the walk with this id was enrolled from, if that is known."""
        with self._transaction() as db:
            [file] = db.execute("SELECT min(file) FROM sources WHERE walk = ?", (int(walk),)).fetchone()
        return json.loads(file) if file else f"Walk {walk}"

    def add(self, name: str, skeletons: Skeletons, embedder: Embedder, file: Path | None = None) -> int:
        """Store every track as a walk of this person, and return how many were new. Each must be usable.

        `file` is the skeleton file that they came from, which `forget` reports, or else their video.
        """
        name, encoder = clean_name(name), embedder.bundle
        walks = embedder.clean(skeletons)
        embeddings = embedder(walks)
        source = file and json.dumps(str(file.absolute()))  # as JSON, since a path need not be valid Unicode
        clip, added = str(skeletons.source.get("sha256") or fingerprint(skeletons.tracks[0])), 0
        with self._transaction(write=True, create=True) as db:
            setup = (skeletons.pose, json.dumps(encoder.name), encoder.sha256, encoder.data)
            if not (stored := db.execute("SELECT pose, encoder_sha256 FROM setup").fetchone()):
                db.execute("INSERT INTO setup VALUES (?, ?, ?, ?)", setup)
            elif stored != (skeletons.pose, encoder.sha256):
                raise GalleryError(f"{self.path} now has another pose estimator or encoder. Run this again.")
            db.execute("INSERT OR IGNORE INTO people (name) VALUES (?)", (name,))
            person = self._person(db, name)
            for track, walk, embedding in zip(skeletons.tracks, walks, embeddings, strict=True):
                key = fingerprint(track)
                query = "SELECT walks.id, name FROM walks JOIN people ON person = people.id WHERE fingerprint = ?"
                walk_id, owner = db.execute(query, (key,)).fetchone() or (None, name)
                if owner != name:
                    raise OtherOwner(f"its walk is enrolled as {owner}, so it cannot also be {name}")
                if walk_id is None:
                    row = (person, key, clip, walk.seconds, _blob(embedding))
                    walk_id = db.execute("INSERT INTO walks VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
                    native.write(replace(skeletons, tracks=(track,)), data := io.BytesIO())
                    db.execute("INSERT INTO skeletons VALUES (?, ?)", (walk_id, data.getvalue()))
                    added += 1
                if source:
                    db.execute("INSERT OR IGNORE INTO sources VALUES (?, ?)", (walk_id, source))
        return added

    def rename(self, old: str, new: str) -> None:
        new = clean_name(new)
        with self._transaction(write=True) as db:
            try:
                db.execute("UPDATE people SET name = ? WHERE id = ?", (new, self._person(db, old)))
            except sqlite3.IntegrityError:
                raise GaitpipeError(f"{self.path} already has someone called {new}. Choose another name.") from None

    def files(self, name: str, folder: Path | None = None) -> list[Path]:
        """The skeleton files that this person was enrolled from, if they still hold those walks.

        Below `folder` it also finds those that were made from the same videos.
        """
        with self._transaction() as db:
            query = "SELECT file, fingerprint, clip FROM walks LEFT JOIN sources ON walk = id WHERE person = ?"
            files, keys, clips = map(set, zip(*db.execute(query, (self._person(db, name),)), strict=True))
        found = {path for path in (Path(json.loads(file)) for file in files if file) if _holds(path, keys)}
        others = folder.absolute().rglob(f"*{SKELETON_SUFFIX}") if folder else ()
        return sorted(found.union(path for path in others if _video_of(path) in clips))

    def forget(self, name: str) -> None:
        with self._transaction(write=True) as db:
            db.execute("DELETE FROM people WHERE id = ?", (self._person(db, name),))
        # secure_delete zeroes freed pages, but pages that were once rebalanced can keep stale copies of a row.
        with self._connect() as db:
            db.execute("VACUUM")

    def reindex(self, encoder: Bundle) -> dict[str, int]:
        """Embed every walk again with `encoder`, all or nothing. Returns how many walks of whom its cleaning rejects.

        Those keep their skeletons, and count again under an encoder that accepts them.
        """
        embedder = Embedder(encoder)
        with self._transaction(write=True) as db:
            for walk_id, data in db.execute("SELECT walk, data FROM skeletons"):
                [walk] = embedder.clean(native.load(io.BytesIO(data)))
                blob = _blob(embedder([walk])[0]) if walk.stretches else None
                db.execute("UPDATE walks SET seconds = ?, embedding = ? WHERE id = ?", (walk.seconds, blob, walk_id))
            setup = (json.dumps(encoder.name), encoder.sha256, encoder.data)
            db.execute("UPDATE setup SET encoder_name = ?, encoder_sha256 = ?, encoder = ?", setup)
            query = "SELECT name, count(*) FROM walks JOIN people ON person = people.id WHERE embedding IS NULL"
            return dict(db.execute(query + " GROUP BY name"))

    def _person(self, db: sqlite3.Connection, name: str) -> int:
        name = clean_name(name)
        if row := db.execute("SELECT id FROM people WHERE name = ?", (name,)).fetchone():
            return int(row[0])
        near = get_close_matches(name, [known for (known,) in db.execute("SELECT name FROM people")], 1)
        advice = f"Did you mean {near[0]}?" if near else "`gaitpipe gallery list` shows who is."
        raise GaitpipeError(f"{name} is not in {self.path}. {advice}")

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            uri = f"{self.path.absolute().as_uri()}?mode=rw"
            with closing(sqlite3.connect(uri, timeout=120, isolation_level=None, uri=True)) as db:
                for setting in ("foreign_keys = ON", "secure_delete = ON"):
                    db.execute(f"PRAGMA {setting}")
                yield db
        except sqlite3.OperationalError as error:
            raise GalleryError(f"{self.path} cannot be used: {error}.") from error
        except sqlite3.DatabaseError as error:
            raise GalleryError(
                f"{self.path} is damaged or is not a gallery ({error}). Restore a copy, or enrol into a new file."
            ) from error

    @contextmanager
    def _transaction(self, *, write: bool = False, create: bool = False) -> Iterator[sqlite3.Connection]:
        if not self.exists():
            if not create:
                raise GalleryError(f"There is no gallery at {self.path}. Make one with `gaitpipe enroll`.")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
        with self._connect() as db:
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")  # closing without a commit rolls back
            if create and not db.execute("SELECT 1 FROM sqlite_schema").fetchone():
                for statement in _SCHEMA:
                    db.execute(statement)
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise GalleryError(f"{self.path} is not a gaitpipe gallery. Give another --gallery.")
            if db.execute("PRAGMA user_version").fetchone()[0] > VERSION:
                raise GalleryError(f"{self.path} is from a newer gaitpipe. Upgrade gaitpipe.")
            yield db
            db.execute("COMMIT")


def clean_name(name: str) -> str:
    """One spelling for names that look the same: macOS stores accents apart from their letters."""
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if not 0 < len(name) <= MAX_NAME or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise CallError(f"{name!r} cannot be a name. Use 1 to {MAX_NAME} printable characters.")
    return name


def fingerprint(track: Track) -> str:
    return hashlib.sha256(track.keypoints.astype("<f4").tobytes()).hexdigest()


def _needs(seconds: float, clips: int) -> str | None:
    more = [f"{math.ceil(ENOUGH_SECONDS - seconds)} s more of walking"] if seconds < ENOUGH_SECONDS else []
    return ", and ".join(more + ["a clip from another day"] * (clips < 2)) or None


def _setup(db: sqlite3.Connection) -> tuple[str, Bundle]:
    pose, name, digest, data = db.execute("SELECT * FROM setup").fetchone()
    if hashlib.sha256(data).hexdigest() != digest:
        raise sqlite3.DatabaseError("its encoder does not match its hash")
    return pose, Bundle.parse(data, json.loads(name))


def _blob(embedding: np.ndarray) -> bytes:
    return embedding.astype("<f4").tobytes()


def _video_of(path: Path) -> str:
    try:
        return str(native.load_header(path).source.get("sha256"))
    except GaitpipeError:
        return ""


def _holds(path: Path, fingerprints: set[str]) -> bool:
    try:
        return is_skeleton_file(path) and any(fingerprint(track) in fingerprints for track in native.load(path).tracks)
    except GaitpipeError:
        return False
