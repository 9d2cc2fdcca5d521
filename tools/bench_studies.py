"""Runs every study but `pose` at small scale, on simulated people, and sums up each report in a row.

    python -m tools.bench_studies FOLDER

FOLDER gets the people, the runs and the reports. Running it again goes on where it stopped.
"""

import json
import subprocess
from pathlib import Path
from statistics import mean

import click

from pipeline.cli.output import table
from tools.timing import GAITPIPE

PEOPLE = {
    "casia": "--people 16 --layout casia-b --views 4",
    "fvg": "--people 16 --layout fvg",
    "tracks-1": "--people 40 --seed 2",
    "tracks-2": "--people 40 --seed 3",
}
STUDIES = (
    "benchmark casia",
    "stages casia --seeds 3",
    "partitions casia --seeds 3",
    "architectures casia --pretrain tracks-1 --pretrain tracks-2",
    "upsampling casia",
    "patches casia --only frames=2,8,32,64 --only joints=2,8,32,64 --memory 0.5",
    "data-efficiency casia --pretrain tracks-1 --model vit --model crossformer",
    "data-efficiency fvg --pretrain tracks-1 --model vit",
)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    def gaitpipe(words: str) -> list[str]:
        command = [*GAITPIPE, *words.split()]
        return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()

    folder.mkdir(parents=True, exist_ok=True)
    for name, options in PEOPLE.items():
        if not (folder / name).exists():
            gaitpipe(f"simulate --out {name} {options}")
    rows = [("study", "cells", "blank", "lowest rank-1", "highest")]
    for words in STUDIES:
        cells = [json.loads(line) for line in gaitpipe(f"study {words} --recipe small --json")]
        means = [100 * mean(cell["seeds"]["mean"]) for cell in cells if cell["seeds"]]
        rows.append((words, str(len(cells)), str(len(cells) - len(means)), f"{min(means):.0f}", f"{max(means):.0f}"))
    click.echo(table(rows))


if __name__ == "__main__":
    main()
