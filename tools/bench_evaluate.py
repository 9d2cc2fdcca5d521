"""Scoring at GREW's size, beside the bare matrix product and top-k; and the whole command's memory.

python -m tools.bench_evaluate
python -m tools.bench_evaluate --command FOLDER    # writes 245,000 skeleton files there, and runs `gaitpipe evaluate`
"""

import argparse
import os
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from statistics import median

import numpy as np

from gaitmodels.datasets.labels import DISTRACTOR, Label
from gaitmodels.evaluation import proportions, ranking
from gaitmodels.evaluation.calibration import Calibration
from gaitmodels.evaluation.protocols import PROTOCOLS
from gaitmodels.evaluation.scoring import Embedded, score
from gaitmodels.formats import native
from tools.timing import GAITPIPE

PROBES, GALLERY, TOP = 12_000, 245_000, 20
SIDES = ("bare", "ranking", "score")


def labels(probes: int, gallery: int) -> list[Label]:
    """Each probe's person has one row in the gallery, and the rest are distractors. The probes come last."""

    def own(sequence: str) -> list[Label]:
        return [Label(f"{n:05}/{sequence}", "grew", f"{n:05}", split="test") for n in range(1, probes + 1)]

    others = [Label(f"{DISTRACTOR}/{n:08}", "grew", split=DISTRACTOR) for n in range(gallery - probes)]
    return own("a") + others + own("b")


def task(side: str, width: int) -> Callable[[], object]:
    """On random embeddings, where every probe's rank has to be counted."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((GALLERY + PROBES, width), np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    gallery, probes = vectors[:GALLERY], vectors[GALLERY:]
    if side == "ranking":
        people = np.where(np.arange(GALLERY) < PROBES, np.arange(GALLERY), ranking.NOBODY)
        return lambda: ranking.match(probes, gallery, people[:PROBES], people, top=TOP, samples=100)
    if side == "score":
        shapes = rng.standard_normal((len(vectors), proportions.SIZE), np.float32)
        walks, protocol = labels(PROBES, GALLERY), PROTOCOLS["grew-distractors"]
        return lambda: score(Embedded(protocol, walks, vectors, shapes, np.ones(len(walks)), Calibration()))

    import torch  # its top-k is several times as fast as NumPy's partition

    def bare() -> None:
        step = ranking.BLOCK // GALLERY
        buffer = np.empty((step, GALLERY), np.float32)
        for start in range(0, PROBES, step):
            some = probes[start : start + step]
            torch.from_numpy(np.matmul(some, gallery.T, out=buffer[: len(some)])).topk(TOP)

    return bare


def measure(side: str, width: int) -> tuple[float, float]:
    """Seconds, and the process's peak in GB."""
    work = task(side, width)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start, getrusage(RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def compare(width: int, rounds: int) -> None:
    results = {side: [] for side in SIDES}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for side in SIDES * rounds:
            results[side].append(pool.submit(measure, side, width).result())
    print(f"{PROBES:,} probes, {GALLERY:,} gallery rows, {width} values each; the median of {rounds}")
    bare = median(seconds for seconds, _ in results["bare"])
    for side, own in results.items():
        seconds, peak = median(seconds for seconds, _ in own), max(peak for _, peak in own)
        print(f"{side:8} {seconds:6.1f} s  {seconds / bare:.2f}x  {peak:.2f} GB")


def write_walks(folder: Path, share: float) -> None:
    """They repeat 2,000 simulated walks with noise, whoever they are filed under, so their figures mean nothing."""
    from gaitmodels.simulate.clips import Simulation, film
    from gaitmodels.simulate.dice import Dice
    from gaitmodels.simulate.tracks import as_track
    from gaitmodels.simulate.walkers import Walkers

    dice, rng = Dice(0), np.random.default_rng(0)
    joints = film(Walkers.sample(500, dice), 40, 25, Simulation(), dice).numpy()
    for row, walk in enumerate(labels(round(share * PROBES), round(share * GALLERY))):
        own = {"dataset": "grew", "subject": walk.subject, "split": walk.split, "sequence": walk.name.split("/")[1]}
        track = as_track(joints[row % len(joints)] + rng.normal(0, 0.3, joints.shape[1:]).astype(np.float32), 25)
        (path := folder / f"{walk.name}.npz").parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            native.write(native.Skeletons((track,), {"pose": "simulated"}, labels=own), file)


def command(folder: Path, share: float) -> None:
    if not folder.exists():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # a child's peak starts at its parent's
            pool.submit(write_walks, folder / "walks", share).result()
    words = ["evaluate", "--data", "walks", "--protocol", "grew-distractors"]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([*GAITPIPE, *words], cwd=folder).pid, 0)
    print(
        f"status {status}, {time.perf_counter() - start:.0f} s, largest process {usage.ru_maxrss * 1024 / 1e9:.2f} GB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--width", type=int, default=256, help="of an embedding; GaitPT's by default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--command", type=Path, metavar="FOLDER")
    parser.add_argument("--share", type=float, default=1, help="of GREW's size, for --command")
    options = parser.parse_args()
    if options.command:
        command(options.command, options.share)
    else:
        compare(options.width, options.rounds)
