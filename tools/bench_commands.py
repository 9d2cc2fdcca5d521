"""Every command and its Python call, on a small and a large input, beside the bare work. See `tools.bench`."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaitmodels.encoders.bundle import Bundle
from pipeline import cache, models, review
from pipeline.enroll import enroll
from pipeline.evaluate import evaluate
from pipeline.exporting import export
from pipeline.extract import Extractor
from pipeline.gallery import Gallery
from pipeline.identify import Identifier
from pipeline.importing import import_poses
from pipeline.studies.runner import study
from pipeline.studio.dataset import write_people
from pipeline.train import train
from pipeline.video import Frame, write_video
from tools.timing import GAITPIPE, call, markdown, process

PEOPLE = {"small": 6, "large": 250}  # with four walks each
_EACH = "import pathlib, {}\nfor f in pathlib.Path({!r}).rglob('*.*'): {}"
#: What a plain script must do at least. Each runs as a process of its own.
BASELINES = {
    "Start Python": "pass",
    "Import torch": "import torch",
    "Hash the videos": _EACH.format("hashlib", "videos", "hashlib.sha256(f.read_bytes())"),
    "Load the files": _EACH.format("numpy", "people", "dict(numpy.load(f))"),
    "Load them, and import torch": _EACH.format("numpy, torch", "people", "dict(numpy.load(f))"),
    "Copy the gallery": "import sqlite3; sqlite3.connect('gallery.db').backup(sqlite3.connect(''))",
    "Parse the JSON": _EACH.format("json, numpy", "coco-0", "json.loads(f.read_bytes())"),
    "Parse it, and write it again": _EACH.format("json, numpy", "coco-0", "json.dumps(json.loads(f.read_bytes()))"),
}


@dataclass(frozen=True)
class Case:
    command: str  # it writes to names that end in 0, and the call to those that end in 1
    call: Callable[[], object] | None
    baseline: str


def cases(people: int) -> Iterator[Case]:
    """In order, as later ones read what earlier ones wrote."""
    yield Case(
        f"simulate --people {people} --out people",
        lambda: list(write_people(Path("p1"), people, 4, 1, video=False)),
        "Import torch",
    )
    yield Case("enroll people", lambda: enroll("people", "1.db"), "Load the files")
    files = sorted(Path("people").rglob("*.npz"))
    yield Case("identify people", lambda: list(map(Identifier(), files)), "Load the files")
    yield Case("gallery list", Gallery().people, "Copy the gallery")
    yield Case("gallery check", review.check, "Copy the gallery")
    yield Case("gallery reindex", lambda: Gallery("1.db").reindex(Bundle.load()), "Load the files")
    name = Gallery().people()[0].name
    yield Case(f"gallery rename {name} x", lambda: Gallery("1.db").rename(name, "x"), "Copy the gallery")
    yield Case("gallery forget x --yes", lambda: Gallery("1.db").forget("x"), "Copy the gallery")
    yield Case(
        "export people --format coco --out coco-0",
        lambda: export("people", "coco", "coco-1"),
        "Parse it, and write it again",
    )
    yield Case(
        "import coco coco-0 --out in-0 --fps 25",
        lambda: import_poses("coco", "coco-0", "in-1", fps=25),
        "Parse the JSON",
    )
    yield Case("evaluate --data people", lambda: evaluate("people"), "Load them, and import torch")
    small = {"recipe": "small", "no_enroll": True, "out": Path("run-1")}
    yield Case(
        "train --data people --recipe small --no-enroll", lambda: train("p1", **small), "Load them, and import torch"
    )
    one = {"recipe": "small", "seeds": 1, "folds": 2, "out": "studies-1"}
    yield Case(
        "study benchmark people --recipe small --seeds 1 --folds 2",
        lambda: study("benchmark", "p1", **one),
        "Load them, and import torch",
    )

    for number in range(4 * people):
        write_video(Path(f"videos/{number}.mp4"), [Frame(0, 0, np.full((32, 32, 3), number % 256, np.uint8))])

    def extract() -> object:
        extractor = Extractor()
        return list(cache.run(cache.plan([Path("videos")], extractor), extractor))

    extract()
    yield Case("extract videos", extract, "Hash the videos")


def commands(out: Path) -> str:
    rows = [("Command", "Files", "Process", "Python", "Baseline", "Its time", "Process over it")]

    def run(case: Case, files: str) -> None:
        ours = process(*GAITPIPE, *shlex.split(case.command)).seconds
        inside = f"{call(case.call):.2f}" if case.call else ""
        bare = process(sys.executable, "-c", BASELINES[case.baseline]).seconds
        title = " ".join(case.command.split()[: 1 + case.command.startswith(("gallery", "models"))])
        rows.append((f"`{title}`", files, f"{ours:.2f}", inside, case.baseline, f"{bare:.2f}", f"{ours / bare:.1f}"))

    for size, people in PEOPLE.items():
        (out / size).mkdir()
        with chdir(out / size):
            for case in cases(people):
                run(case, str(4 * people))
    rows[1:] = sorted(rows[1:], key=lambda row: row[0])
    with chdir(out):
        run(Case("--help", None, "Start Python"), "")
        run(Case("models list", models.listing, "Start Python"), "")
        run(Case("demo", None, "Import torch"), "")
    return markdown(rows)
