"""How often strangers are given a name, by the size of the gallery, on real, drawn and simulated people.

    python -m tools.bench_names FOLDER

FOLDER holds kth-walking/ and tracking/. docs/model-card.md describes the cases.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.evaluation.calibration import Calibration
from gaitmodels.formats import native
from pipeline.cli import options
from pipeline.cli.output import table
from pipeline.embed import Embedder
from pipeline.people import iou
from tools import bench_kth, drawn, models
from tools.cases import Case, Walks, answers, percent, simulated

GALLERIES = 120  # that are drawn for each figure, about
STREETS = {"TUD-Stadtmitte.mp4": 25, "TUD-Campus.mp4": 25, "PETS09-S2L1.avi": 7, "MOT16-09.mp4": 30}  # frames a second


def kth(folder: Path, pose: str, embedder: Embedder) -> Iterator[tuple[str, list[Case]]]:
    passes, skeletons = bench_kth.extracted(folder, None if pose == "blazepose" else pose, None)
    people = np.unique([one.person for one in passes], return_inverse=True)[1]
    walks = Walks.read((skeletons / f"{one.clip}.npz" for one in passes), people, embedder)
    for name, rounds in bench_kth.PROTOCOLS.items():
        chosen = [[np.array(list(map(choice, passes))) for choice in pair] for pair in rounds]
        yield f"KTH, {name}", [(walks[enrol], walks[probe]) for enrol, probe in chosen]


def streets(folder: Path, pose: str, embedder: Embedder) -> list[Case]:
    """Each clip's tracks, enrolled and identified. A track's person is the one whose true box it mostly covers."""
    cases = []
    for number, (name, fps) in enumerate(STREETS.items()):
        out = models.FOLDER / "streets" / pose
        [row] = bench_kth.gaitpipe("extract", folder / name, "--pose", pose, "--fps", fps, "--out", out)
        skeletons = native.load(Path(row["skeletons"]))
        truth = np.loadtxt((folder / name).with_suffix(".gt.txt"), delimiter=",")
        truth = truth[truth[:, 6] > 0]
        if name.startswith("PETS"):  # its people come back under new ids, so only those of its fullest frame are used
            fullest = np.bincount(truth[:, 0].astype(int)).argmax()
            truth = truth[np.isin(truth[:, 1], truth[truth[:, 0] == fullest, 1])]
        truth[:, 4:6] += truth[:, 2:4]
        people = []
        for track in skeletons.tracks:
            rows = truth[np.isin(truth[:, 0] - 1, track.frames)]
            overlaps = iou(rows[:, 2:6], track.boxes[track.frames.searchsorted(rows[:, 0] - 1), :4])
            votes = np.bincount(rows[:, 1].astype(int), overlaps > 0.5, 1)
            people.append(votes.argmax() * (2 * votes.max() > len(track.frames)))
        walks = Walks.embedded(embedder.clean(skeletons), 1000 * number + np.array(people), embedder)
        cases.append((known := walks[np.array(people) > 0], known))
    return cases


def drawn_places(pose: str, embedder: Embedder) -> Iterator[tuple[str, list[Case]]]:
    side, door = (drawn.case(place, pose, embedder) for place in ("side", "door"))
    yield "drawn, side", [side]
    yield "drawn, door", [door]
    # Everyone at the door then shares a view with only some of the enrolled.
    for name, parts in (("half", 2), ("most", 10)):
        moved = [side[0].people % parts == turn for turn in range(parts)]
        yield f"drawn, door; {name} enrolled from the side", [(side[0][~own] + door[0][own], door[1]) for own in moved]


def measure(cases: list[Case], size: int, calibration: Calibration, rate: float) -> str:
    """The strangers' walks that are named, of those that could be judged."""
    rng, named, people = np.random.default_rng(0), [], []
    for gallery, probes in cases:
        everyone = np.unique(gallery.people[gallery.seconds > 0])
        for _ in range(max(GALLERIES // len(cases), 1) if size < 100 else 1) if len(everyone) > size else ():
            chosen = rng.choice(everyone, size, replace=False)
            strangers = probes[~np.isin(probes.people, chosen) & (probes.seconds > 0)]
            named += answers(gallery[np.isin(gallery.people, chosen)], strangers, calibration, rate).named.tolist()
            people += strangers.people.tolist()
    return percent(named, people, 1)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--encoder", default="shipped", show_default=True)
@options.false_match_rate
def main(folder: Path, encoder: str, false_match_rate: float) -> None:
    models.prepare()
    embedder = Embedder(Bundle.load(encoder))
    rows = [("strangers named, %", "pose", "1 enrolled", "10", "1,000")]

    def add(name: str, pose: str, cases: list[Case], large: list[Case] | None = None) -> None:
        calibration = embedder.bundle.calibration.for_pose(pose)
        sizes = ((cases, 1), (cases, 10), (large or [], 1000))
        rows.append((name, pose, *(measure(own, size, calibration, false_match_rate) for own, size in sizes)))

    for pose in ("blazepose", "yolo"):
        for name, cases in (*kth(folder / "kth-walking", pose, embedder), *drawn_places(pose, embedder)):
            add(name, pose, cases)
        add("streets", pose, streets(folder / "tracking", pose, embedder))
    for name, likeness in (("simulated", 0), ("simulated look-alikes", 0.5)):
        small, large = (
            [
                (walks[np.arange(len(walks.people)) % 4 < 3], walks[3::4])
                for walks in simulated(*size, likeness, embedder)
            ]
            for size in ((60, 20), (4, 1500))
        )
        add(name, "simulated", small, large)
    click.echo(table(rows))


if __name__ == "__main__":
    main()
