"""Footage as a fixed camera gives it: one walker, long empty spells, long files, many short ones. See `tools.bench`."""

import shutil
import sys
from pathlib import Path
from statistics import median

import click

from gaitmodels.formats import native
from pipeline import weights
from pipeline.enroll import enroll
from tools import footage
from tools.bench_extract import in_new_process
from tools.timing import GAITPIPE, markdown, process

#: Ultralytics' command, with its analytics off.
YOLO = "from pipeline.detect.yolo import import_ultralytics as i; i(); import ultralytics.cfg as c; c.entrypoint()"


def beside_ultralytics(out: Path, rounds: int) -> str:
    walker, empty = footage.one_walker(), footage.mostly_empty()
    rows = [("720p", "gaitpipe", "Baseline", "Ratio")]

    def add(title: str, ours: float, theirs: float) -> None:
        rows.append((title, f"{ours:.2f} s", f"{theirs:.1f} s", f"**{theirs / ours:.1f}x**"))

    # The baseline's time does not depend on what it sees, so it runs on one of the long videos.
    *theirs, their_long = in_new_process("baseline", 640, [walker] * (2 + rounds) + [empty[0][0]], out)[1:]
    for side, note in (("blazepose", ""), ("blazepose f32", ", in f32")):
        seconds = in_new_process(side, 640, [walker] * (2 + rounds) + [video for video, _ in empty], out)[1:]
        add(f"One walker for 5 s{note}", median(seconds[:rounds]), median(theirs))
        add(f"50 s with a walker for 5 s, the slowest of three{note}", max(seconds[rounds:]), their_long)
        for video, (start, end) in empty:
            tracks = native.load(out / f"{side}-{video.name}.npz").tracks
            if len(tracks) != 1 or not start - 0.1 < tracks[0].start < tracks[0].end - 4 < end - 3.9:
                raise click.ClickException(f"The walker of {video} was missed or split.")

    for person in (0, 1):
        enroll(footage.one_walker(person, 1), out / "two.db", name=f"walker-{person}")
    ours = (*GAITPIPE, "identify", walker, "--gallery", out / "two.db")
    options = (
        f"model={weights.YOLO.path}",
        f"source={walker}",
        "tracker=bytetrack.yaml",
        "save=False",
        f"project={out}",
    )
    turns = [
        [process(*own).seconds for own in (ours, (sys.executable, "-c", YOLO, "track", *options))] for _ in range(3)
    ]
    add("`gaitpipe identify` and `yolo track` on 5 s, as whole processes", *map(median, zip(*turns, strict=True)))
    return markdown(rows)


def growth(out: Path) -> str:
    walker, many = footage.one_walker(), out / "many"
    many.mkdir()
    for number in range(20):
        shutil.copy(walker, many / f"{number}.mp4")
    inputs = {"10 s": footage.repeated(walker, 2), "100 s": footage.repeated(walker, 20), "20 files of 5 s": many}
    costs = [process(*GAITPIPE, "extract", path, "--out", out / title) for title, path in inputs.items()]
    rows = [("`gaitpipe extract`", "Time", "Ratio", "Peak memory", "Ratio")]
    for title, cost in zip(inputs, costs, strict=True):
        time, memory = cost.seconds / costs[0].seconds, cost.megabytes / costs[0].megabytes
        rows.append((title, f"{cost.seconds:.1f} s", f"{time:.1f}", f"{cost.megabytes:.0f} MB", f"{memory:.2f}"))
    return markdown(rows)
