"""Trains on a million unlabelled tracks, twice: the first run packs them, and the second finds the store.

    python -m tools.bench_store FOLDER

FOLDER must be new, and needs 9 GB a million. Its files are links to a few simulated ones, each read in full.
It reads memory from /proc, so it needs Linux.
"""

import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import click

from gaitmodels.formats import native
from gaitmodels.simulate.clips import Simulation, film
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.tracks import as_track
from gaitmodels.simulate.walkers import Walkers
from tools.timing import GAITPIPE

PER_FILE, DISTINCT, FRAMES, FPS = 100, 20, 40, 25
RECIPE = """
extends: gait-vit-code-densegait
encoder: {model: gaitformer, options: {width: 64, depth: 1, hidden: 128}}
schedule: {steps: 200}
trial: {cameras: 2}
"""


def write_tracks(folder: Path, tracks: int) -> None:
    dice, files = Dice(0), [folder / f"{number:07}.npz" for number in range(tracks // PER_FILE)]
    for file in files[:DISTINCT]:
        joints = film(Walkers.sample(PER_FILE // 4, dice), FRAMES, FPS, Simulation(), dice).numpy()
        own = tuple(as_track(walk, FPS, number) for number, walk in enumerate(joints, 1))
        native.save(native.Skeletons(own, {"pose": "simulated"}), file)
    for number, file in enumerate(files[DISTINCT:]):
        file.hardlink_to(files[number % DISTINCT])


def timed(folder: Path) -> str:
    """Memory is the main process's own, without the pages of mapped files, which the system may drop."""
    start, peak = time.perf_counter(), 0
    command = [*GAITPIPE, "train", "--recipe", "recipe.yaml", "--data", "tracks"]
    with subprocess.Popen(command, cwd=folder) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max(peak, int(re.findall(r"RssAnon:\s*(\d+)", status)[0]))
            time.sleep(0.1)
    if process.returncode:
        raise click.ClickException("train failed")
    return f"{time.perf_counter() - start:.0f} s, {peak >> 10} MiB"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--tracks", default=1_000_000, show_default=True)
def main(folder: Path, tracks: int) -> None:
    folder.mkdir()
    (folder / "recipe.yaml").write_text(RECIPE)
    write_tracks(folder / "tracks", tracks)
    first, second = timed(folder), timed(folder)
    size = sum(file.stat().st_size for file in (folder / "tracks").glob(".*"))
    click.echo(f"{tracks:,} tracks, {size / 1e9:.1f} GB packed. First run: {first}. Second: {second}.")


if __name__ == "__main__":
    main()
