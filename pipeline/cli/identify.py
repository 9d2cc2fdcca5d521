from pathlib import Path
from typing import Any

import click

from gaitmodels.errors import CallError, GaitpipeError, describe
from pipeline.cli import options
from pipeline.cli.output import answers_table, count, progress, show, show_json, tell

RENDER_SUFFIXES = (".mp4", ".mkv", ".mov")


@click.command()
@click.argument("paths", metavar="CLIP...", nargs=-1, required=True, type=click.Path(readable=False))
@options.gallery
@options.false_match_rate
@click.option(
    "--render",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="OUT.mp4",
    help="Also write the video with skeletons and names.",
)
@options.detector
@options.device
@options.fps
@options.as_json
def identify(paths: tuple[str, ...], gallery: Path, render: Path | None, as_json: bool, **settings: Any) -> None:
    """Say who is walking in each clip.

    A clip is a video or a skeleton file, or a folder of them. Each track gets a name, or "unknown" and the reason.

    \b
      gaitpipe identify clip.mp4
      gaitpipe identify clip.mp4 --false-match-rate 0.1%
      gaitpipe identify clip.mp4 --render named.mp4
    """
    from pipeline.cache import remarks
    from pipeline.identify import Identifier
    from pipeline.inputs import CLIP_SUFFIXES, find_footage

    clips = [
        (path if file == Path(path) else str(file), file, below)
        for path in paths
        for file, below in find_footage(Path(path), CLIP_SUFFIXES)
    ]
    if render:
        _check_render(render, [file for _, file, _ in clips])
    identifier = Identifier(gallery, **settings)
    index = identifier.index
    tell(
        f"{gallery}: {count(len(index.names), 'person')}, {index.pose} poses, {index.encoder.name} encoder. "
        f"A name needs {identifier.threshold:.2f}, for a false match rate of {100 * settings['false_match_rate']:g}%."
    )
    identifier.read.prepare(file for _, file, _ in clips)
    failed = False
    for given, file, below in progress(clips, len(clips), "clip"):
        try:
            skeletons, _ = identifier.read(file, below)
        except (GaitpipeError, OSError) as error:
            tell(f"Error: {describe(error)}")
            failed = True
            continue
        answers = identifier.judge(skeletons, given)
        for remark in remarks(skeletons):
            tell(f"{given}: {remark}")
        if as_json:
            for answer in answers:
                show_json(answer)
        elif answers:
            show(f"{given}\n{answers_table(answers)}")
        if render:
            from pipeline.render import render as draw

            draw(file, skeletons, answers, render)
            tell(f"Wrote {render}.")
    raise SystemExit(int(failed))


def _check_render(out: Path, clips: list[Path]) -> None:
    from pipeline.inputs import is_skeleton_file
    from pipeline.render import is_rendered

    if len(clips) != 1 or is_skeleton_file(clips[0]):
        raise CallError("--render draws on one video. Give one video, and no skeleton file.")
    if out.exists() and (not is_rendered(out) or out.resolve() == clips[0].resolve()):
        raise CallError(f"{out} exists, and would be lost. Give --render another name.")
    if out.suffix.lower() not in RENDER_SUFFIXES:
        raise CallError(f"--render needs a name that ends in one of: {', '.join(RENDER_SUFFIXES)}.")
