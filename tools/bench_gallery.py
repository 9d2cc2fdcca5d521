"""Times a gallery of many walks beside a small one: enrolling one more, opening it, and a search. See `tools.bench`.

The walks are random embeddings with no skeletons, which none of the three reads. The one more is a simulated walk.
"""

import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from operator import truediv
from pathlib import Path
from statistics import median

import click
import numpy as np

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.evaluation.matching import unit
from gaitmodels.formats import native
from pipeline.embed import Embedder
from pipeline.enroll import enroll
from pipeline.gallery import Gallery
from pipeline.identify import Identifier
from pipeline.studio.dataset import write_people
from pipeline.tables import Row, as_blob, transaction
from tools.timing import GAITPIPE, call, markdown

SMALL, LARGE = 100, 100_000  # walks


def clips(folder: Path, number: int) -> list[Path]:
    """Skeleton files of so many different simulated people, each with a usable walk."""
    embedder = Embedder(Bundle.load())
    files = write_people(folder, 2 * number + 4, 1, 0, video=False)
    return [file for file in files if embedder.clean(native.load(file))[0].stretches][:number]


def build(path: Path, walks: int, each: int = 10) -> np.ndarray:
    """A new gallery of people called person-1 and so on, with `each` walks. Returns the (walks, D) embeddings."""
    bundle, rng, owners = Bundle.load(), np.random.default_rng(0), np.arange(walks) // each
    size = len(bundle.module().run(np.ones((1, bundle.spec.frames, 17, 3), np.float32))[0])
    draw = partial(rng.standard_normal, dtype=np.float32)
    embeddings = unit(0.8 * draw(size) + draw((owners[-1] + 1, size))[owners] + 0.6 * draw((walks, size)))
    keys = (sha256(embedding).hexdigest() for embedding in embeddings)
    rows = [Row(row + 1, row // each + 1, key, key, 3.0, as_blob(embeddings[row])) for row, key in enumerate(keys)]
    with transaction(path, write=True, create=True) as tables:
        tables.set_up("simulated", bundle)
        tables.replace({row.person: f"person-{row.person}" for row in rows}, rows)
    return embeddings


def medians(calls: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Seconds for each. They take turns, after a round that warms them up."""
    times = defaultdict(list)
    for _ in range(rounds + 1):
        for name, work in calls.items():
            times[name].append(call(work))
    return {name: median(own[1:]) for name, own in times.items()}


def time_enrolling(galleries: dict[str, Path], files: list[Path], *, process: bool) -> dict[str, float]:
    """Seconds for one more clip in each gallery, as a whole `process` or a call. `files` must be new to them.

    The clips go in turn to a new person and to one who is enrolled.
    """

    def enrolments(gallery: Path) -> Iterator[None]:
        for number, file in enumerate(files, 1):
            name = f"person-{number}" if number % 2 else f"new-{file.parent.name}"
            if process:
                command = [*GAITPIPE, "enroll", "--name", name, file, "--gallery", gallery]
                subprocess.run(command, check=True, capture_output=True)
            elif (status := enroll(file, gallery, name=name)[0].status) != "ok":
                raise click.ClickException(f"{file}: {status}")
            yield

    return medians({key: enrolments(path).__next__ for key, path in galleries.items()}, len(files) - 1)


def time_opening(galleries: dict[str, Path]) -> dict[str, float]:
    """Seconds until `identify` has each gallery's threshold, and its first scores."""

    def first_scores(gallery: Path) -> np.ndarray:
        index = Gallery(gallery).index()
        index.matcher.threshold(index.calibration)
        return index.matcher(index.matcher.templates[0])

    return medians({key: partial(first_scores, path) for key, path in galleries.items()}, 3)


def time_search(gallery: Path, embeddings: np.ndarray) -> dict[str, float]:
    """Seconds for a probe's five best names, and for its bare product with the walks' `embeddings`."""
    identifier, probe = Identifier(gallery), embeddings[0]
    return medians({"search": lambda: identifier._search(probe), "product": lambda: embeddings @ probe}, 30)


def table(out: Path, rounds: int) -> str:
    rows, files = (
        [("100,000 walks", "Of", "Time", "Baseline", "Its time", "Ratio")],
        clips(out / "clips", 2 * rounds + 2),
    )
    for each in (10, 1):
        galleries = {size: out / f"{size}-{each}.db" for size in ("large", "small")}
        build(galleries["small"], SMALL, each)
        embeddings, small = build(galleries["large"], LARGE, each), f"With {SMALL} walks"
        figures = (
            ("`gaitpipe enroll`, one more", time_enrolling(galleries, files[::2], process=True), small),
            ("`enroll()`", time_enrolling(galleries, files[1::2], process=False), small),
            ("Opening", time_opening(galleries), small),
            ("A search", time_search(galleries["large"], embeddings), "The product with all walks"),
        )
        for title, seconds, baseline in figures:
            ours, bare = (f"{1000 * own:.1f} ms" for own in seconds.values())
            rows.append((title, f"{LARGE // each:,} people", ours, baseline, bare, f"{truediv(*seconds.values()):.2f}"))
    return markdown(rows)
