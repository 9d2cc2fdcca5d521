from pathlib import Path

import click

from pipeline.cli import options
from pipeline.cli.output import answers_table, count, progress, show, tell


@click.command()
@click.option("--out", type=options.FOLDER, default="demo", show_default=True, help="Where to write the videos.")
@options.seed
@options.detector
def demo(out: Path, seed: int, detector: str | None) -> None:
    """See it work, on simulated people.

    It draws three walkers and enrols them. Then it identifies a clip that has them in other clothes, and a stranger.

    \b
      gaitpipe demo
    """
    from pipeline.studio.demo import run

    result = run(out, seed, detector)
    show(answers_table(result.answers))
    tell(
        f"Named {result.named} of {count(result.enrolled, 'enrolled walker')} rightly, "
        f"and gave {count(result.wrong, 'wrong name')}. The annotated video is {result.video}.\n"
        "These people are simulated. This shows that the parts work together; real footage is harder."
    )


@click.command()
@click.option("--people", type=click.IntRange(1, 1_000_000), required=True, metavar="N")
@click.option("--out", type=options.FOLDER, required=True, help="A new folder.")
@click.option("--walks", type=click.IntRange(2, 100), help="Per person, two to an outfit.  [default: 4]")
@click.option("--layout", type=click.Choice(["casia-b", "fvg"]), help="Use this data set's walks, views and names.")
@click.option("--views", type=click.IntRange(2, 11), metavar="N", help="How many of CASIA-B's.  [default: all 11]")
@click.option("--video", is_flag=True, help="Draw videos in place of skeleton files.")
@options.seed
def simulate(
    people: int, out: Path, walks: int | None, layout: str | None, views: int | None, video: bool, seed: int
) -> None:
    """Make a labelled data set of simulated walkers.

    \b
      gaitpipe simulate --people 100 --out simulated/
      gaitpipe simulate --people 3 --out videos/ --video
      gaitpipe simulate --people 20 --out casia/ --layout casia-b
    """
    from pipeline.studio import layouts
    from pipeline.studio.dataset import write_people, write_takes

    if (walks and layout) or (views and layout != "casia-b"):
        raise click.UsageError("A --layout has its own walks, and only casia-b has --views.")
    if layout:
        takes = layouts.takes(layout, people, views)
        files, total = write_takes(out, takes, seed, video=video), len(takes)
    else:
        files, total = write_people(out, people, walks or 4, seed, video=video), people * (walks or 4)
    written = sum(1 for _ in progress(files, total, "walk"))
    tell(f"Wrote {count(written, 'walk')} of {count(people, 'person')}, all simulated, to {out}.")
