from typing import Any

import click

from pipeline.cli import options
from pipeline.cli.output import show, show_json, table, tell


def _pairs(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    """`--ap` has a number after each name, and `--only` a list."""
    found: dict[str, Any] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not (name and value):
            raise click.BadParameter(f"give {parameter.metavar}, not {text}.")
        if parameter.name == "ap":
            found[name] = click.FloatRange(0, 100)(value, parameter, context)
        else:
            found.setdefault(name, []).extend(level.strip() for level in value.split(","))
    return found


@click.command()
@click.argument("name")
@click.argument("data", required=False, type=options.INPUT)
@click.option("--protocol", metavar="NAME", help="As for `evaluate`.  [default: the paper's for the data set]")
@click.option("--pose", "poses", metavar="NAME", multiple=True, help="An estimator to extract the videos with.")
@click.option("--detector", "detectors", metavar="NAME", multiple=True, help="One, or one per --pose.  [default: yolo]")
@click.option("--skeletons", multiple=True, type=options.INPUT, help="Another arm: poses of the same walks.")
@click.option("--ap", metavar="ARM=AP", multiple=True, callback=_pairs, help="An arm's COCO AP, where none is known.")
@click.option("--pretrain", multiple=True, type=options.INPUT, help="A data set to pretrain on, without its labels.")
@click.option("--zero-shot", is_flag=True, help="Train nothing on DATA.")
@click.option("--encoder", metavar="RUN", help="The one that is tried zero-shot.  [default: shipped]")
@click.option("--model", "models", metavar="NAME", multiple=True, help="In place of the study's.")
@click.option("--recipe", metavar="NAME_OR_FILE", help="In place of the study's; `small` tries it in minutes.")
@click.option("--steps", type=click.IntRange(1), metavar="N", help="In place of the recipe's or the study's.")
@click.option("--seeds", type=click.IntRange(1), metavar="N", help="How often each cell is repeated.")
@click.option("--folds", type=click.IntRange(2), metavar="N", help="Groups of people, where no protocol divides them.")
@click.option("--only", metavar="AXIS=LEVEL,...", multiple=True, callback=_pairs, help="Run only these cells.")
@click.option(
    "--memory",
    type=click.FloatRange(0.1, 1e6),
    metavar="GB",
    help="What a run on a CPU may take, on Linux, before its cell is left blank.  [default: most of what is free]",
)
@click.option("--device", metavar="NAME", help="cpu, cuda or cuda:N.  [default: a GPU if there is one]")
@click.option("--ray", metavar="ADDRESS", help="Spread the runs over a Ray cluster: HOST:PORT, auto or local.")
@click.option("--out", type=options.FOLDER, default="studies", show_default=True, help="For the runs and the report.")
@options.as_json
def study(as_json: bool, **settings: Any) -> None:
    """Compare estimators, models or settings, and write a report.

    DATA is a data set, or videos or skeleton files with a subfolder per person. The same command goes on where it was
    stopped, and finished runs are reused. NAME is a YAML file, or one of:

    \b
      pose             pose estimators, on the same walks and splits
      benchmark        GaitPT beside GaitFormer
      stages           GaitPT with some of its stages
      partitions       GaitPT's groups of limbs
      architectures    five vision transformers: from scratch, zero-shot and fine-tuned
      upsampling       how their input is widened
      patches          ViT's and CaiT's patch sizes
      data-efficiency  accuracy against the number of training walks

    \b
      gaitpipe study pose videos/ --pose openpose --pose vitpose
      gaitpipe study stages CASIA-B/ --pose vitpose --protocol casia-b-gaitpt
      gaitpipe study architectures CASIA-B/ --pretrain DenseGait/ --pretrain GREW/
    """
    from pipeline.studies import runner

    result = runner.study(**settings, workers=options.workers())
    if as_json:
        for cell in result.cells:
            show_json(cell)
    else:
        show("\n\n".join(f"{own.title}\n{table(own.as_text())}" for own in result.tables))
    for warning in result.warnings:
        tell(warning)
    tell(f"The report is {result.page}.")
    raise SystemExit(int(result.failed))
