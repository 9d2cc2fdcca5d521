"""Whole-or-nothing writes, and content hashes."""

import hashlib
import os
import platform
import re
import tempfile
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from threading import Event

from gaitmodels.errors import NO_ROOM

#: Goes anywhere in a file's text, for `sealed` to fill in.
SEAL = "crc32:00000000"
_SEAL = re.compile(rb"crc32:[0-9a-f]{8}")
_PREFIX = ".writing-"
_ABANDONED = 24 * 3600  # seconds without a write, after which a temporary is nobody's


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a private temporary file that becomes `path` only when the block ends well."""
    with beside(path) as temporary:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)


@contextmanager
def beside(path: Path) -> Iterator[Path]:
    """Yield a private temporary file in the folder of `path`. If this process is killed, a later one deletes it."""
    make_folder(path.parent)
    _sweep_once(path.parent.absolute())
    with naming(path):
        handle, name = tempfile.mkstemp(path.suffix, f"{_own_prefix()}{os.getpid()}-", path.parent)
        os.close(handle)
        temporary = Path(name)
        try:
            yield temporary
        finally:
            temporary.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    """With those above it. Each is its owner's alone, since their names are often people's."""
    for own in reversed([own for own in (folder, *folder.parents) if not own.is_dir()]):
        own.mkdir(0o700, exist_ok=True)


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """A full disk's error names no file, and a temporary's name means nothing to a user. Both get this name."""
    try:
        yield
    except OSError as error:
        if _PREFIX in str(error.filename) if error.filename else error.errno in NO_ROOM:
            error.filename = str(path)
        raise


def sweep(folder: Path) -> None:
    """Delete the temporaries that killed processes left in a folder."""
    for file in folder.glob(f"{_PREFIX}*"):
        import psutil

        writer = re.match(rf"{re.escape(_own_prefix())}(\d+)-", file.name)
        with suppress(OSError):  # it has just been renamed, or is another account's
            if (writer and not psutil.pid_exists(int(writer[1]))) or time.time() - file.stat().st_mtime > _ABANDONED:
                file.unlink()


_sweep_once = lru_cache(1024)(sweep)  # a folder may be given a million files


def _own_prefix() -> str:
    """Several machines may share a folder."""
    return f"{_PREFIX}{zlib.crc32(os.fsencode(platform.node())):08x}-"


def write(path: Path, data: bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(data)


def sealed(data: bytes) -> bytes:
    """With the checksum of the whole in its first seal, for formats that have none of their own."""
    blank = _SEAL.sub(SEAL.encode(), data, count=1)
    return blank.replace(SEAL.encode(), b"crc32:%08x" % zlib.crc32(blank), 1)


def intact(data: bytes) -> bool:
    """Whether it is as `sealed` left it."""
    return bool(_SEAL.search(data)) and sealed(data) == data


def sha256(path: Path, cancel: Event | None = None) -> str:
    """Of a file or, for a folder of frames, of the names and contents of the files in it."""
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
        return hashlib.sha256(
            b"".join(os.fsencode(f"{file.name}/{sha256(file, cancel)}") for file in files)
        ).hexdigest()
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            if cancel and cancel.is_set():
                raise CancelledError
            digest.update(block)
    return digest.hexdigest()


def place(path: Path) -> str:
    """Tells one path from another, without giving away the folders' names."""
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]
