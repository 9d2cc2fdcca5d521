"""Imports a made-up data set of CASIA-B's shape in each bulk format, beside the bare reading and writing of it.

python -m tools.bench_import --sequences 13640
"""

import csv
import json
import pickle
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count, islice, product
from pathlib import Path

import click
import numpy as np

from gaitmodels.formats.joints import to_coco18
from gaitmodels.formats.sheets import JOINT_COLUMNS
from gaitmodels.skeleton import JOINTS
from pipeline.cli.output import table
from pipeline.importing import import_poses

FRAMES = 80
WALKS = ("nm-01", "nm-02", "nm-03", "nm-04", "nm-05", "nm-06", "bg-01", "bg-02", "cl-01", "cl-02")


def walks(number: int) -> Iterator[tuple[tuple[str, str, str], np.ndarray]]:
    """Each walk's subject, condition and view, and its (T, 17, 3) joints: a figure that drifts and trembles."""
    rng = np.random.default_rng(0)
    figure = np.column_stack([np.zeros(len(JOINTS)), np.linspace(60, 180, len(JOINTS)), np.full(len(JOINTS), 0.8)])
    path = np.linspace((40, 0, 0), (280, 0, 0), FRAMES)[:, None]
    names = ((f"{n:03}", walk, f"{view:03}") for n in count(1) for walk, view in product(WALKS, range(0, 181, 18)))
    for name in islice(names, number):
        yield name, (figure + path + rng.normal(0, (1, 1, 0.03), (FRAMES, len(JOINTS), 3))).astype(np.float32)


def gaitgraph(folder: Path, number: int) -> None:
    with (folder / "poses.csv").open("w") as file:
        print("image_name", *JOINT_COLUMNS, sep=",", file=file)
        for name, joints in walks(number):
            for frame, row in enumerate(joints.reshape(FRAMES, -1).astype(str).tolist(), 1):
                print(f"./{'-'.join(name)}/{frame:06}.jpg,{','.join(row)}", file=file)


def opengait(folder: Path, number: int) -> None:
    for name, joints in walks(number):
        folder.joinpath(*name).mkdir(parents=True)
        folder.joinpath(*name, f"{name[2]}.pkl").write_bytes(pickle.dumps(joints))


def openpose(folder: Path, number: int) -> None:
    for name, joints in walks(number):
        folder.joinpath(*name).mkdir(parents=True)
        for frame, row in enumerate(to_coco18(joints).astype(float).round(3).reshape(FRAMES, -1).tolist()):
            text = json.dumps({"version": 1.3, "people": [{"person_id": [-1], "pose_keypoints_2d": row}]})
            folder.joinpath(*name, f"walk_{frame:012}_keypoints.json").write_text(text)


def bare(source: Path, out: Path, number: int) -> None:
    """The standard library parses every file, and NumPy saves as many arrays, with no check, tracking or sync."""
    for path in source.rglob("*.*"):
        if path.suffix == ".csv":
            with path.open() as file:
                for row in islice(csv.reader(file), 1, None):
                    list(map(float, row[1:]))
        else:
            (pickle.loads if path.suffix == ".pkl" else json.loads)(path.read_bytes())
    out.mkdir()
    [(_, joints)] = walks(1)
    for index in range(number):
        np.savez_compressed(out / f"{index}.npz", keypoints=joints)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.option("--sequences", default=13640, show_default=True, help=f"Of {FRAMES} frames. OpenPose gets a tenth.")
def main(sequences: int) -> None:
    rows = [("format", "sequences", "bare (s)", "import (s)", "again (s)")]
    for make, number in ((gaitgraph, sequences), (opengait, sequences), (openpose, sequences // 10)):
        with tempfile.TemporaryDirectory() as name:
            (source := Path(name, "source")).mkdir()
            make(source, number)
            times = [seconds(bare, source, Path(name, "bare"), number)]
            times += [seconds(import_poses, make.__name__, source, Path(name, "out")) for _ in range(2)]
            if len(list(Path(name, "out").rglob("*.npz"))) != number:
                raise click.ClickException(f"Not every {make.__name__} sequence was imported.")
        rows.append((make.__name__, str(number), *(f"{value:.1f}" for value in times)))
    click.echo(table(rows))


if __name__ == "__main__":
    main()
