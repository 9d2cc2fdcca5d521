"""Whole-or-nothing writes, and content hashes."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: Path, prefix: str = ".writing-") -> Iterator[Path]:
    """Yield a private temporary file that becomes `path` only when the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=prefix, suffix=path.suffix)
    os.close(handle)
    temporary = Path(name)
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write(path: Path, data: bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(data)


def sha256(path: Path) -> str:
    """Of a file or, for a folder of frames, of the names and contents of the files in it."""
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
        return hashlib.sha256(b"".join(os.fsencode(f"{file.name}/{sha256(file)}") for file in files)).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def place(path: Path) -> str:
    """Tells one path from another, without giving away the folders' names."""
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]
