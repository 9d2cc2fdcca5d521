from pathlib import Path
from typing import Any

import click

from pipeline.cli import options
from pipeline.cli.output import count, people_table, progress, show, show_json, tell


@click.command()
@click.argument("paths", metavar="FOLDER | --name NAME CLIP...", nargs=-1, required=True, type=options.INPUT)
@click.option("--name", help="Whose the clips are. Without it, each subfolder of FOLDER names a person.")
@click.option(
    "--track", "tracks", type=int, multiple=True, metavar="N", help="Take this track of the clip; repeatable."
)
@options.gallery
@click.option("--encoder", metavar="RUN", help="For a new gallery: a folder from `train`.  [default: shipped]")
@click.option("--pose", metavar="NAME", help=f"For a new gallery: {options.POSES}")
@options.detector
@options.device
@options.fps
@options.as_json
def enroll(paths: tuple[Path, ...], name: str | None, gallery: Path, as_json: bool, **settings: Any) -> None:
    """Add people to the gallery.

    A clip is a video or a skeleton file. The name goes to its one clear walker, on every pass.
    Clips with no clear walker are left out and listed. At the end it says who needs more walking, and which
    new clips look more like someone else.

    \b
      gaitpipe enroll videos/
      gaitpipe enroll --name ann monday.mp4 tuesday.mp4
      gaitpipe enroll --name ann crowd.mp4 --track 2
    """
    from pipeline.enroll import enrolments, find_clips
    from pipeline.gallery import Gallery, clean_name
    from pipeline.review import resemblances

    clips = find_clips(paths, name)
    statuses, names, before = [], set(), Gallery(gallery).latest()
    for result in progress(enrolments(clips, gallery, **settings), len(clips), "clip"):
        statuses.append(result.status)
        if result.name and result.status in ("ok", "duplicate"):
            names.add(clean_name(result.name))
        if as_json:
            show_json(result)
        elif result.status == "ok":
            show(f"{result.clip}: {count(result.walks, 'walk')} of {result.name}")
        elif result.status == "duplicate":
            show(f"{result.clip}: already enrolled as {result.name}")
        if result.status == "failed":
            tell(f"Error: {result.message}")
        elif result.message:
            tell(f"{result.clip}{' was left out' * (result.status == 'left out')}: {result.message}")
    taken = statuses.count("ok") + statuses.count("duplicate")
    if taken:
        tell(people_table(Gallery(gallery).people(names)))
        for odd in resemblances(gallery, before) if "ok" in statuses else ():
            tell(f"{odd.clip} looks more like {odd.other} than like {odd.name}. Check whose it is.")
        tell(f"Took {taken} of {count(len(clips), 'clip')}. {gallery} has {count(Gallery(gallery).count(), 'person')}.")
    else:
        tell("Nobody was enrolled.")
    raise SystemExit(int("failed" in statuses or not taken))
