import click

from gaitmodels.errors import GaitpipeError, describe
from pipeline.cli import options
from pipeline.cli.output import show, show_json, table, tell


@click.group()
def models() -> None:
    """List and download detectors and pose estimators.

    \b
      gaitpipe models list
    """


@models.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """Show each model's size, licence and published COCO AP, and whether it is on this machine.

    \b
      gaitpipe models list
    """
    from pipeline.models import listing
    from pipeline.weights import models_folder

    entries = listing()
    if as_json:
        for entry in entries:
            show_json(entry)
        return
    rows = [("name", "MB", "licence", "COCO AP", "cached")]
    for entry in entries:
        ap = "-" if entry.coco_ap is None else f"{entry.coco_ap:.1f}"
        size = "-" if entry.megabytes is None else f"{entry.megabytes:g}"
        rows.append((entry.name, size, entry.licence, ap, "yes" if entry.cached else "no"))
    show(table(rows))
    tell(f"Models are kept in {models_folder()}. --pose takes each name, and also mmpose:MODEL.")


@models.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
def fetch(names: tuple[str, ...]) -> None:
    """Download models, so that this machine can work offline.

    A name is what --pose or --detector takes. With none, the default detector and estimator are fetched.

    \b
      gaitpipe models fetch
      gaitpipe models fetch yolo vitpose hrnet-w48
    """
    from pipeline import weights
    from pipeline.models import fetchers

    failed = False
    for name, download in fetchers(names).items():
        try:
            download()
            show(f"{name}: ready")
        except (GaitpipeError, OSError) as error:
            tell(f"Error: {describe(error)}")
            failed = True
    if not (failed or weights.YOLO.path.exists()):
        tell("The default detector is not on this machine. To get it too, run `gaitpipe models fetch yolo`.")
    raise SystemExit(int(failed))
