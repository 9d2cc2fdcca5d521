"""The `gaitpipe` command. Each command parses, calls the library and prints; it imports what it needs when it runs."""

import logging
from typing import Any

import click

from gaitmodels.errors import CallError, GaitpipeError, describe
from pipeline.cli import enroll, evaluate, export, extract, gallery, identify, importing, models, simulate, study, train
from pipeline.cli.output import tell


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (GaitpipeError, OSError) as error:
            tell(f"Error: {describe(error)}")
            ctx.exit(2 if isinstance(error, CallError) else 1)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="gaitpipe")
def main() -> None:
    """Recognise people in video by how they walk.

    \b
      gaitpipe demo
      gaitpipe enroll videos/      (a subfolder per person)
      gaitpipe identify clip.mp4
    """
    logger = logging.getLogger("pipeline")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Messages()]


for _command in (
    simulate.demo,
    extract.extract,
    enroll.enroll,
    identify.identify,
    gallery.gallery,
    importing.import_,
    export.export,
    models.models,
    simulate.simulate,
    train.train,
    evaluate.evaluate,
    study.study,
):
    main.add_command(_command)
