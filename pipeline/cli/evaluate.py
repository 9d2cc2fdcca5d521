import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipeline.cli import options
from pipeline.cli.output import count, show, table, tell

if TYPE_CHECKING:
    from gaitmodels.evaluation.results import Evaluation, Figure

REPORTS = Path("reports")


@click.command()
@click.argument("run", default="shipped")
@click.option("--data", type=options.INPUT, help="A data set, or videos or skeleton files with a subfolder per person.")
@click.option("--protocol", metavar="NAME", help="See above.  [default: the run's, or else the data set's usual one]")
@click.option("--pose", metavar="NAME", help="For OUMVLP-Pose, and for videos  [default: the run's, or blazepose]")
@options.detector
@options.device
@click.option("--unseen", is_flag=True, help="Leave out the test people whom the run trained on.")
@click.option("--unchecked", is_flag=True, help="Accept an encoder file that has lost its run folder.")
@click.option("--out", type=options.FOLDER, help="A new folder for the report.  [default: reports/<protocol>-<n>]")
@options.as_json
def evaluate(out: Path | None, as_json: bool, **settings: Any) -> None:
    """Measure how well an encoder tells people apart.

    RUN is a folder that `gaitpipe train` wrote, or `shipped`. One that trained on a test person is refused. Videos are
    extracted and a data set's own files are imported, once. The protocols are:

    \b
      any folder   folder (each video against the others), conditions
      CASIA-B      casia-b, casia-b-gaitpt, casia-b-gait-vit
      FVG          fvg, fvg-gaitnet, fvg-gait-vit
      GREW         grew, grew-gaitpt, grew-distractors
      Gait3D       gait3d, gait3d-gaitpt
      OUMVLP-Pose  oumvlp

    \b
      gaitpipe evaluate --data videos/
      gaitpipe evaluate runs/gaitpt-1 --data CASIA-B/ --protocol casia-b-gaitpt
    """
    from gaitmodels.evaluation import submission
    from gaitmodels.files import make_folder
    from gaitmodels.training.folder import new_folder
    from pipeline import evaluate as evaluating
    from pipeline.studies.report import write_report

    if out and out.exists() and any(out.iterdir()):
        raise click.BadParameter(f"{out} is not empty.", param_hint="--out")
    result = evaluating.evaluate(**settings, workers=options.workers())
    show(json.dumps(result.summary()) if as_json else _tables(result))
    for note in result.notes:
        tell(note)
    for reason in result.faults[:5]:
        tell(f"Error: {reason}")
    out = out or new_folder(result.protocol, REPORTS)
    make_folder(out)
    if result.submission:
        tell(f"Wrote GREW's submission, {submission.save(result.submission, out)}.")
    tell(f"The report is {write_report(result, out / 'report.html')}.")
    raise SystemExit(int(bool(result.faults)))


def _tables(result: "Evaluation") -> str:
    from gaitmodels.evaluation.results import FIGURES

    people = count(result.people, "person") + ", all simulated" * result.simulated
    lines = [
        f"{result.encoder} on {result.data}, with {result.pose} poses, under the protocol {result.protocol}.",
        f"{count(result.probes, 'probe')} of {people}. {count(result.walks, 'walk')} used, "
        f"{len(result.left_out)} left out.",
        *(f"  {number}: {reason}" for reason, number in result.reasons.items()),
    ]
    rows = {f"rank-1 {name}": figure for name, figure in result.conditions.items()}
    rows |= {FIGURES[key]: figure for key, figure in result.figures.items()}
    header = ("%", "encoder", "95% interval", "proportions", "chance")
    lines += ["", table([header, *((name, *_cells(figure)) for name, figure in rows.items())])]
    if views := sorted({view for own in result.views.values() for view in own}):
        by_view = (
            (name or "all", *(_percent(own[view].value if view in own else None) for view in views))
            for name, own in result.views.items()
        )
        lines += ["", table([("rank-1 by view", *views), *by_view])]
    return "\n".join(lines)


def _cells(figure: "Figure") -> tuple[str, ...]:
    value, low, high, chance, baseline = map(_percent, vars(figure).values())
    return value, f"{low}-{high}", baseline, chance


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.{2 if 0 < share < 0.001 else 1}f}"
