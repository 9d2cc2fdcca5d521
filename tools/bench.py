"""Times every command and the Python API beside a peer or a baseline, and prints the tables of docs/performance.md.

    python -m tools.bench FOLDER

FOLDER holds the four tracking clips, each with its MOTChallenge ground truth as NAME.gt.txt.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import click

from tools import bench_commands, bench_extract, bench_footage, bench_gallery, models

PARTS: dict[str, Callable[[Path, int, Path], str]] = {
    "tracking": bench_extract.speed_table,
    "joints": lambda folder, rounds, out: bench_extract.error_table(out),
    "footage": lambda folder, rounds, out: bench_footage.beside_ultralytics(out, 3 * rounds),
    "growth": lambda folder, rounds, out: bench_footage.growth(out),
    "gallery": lambda folder, rounds, out: bench_gallery.table(out, 6 * rounds),
    "commands": lambda folder, rounds, out: bench_commands.commands(out),
    "lookahead": lambda folder, rounds, out: bench_extract.lookahead_table(folder),
}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True, help="[default: all but lookahead]")
@click.option("--rounds", default=1, show_default=True, help="More turns for each side; its median counts.")
def main(folder: Path, only: tuple[str, ...], rounds: int) -> None:
    models.prepare()
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent.parent)
    for part in only or list(PARTS)[:-1]:
        with tempfile.TemporaryDirectory() as out:
            click.echo(f"## {part}\n\n{PARTS[part](folder, rounds, Path(out))}\n")


if __name__ == "__main__":
    main()
