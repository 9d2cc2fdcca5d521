"""Recognition on the KTH walking clips, through the command line with default settings.

    python -m tools.bench_kth FOLDER

FOLDER holds personNN/dN.mp4 and passes.csv. Each pass is cut out losslessly, as a clip of its own.
docs/model-card.md describes the protocols.
"""

import csv
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import av
import click
import numpy as np

from gaitmodels.encoders.bundle import Bundle
from pipeline.cli.output import table
from pipeline.device import training_device
from tools import models
from tools.cases import percent
from tools.timing import GAITPIPE

WORK = models.FOLDER / "kth"
LEVEL = ("d1", "d3", "d4")  # the scenarios that are seen from the side


@dataclass(frozen=True)
class Pass:
    person: str
    scenario: str
    number: int

    @property
    def clip(self) -> Path:
        return Path(self.person, f"{self.scenario}-{self.number}.mkv")


Choice = Callable[[Pass], bool]
#: Each protocol's rounds: what to enrol, and what to identify.
PROTOCOLS: dict[str, list[tuple[Choice, Choice]]] = {
    "same clip": [
        (lambda p, s=s: p.scenario == s and p.number <= 2, lambda p, s=s: p.scenario == s and p.number > 2)
        for s in LEVEL
    ],
    "across scenarios": [(lambda p, s=s: p.scenario not in (s, "d2"), lambda p, s=s: p.scenario == s) for s in LEVEL],
    "diagonal": [(lambda p: p.scenario != "d2", lambda p: p.scenario == "d2")],
}


@dataclass(frozen=True)
class Answer:
    person: str
    enrolled: bool
    first: str | None  # the first candidate of the pass's longest track that could be judged
    names: frozenset[str]  # given to any of its tracks


def gaitpipe(*arguments: object) -> list[dict]:
    done = subprocess.run([*GAITPIPE, *map(str, arguments), "--json"], capture_output=True)
    if done.returncode:
        raise click.ClickException(done.stderr.decode())
    return [json.loads(line) for line in done.stdout.splitlines()]


def cut_passes(folder: Path, out: Path) -> list[Pass]:
    passes = []
    with (folder / "passes.csv").open(newline="") as file:
        for clip, rows in groupby(csv.DictReader(file), lambda row: Path(row["clip"])):
            with av.open(str(folder / clip)) as source:
                frames = [frame.to_ndarray() for frame in source.decode(video=0)]
            for row in rows:
                passes.append(Pass(clip.parent.name, clip.stem, int(row["pass"])))
                if not (path := out / passes[-1].clip).exists():
                    _write_lossless(path, frames[int(row["first_frame"]) - 1 : int(row["last_frame"])])
    return passes


def _write_lossless(path: Path, frames: list[np.ndarray]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 25, width=frames[0].shape[1], height=len(frames[0]) * 2 // 3)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "yuv420p")))
        container.mux(stream.encode())


def play(enrol: list[Pass], probes: list[Pass], skeletons: Path, encoder: str) -> Iterator[Answer]:
    with tempfile.TemporaryDirectory() as name:
        people, gallery = Path(name, "people"), Path(name, "gallery.db")
        for one in enrol:
            (people / one.person).mkdir(parents=True, exist_ok=True)
            (people / f"{one.clip}.npz").write_bytes((skeletons / f"{one.clip}.npz").read_bytes())
        gaitpipe("enroll", people, "--gallery", gallery, "--encoder", encoder)
        files = {probe: skeletons / f"{probe.clip}.npz" for probe in probes}
        yield from answers_to(files, gallery, [one.person for one in enrol])


def answers_to(files: dict[Pass, Path], gallery: Path, enrolled: list[str]) -> Iterator[Answer]:
    rows = gaitpipe("identify", *files.values(), "--gallery", gallery)
    for probe, file in files.items():
        judged = [row for row in rows if row["video"] == str(file) and row["candidates"]]
        longest = max(judged, key=lambda row: row["end"] - row["start"], default=None)
        yield Answer(
            probe.person,
            probe.person in enrolled,
            longest and longest["candidates"][0]["name"],
            frozenset(row["identity"] for row in judged if row["identity"]),
        )


def share(answers: list[Answer], holds: Callable[[Answer], bool]) -> str:
    """A percentage, with its 95% interval from resampling people."""
    return f"{percent(list(map(holds, answers)), [answer.person for answer in answers], 1)} of {len(answers)}"


def extracted(folder: Path, pose: str | None, detector: str | None) -> tuple[list[Pass], Path]:
    """The passes, and the folder of their skeletons."""
    passes = cut_passes(folder, WORK / "passes")
    skeletons = WORK / f"skeletons-{pose or 'default'}-{Path(detector or 'default').name}"
    options = [f"--{key}={value}" for key, value in (("pose", pose), ("detector", detector)) if value]
    gaitpipe("extract", WORK / "passes", "--out", skeletons, *options)
    return passes, skeletons


def ablations(work: Path) -> dict[str, str]:
    """The shipped encoder's parts, each finished as an encoder of its own."""
    from gaitmodels.training.calibrate import finish
    from gaitmodels.training.cookbook import load_recipe
    from gaitmodels.training.run import make_trainer

    shipped, recipe = Bundle.load().module(), load_recipe("shipped")
    (untrained := make_trainer(recipe, None, training_device("cpu"))).measure()
    parts = {
        "network": shipped.with_features(0),
        "features": shipped.with_features(1),
        "network at random weights": untrained.encoder.eval().with_features(0),
    }
    files = {name: work / f"{name}.safetensors" for name in parts}
    for name, encoder in parts.items():
        files[name].write_bytes(Bundle.pack(encoder, finish(encoder, recipe).calibration, name).data)
    return {name: str(file) for name, file in files.items()}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--pose", help="Another estimator than the default.")
@click.option("--detector", help="Another detector than the default.")
@click.option("--encoder", default="shipped", show_default=True)
@click.option("--parts", is_flag=True, help="Also rank with each part of the shipped encoder alone.")
def main(folder: Path, pose: str | None, detector: str | None, encoder: str, parts: bool) -> None:
    models.prepare()
    passes, skeletons = extracted(folder, pose, detector)

    def answers(protocol: str, encoder: str, people: list[str]) -> list[Answer]:
        return [
            answer
            for enrol, probe in PROTOCOLS[protocol]
            for answer in play(
                [p for p in passes if enrol(p) and p.person in people], list(filter(probe, passes)), skeletons, encoder
            )
        ]

    everyone = sorted({one.person for one in passes})
    rows = [("rank-1", *PROTOCOLS)]
    for name, file in {encoder: encoder, **(ablations(WORK) if parts else {})}.items():
        rows.append((name, *(share(answers(p, file, everyone), lambda a: a.first == a.person) for p in PROTOCOLS)))
    click.echo(table(rows) + f"\nChance is {100 / len(everyone):.1f}.\n")

    rows = [("half enrolled", "strangers given a name", "enrolled named rightly", "names that are right")]
    middle = len(everyone) // 2
    for protocol in PROTOCOLS:
        both = answers(protocol, encoder, everyone[:middle]) + answers(protocol, encoder, everyone[middle:])
        strangers = share([a for a in both if not a.enrolled], lambda a: bool(a.names))
        groups = ([a for a in both if a.enrolled], [a for a in both if a.names])
        right = (share(group, lambda a: a.names == {a.person}) for group in groups)
        rows.append((protocol, strangers, *right))
    click.echo(table(rows))


if __name__ == "__main__":
    main()
