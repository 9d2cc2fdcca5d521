"""The gallery: the people, their skeletons, their embeddings and the encoder that made those."""

import hashlib
import io
import json
import logging
import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from pathlib import Path

import numpy as np
from tqdm import tqdm

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.evaluation.calibration import Calibration
from gaitmodels.evaluation.matching import Scorer, Summary, sample
from gaitmodels.formats import native
from gaitmodels.formats.native import Skeletons
from gaitmodels.skeleton import Track
from pipeline.embed import Embedder, Pass
from pipeline.people import iou
from pipeline.tables import Damaged, GalleryError, Row, Tables, as_blob, as_walks, exists, transaction

log = logging.getLogger(__name__)

DEFAULT_PATH = Path("gallery.db")
MAX_NAME = 200
ENOUGH_SECONDS = 10  # of walking, for a person; docs/model-card.md shows what more of it gains


class OtherOwner(GaitpipeError):
    """The walk is already enrolled under another name, or someone beside it is under this one."""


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
    matcher: Scorer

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
        return exists(self.path)

    def setup(self) -> tuple[str, Bundle]:
        """The pose estimator's name, and the encoder."""
        with transaction(self.path) as tables:
            return tables.setup()

    def count(self) -> int:
        """Of its people."""
        with transaction(self.path) as tables:
            return int(tables.column("SELECT count(*) FROM people")[0])

    def people(self, names: Iterable[str] | None = None) -> list[Person]:
        """Everybody, or those of `names` who are enrolled, by name."""
        with transaction(self.path) as tables:
            found = tables.names() if names is None else {own: name for name in names if (own := tables.find(name))}
            walks = defaultdict(list)
            for row in tables.walks(found):
                walks[found[row.person]].append(row)
        return [_person(name, walks[name]) for name in sorted(walks)]

    def latest(self) -> int:
        """The id of the walk that was enrolled last, or 0."""
        if not self.exists():
            return 0
        with transaction(self.path) as tables:
            return _last(tables, "walks")

    def index(self) -> Index:
        """It reads a row for each person, and only the walks that the threshold needs."""
        with transaction(self.path) as tables:
            names, summary = self._summary(tables)
            walks = as_walks(tables.walks(sample(summary.people)))
            return Index(*tables.setup(), names, Scorer(summary, lambda _: walks))

    def since(self, walk: int) -> tuple[Index, list[Row]]:
        """With all the usable walks of everyone who has one past this id. The index reads others when it needs them."""
        with transaction(self.path) as tables:
            names, summary = self._summary(tables)
            people = set(tables.column("SELECT person FROM walks WHERE id > ?", walk)) if walk else summary.people
            index = Index(*tables.setup(), names, Scorer(summary, lambda some: as_walks(self.walks(some))))
            return index, [row for row in tables.walks(people) if row.embedding]

    def walks(self, people: Iterable[int]) -> list[Row]:
        with transaction(self.path) as tables:
            return tables.walks(people)

    def walks_of(self, name: str) -> list[Row]:
        with transaction(self.path) as tables:
            return tables.walks([self._find(tables, name)])

    def skeletons(self, walk: Row) -> Skeletons:
        with transaction(self.path) as tables:
            if not tables.column("SELECT id FROM people WHERE id = ?", walk.person):
                raise GalleryError(f"Someone was just removed from {self.path}. Run this again.")
            return _skeletons(tables, walk)

    def sources(self, walks: Iterable[int]) -> list[Path]:
        """The files that the walks with these ids were enrolled from."""
        with transaction(self.path) as tables:
            return sorted({file for walk in walks for file in tables.sources(walk)})

    def add(self, name: str, skeletons: Skeletons, passes: Sequence[Pass], file: Path) -> int:
        """Store these usable passes of a clip as walks of this person, and return how many were new.

        `file` is the skeleton file that they came from, which `forget` reports, or else their video.
        """
        name, encoder = clean_name(name), passes[0].embedder.bundle
        clip = str(skeletons.source.get("sha256") or fingerprint(passes[0].track))
        walks = {fingerprint(own.track): (own, as_blob(own.embedding)) for own in passes}  # before others must wait
        with transaction(self.path, write=True, create=True) as tables:
            if not (stored := tables.db.execute("SELECT pose, encoder_sha256 FROM setup").fetchone()):
                tables.set_up(skeletons.pose, encoder)
            elif stored != (skeletons.pose, encoder.sha256):
                raise GalleryError(f"{self.path} now has another pose estimator or encoder. Run this again.")
            person, last = tables.find(name) or _last(tables, "people") + 1, _last(tables, "walks")
            tracks = {key: own.track for key, (own, _) in walks.items()}
            added, earlier = list[Row](), _earlier(tables, clip, tracks, person)
            for key, (own, embedding) in walks.items():
                known = earlier.get(key)
                if known and known.person != person:
                    [owner] = tables.column("SELECT name FROM people WHERE id = ?", known.person)
                    raise OtherOwner(
                        f"its walk is enrolled as {owner}, so it cannot also be {name}. "
                        f"If {owner} is wrong, forget them with `gaitpipe gallery forget`, and enrol both again"
                    )
                if not known:
                    known = Row(last + len(added) + 1, person, key, clip, float(own.walk.seconds), embedding)
                    added.append(known)
                    native.write(replace(skeletons, tracks=(own.track,)), data := io.BytesIO())
                    tables.db.execute("INSERT INTO skeletons VALUES (?, ?)", (known.id, data.getvalue()))
                tables.add_source(known.id, file)
            if added:
                tables.put({person: name}, added)
        return len(added)

    def start_as(self, other: "Gallery") -> bool:
        """Become a copy of `other`. False, with nothing changed, where this gallery has been started already."""
        with transaction(other.path) as theirs, transaction(self.path, write=True, create=True) as tables:
            if new := not tables.column("SELECT pose FROM setup"):
                tables.copy(theirs)
        return new

    def rename(self, old: str, new: str) -> None:
        new = clean_name(new)
        with transaction(self.path, write=True) as tables:
            person = self._find(tables, old)
            if tables.find(new) not in (None, person):
                raise GaitpipeError(f"{self.path} already has someone called {new}. Choose another name.")
            tables.put({person: new})

    def forget(self, name: str) -> None:
        """All or nothing: once they are not listed, no byte of theirs is in the file."""
        with transaction(self.path, write=True) as tables:
            names = tables.names()
            del names[self._find(tables, name)]
            tables.replace(names, tables.walks(names))
            tables.prune()

    def reindex(self, encoder: Bundle) -> dict[str, int]:
        """Embed every walk again with `encoder`, all or nothing. Returns how many walks of whom its cleaning rejects.

        Those keep their skeletons, and count again under an encoder that accepts them.
        """
        embedder, walks = Embedder(encoder), []
        with transaction(self.path, write=True) as tables:
            names, (pose, _) = tables.names(), tables.setup()
            for row in tqdm(tables.walks(names), "Embedding", leave=False, unit="walk", disable=None, delay=1):
                [own] = embedder.passes(_skeletons(tables, row))
                embedding = as_blob(own.embedding) if own.walk.stretches else None
                walks.append(row._replace(seconds=float(own.walk.seconds), embedding=embedding))
            tables.replace(names, walks)
            tables.set_up(pose, encoder)
        return Counter(names[row.person] for row in walks if not row.embedding)

    def _summary(self, tables: Tables) -> tuple[list[str], Summary]:
        names, summary = tables.summary()
        if not names:
            raise GalleryError(f"{self.path} has nobody in it. Enrol people with `gaitpipe enroll`.")
        return names, summary

    def _find(self, tables: Tables, name: str) -> int:
        if person := tables.find(name := clean_name(name)):
            return person
        near = get_close_matches(name, tables.names().values(), 1)
        if near == [name]:
            raise Damaged("names")
        advice = f"Did you mean {near[0]}?" if near else "`gaitpipe gallery list` shows who is."
        raise GaitpipeError(f"{name} is not in {self.path}. {advice}")


def clean_name(name: str) -> str:
    """One spelling for names that look the same: macOS stores accents apart from their letters."""
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if not 0 < len(name) <= MAX_NAME or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise CallError(f"{name!r} cannot be a name. Use 1 to {MAX_NAME} printable characters.")
    return name


def fingerprint(track: Track) -> str:
    return hashlib.sha256(track.keypoints.astype("<f4").tobytes()).hexdigest()


def _earlier(tables: Tables, clip: str, tracks: dict[str, Track], person: int) -> dict[str, Row]:
    """Those of a clip's tracks, by fingerprint, that are enrolled already. It refuses one that cannot be `person`."""
    query = "SELECT DISTINCT person FROM walks WHERE clip = ? OR fingerprint IN (SELECT value FROM json_each(?))"
    rows = tables.walks(tables.column(query, clip, json.dumps(list(tracks))))
    stored = {row: _skeletons(tables, row).tracks[0] for row in rows if row.clip == clip}
    alike = {}
    for (row, old), (key, track) in product(stored.items(), tracks.items()):
        # Another detector or machine gives other joints, but in the same place.
        _, rows_old, rows_new = np.intersect1d(old.frames, track.frames, return_indices=True)
        same_place = iou(old.boxes[rows_old, :4], track.boxes[rows_new, :4]) > 0.5
        if 2 * same_place.sum() > min(len(old.frames), len(track.frames)):
            alike[key] = row
        elif row.person == person and 2 * same_place.sum() < len(same_place):
            raise OtherOwner(
                f"track {track.id} is in view beside track {old.id}, which has this name already. "
                "If that is wrong, forget them with `gaitpipe gallery forget`, and enrol them again"
            )
    return alike | {row.fingerprint: row for row in rows if row.fingerprint in tracks}


def _person(name: str, walks: Sequence[Row]) -> Person:
    seconds, clips = sum(row.seconds for row in walks), len({row.clip for row in walks if row.seconds})
    more = [f"{math.ceil(ENOUGH_SECONDS - seconds)} s more of walking"] if seconds < ENOUGH_SECONDS else []
    return Person(
        name, len(walks), seconds, clips, ", and ".join(more + ["a clip from another day"] * (clips < 2)) or None
    )


def _last(tables: Tables, table: str) -> int:
    return int(tables.column(f"SELECT max(id) FROM {table}")[0] or 0)


def _skeletons(tables: Tables, walk: Row) -> Skeletons:
    found = tables.skeletons(walk.id)
    if found is None or list(map(fingerprint, found.tracks)) != [walk.fingerprint]:
        raise Damaged("skeletons")
    return found
