"""`extract`, `train` and `identify` as typed, in an empty folder of KTH walks, scored on passes that were left out.

    python -m tools.bench_train_kth FOLDER [--model NAME]

FOLDER is as for tools.bench_kth. docs/training.md describes the protocol.
"""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import av
import click

from pipeline.cli.output import table
from tools import models
from tools.bench_kth import Answer, Pass, answers_to, cut_passes, gaitpipe, share
from tools.timing import GAITPIPE

ENROLLED, OTHER_PLACE = 9, "d4"


def as_mp4(source: Path, path: Path) -> Path:
    """Without loss."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        size = {"width": old.streams.video[0].cctx.width, "height": old.streams.video[0].cctx.height}
        stream = new.add_stream("libx264", 25, {"qp": "0"}, **size)
        for frame in old.decode(video=0):
            new.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(), "yuv420p")))
        new.mux(stream.encode())
    return path


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--model", "names", multiple=True, default=("gaitpt", "strider"), show_default=True)
def main(folder: Path, names: tuple[str, ...]) -> None:
    models.prepare()
    cut = models.FOLDER / "kth" / "passes"
    passes = cut_passes(folder, cut)
    people = sorted({one.person for one in passes})[:ENROLLED]
    given = [one for one in passes if one.person in people and one.scenario != OTHER_PLACE and one.number <= 2]
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        files = {
            one: as_mp4(cut / one.clip, Path("videos" if one in given else "clips", one.clip).with_suffix(".mp4"))
            for one in passes
        }
        gaitpipe("extract", "videos/")
        gaitpipe("extract", "clips/", "--out", "probes")
        probes = {one: Path("probes", *file.parts[1:]).with_suffix(".mp4.npz") for one, file in files.items()}
        probes = {one: file for one, file in probes.items() if one not in given}
        rows = [("encoder", "rank-1", "named", "rank-1 in d4", "named in d4", "wrong names", "strangers named")]
        for model in names:
            Path("gallery.db").unlink(missing_ok=True)
            start = time.perf_counter()
            subprocess.run([*GAITPIPE, "train", "--model", model], check=True)
            click.echo(f"train took {time.perf_counter() - start:.0f} s.")
            subprocess.run([*GAITPIPE, "identify", files[next(iter(probes))]], check=True)
            for encoder in (f"runs/{model}-1", *["shipped"] * (model == names[-1])):
                shutil.copy("gallery.db", "trial.db")
                reindex = ["gallery", "reindex", "--encoder", encoder, "--gallery", "trial.db"]
                subprocess.run([*GAITPIPE, *reindex], check=True)
                rows.append(
                    (encoder, *scores(dict(zip(probes, answers_to(probes, Path("trial.db"), people), strict=True))))
                )
        os.chdir(folder)
    click.echo(table(rows))


def scores(answers: dict[Pass, Answer]) -> list[str]:
    known = [answer for answer in answers.values() if answer.enrolled]
    cells = []
    for elsewhere in (False, True):
        own = [a for one, a in answers.items() if a.enrolled and (one.scenario == OTHER_PLACE) == elsewhere]
        cells += [share(own, lambda a: a.first == a.person), share(own, lambda a: a.names == {a.person})]
    strangers = [answer for answer in answers.values() if not answer.enrolled]
    return [*cells, share(known, lambda a: bool(a.names - {a.person})), share(strangers, lambda a: bool(a.names))]


if __name__ == "__main__":
    main()
