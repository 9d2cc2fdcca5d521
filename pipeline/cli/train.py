import shlex
from typing import Any

import click

from gaitmodels.encoders.catalog import MODELS
from pipeline.cli import options
from pipeline.cli.output import count, show, table


@click.command()
@click.option(
    "--model",
    metavar="NAME",
    help=f"{', '.join(MODELS)}.  [default: the recipe's]",
)
@click.option("--data", type=options.INPUT, help="Skeleton files.  [default: the only folder in skeletons/]")
@click.option(
    "--protocol",
    metavar="NAME",
    help="See only its training people, and enrol nobody. --data may then be the data set as it was downloaded. "
    "`gaitpipe evaluate --help` lists them; densegait is one more.",
)
@click.option("--pose", metavar="NAME", help="With --protocol: the estimator, for videos and for OUMVLP-Pose.")
@options.detector
@click.option("--recipe", metavar="NAME_OR_FILE", help="A recipe's name, or a YAML file.  [default: default]")
@click.option("--out", type=options.FOLDER, help="The run folder.  [default: runs/<model>-<n>]")
@click.option("--minutes", type=float, metavar="M", help="The time budget.  [default: 5 on a CPU, 10 on a GPU]")
@click.option("--init", metavar="RUN", help="Fine-tune this run, or `shipped`.")
@click.option("--resume", is_flag=True, help="Go on with --out, or with the latest unfinished run.")
@click.option("--unlabelled", is_flag=True, help="Ignore the subfolders' names: each track is a person of its own.")
@click.option("--seed", type=click.IntRange(0, 2**32), help="[default: the recipe's]")
@click.option("--device", metavar="NAME", help="cpu, cuda or cuda:N.  [default: a GPU if there is one]")
@click.option("--gallery", type=click.Path(dir_okay=False), help="The gallery to make.  [default: gallery.db]")
@click.option("--no-enroll", is_flag=True, help="Make no gallery.")
def train(**settings: Any) -> None:
    """Train an encoder on your skeleton files.

    Each subfolder names a person. It ends by scoring the new encoder beside the shipped one, on walks that it left
    out. If there is no gallery yet, it enrols the people with the better of the two. If it is stopped, the same
    command goes on from its last checkpoint.

    \b
      gaitpipe train
      gaitpipe train --model gaitpt --minutes 30
      gaitpipe train --recipe gaitpt-casia-b --data CASIA-B/ --protocol casia-b-gaitpt
      torchrun --nproc-per-node 4 --no-python gaitpipe train --model vit
    """
    from pipeline import train as training
    from pipeline.gallery import DEFAULT_PATH, Gallery

    result = training.train(**settings, workers=options.workers())
    if result is None:
        return
    gallery = result.gallery
    show(f"Wrote {result.folder}.")
    verdict = "No walk was left out to compare it with the shipped encoder on."
    if comparison := result.validation:
        new = comparison.new
        show(f"On {count(new.walks, 'walk')} that it did not train on, among {count(new.people, 'person')}:")
        rows: list[tuple[str, ...]] = [("encoder", "rank-1", "named rightly", "named wrongly", "strangers named")]
        for name, score in ((str(result.folder), new), ("shipped", comparison.shipped)):
            shares = (f"{hits / score.walks:.0%}" for hits in (score.first, score.right, score.wrong))
            rows.append((name, *shares, f"{score.mistaken} of {score.strangers}" if score.strangers else "-"))
        show(table(rows))
        verdict = f"It {'beat' if new.beats(comparison.shipped) else 'did not beat'} the shipped encoder."
    show(verdict)
    if result.enrolled_with:
        people = count(Gallery(gallery).count(), "person")
        show(f"Enrolled {people} in {gallery}, with the {result.enrolled_with} encoder.")
    elif Gallery(gallery).exists():
        show(f"{gallery} was left as it is.")
    if Gallery(gallery).exists() and result.enrolled_with != str(result.folder):
        words = ["--encoder", str(result.folder), *["--gallery", str(gallery)] * (gallery != DEFAULT_PATH)]
        show(f"To move it to the new encoder: gaitpipe gallery reindex {shlex.join(words)}")
    raise SystemExit(int(result.failed > 0))
