"""Keeps the rows of a long video while it is extracted, so that a stopped run goes on from there."""

import json
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from gaitmodels.files import make_folder
from pipeline.decoding import Mark
from pipeline.people import iou
from pipeline.rows import ROW, Rows
from pipeline.video import Frame, Start

VERSION = 1
SAVE_EVERY = 20.0  # seconds of work
SAME_BOX = 0.6  # the overlap at which a box after a stop is one from before it


def beside(output: Path) -> Path:
    return output.with_name(f".{output.name}.progress")


class Progress:
    """An SQLite file that one process holds at a time. It is only a saving: if it cannot be used, work goes on.

    `work` says what is being extracted, and how. What was kept of other work is dropped. With no path, nothing is kept.
    """

    def __init__(self, path: Path | None, work: dict[str, Any]) -> None:
        self._path, self._work = path or Path(), json.dumps([VERSION, work], sort_keys=True)
        self._db: sqlite3.Connection | None = None
        self._usable = path is not None
        self._waiting, self._state = bytearray(), ""
        self._saved = time.monotonic()

    def resume(self) -> tuple[Rows, "Seam | None"]:
        """What an earlier run kept, and where it stopped."""
        rows, state, last, highest = Rows(), None, np.empty(0, ROW), 0
        if not (self._usable and self._path.exists()):
            return rows, None
        try:
            db = self._open()
            db.execute("DELETE FROM parts WHERE work != ?", (self._work,))
            for text, data in db.execute("SELECT state, rows FROM parts ORDER BY rowid"):
                state, last = json.loads(text), np.frombuffer(zlib.decompress(data), ROW)
                rows.add(last)
                highest = max(highest, int(last["trail"].max(initial=0)))
            if state is None:
                return rows, None
            start = Start(state["frame"], state["mark"] and Mark(**state["mark"]), state["damage"])
            return rows, Seam(start, last[last["frames"] == start.frame], highest)
        except (OSError, sqlite3.OperationalError):  # such as another process holding it
            self._give_up()
        except (sqlite3.DatabaseError, zlib.error, ValueError, LookupError, TypeError):
            self.discard()
        return Rows(), None

    def add(self, frame: Frame, rows: np.ndarray, damage: str | None) -> None:
        """The rows that follow the last ones, up to and with `frame`."""
        if self._usable:
            self._waiting += rows.tobytes()
            self._state = json.dumps(
                {"frame": frame.index, "mark": frame.mark and asdict(frame.mark), "damage": damage}
            )
            if time.monotonic() - self._saved >= SAVE_EVERY:
                self._save()

    def close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def discard(self) -> None:
        self.close()
        self._waiting.clear()
        if self._usable:
            remove(self._path)

    def _save(self) -> None:
        try:
            part = (self._work, self._state, zlib.compress(self._waiting, 1))
            self._open().execute("INSERT INTO parts VALUES (?, ?, ?)", part)
        except (OSError, sqlite3.Error):
            self._give_up()
        self._waiting.clear()
        self._saved = time.monotonic()

    def _give_up(self) -> None:
        self._usable = False
        self.close()

    def _open(self) -> sqlite3.Connection:
        if not self._db:
            make_folder(self._path.parent)
            with suppress(FileExistsError):
                self._path.touch(0o600, exist_ok=False)
            self._db = sqlite3.connect(self._path, timeout=0, isolation_level=None)
            self._db.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = ON; BEGIN EXCLUSIVE; COMMIT"
            )
            self._db.execute("CREATE TABLE IF NOT EXISTS parts (work TEXT, state TEXT, rows BLOB)")
        return self._db


def of_videos(folder: Path, digests: Collection[str]) -> Iterator[Path]:
    """The files below `folder` that hold the progress of videos with these hashes."""
    for path in folder.rglob(beside(Path("*")).name):
        with suppress(sqlite3.Error, ValueError), closing(sqlite3.connect(path, timeout=0)) as db:
            if any(json.loads(work)[1]["sha256"] in digests for (work,) in db.execute("SELECT work FROM parts")):
                yield from filter(Path.exists, _files(path))


def _files(path: Path) -> tuple[Path, Path]:
    return path.with_name(f"{path.name}-journal"), path


def remove(path: Path) -> None:
    for file in _files(path):
        with suppress(OSError):
            file.unlink()


class Seam:
    """Joins a new tracker's trails to the kept ones. Both saw the frame at which the earlier run stopped."""

    def __init__(self, start: Start, last: np.ndarray, highest: int) -> None:
        self.start, self._last, self._highest = start, last, highest
        self._same: dict[int, int] = {}

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The rows after that frame, under ids that go on from the kept ones."""
        again = rows["frames"] == self.start.frame
        alike = iou(rows[again]["boxes"][:, None, :4], self._last["boxes"][:, :4]) > SAME_BOX
        alike &= (alike.sum(0) == 1) & (alike.sum(1, keepdims=True) == 1)
        for new, old in np.argwhere(alike):
            self._same[int(rows[again]["trail"][new])] = int(self._last["trail"][old])
        rows = rows[~again]
        rows["trail"] = [self._same.get(trail, trail + self._highest) for trail in rows["trail"].tolist()]
        return rows
