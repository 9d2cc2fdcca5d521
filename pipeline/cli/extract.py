import re
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from pipeline.cli import options
from pipeline.cli.output import count, progress, show, show_json, tell


def _shard(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (numbers := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)):
        raise click.BadParameter(f"give I/N, such as 3/10, not {text!r}.")
    return int(numbers[1]), int(numbers[2])


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=options.INPUT)
@click.option("--pose", metavar="NAME", help=f"The pose estimator: {options.POSES}")
@options.detector
@options.device
@click.option(
    "--precision",
    type=click.Choice(["auto", "f32"]),
    help="auto uses 16 bits where the device has them and the quality holds.  [default: auto]",
)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="Where to write.  [default: skeletons/<pose>]"
)
@options.fps
@click.option("--max-fps", type=float, metavar="F", help="Estimate at most this many frames a second.  [default: 30]")
@click.option("--force", is_flag=True, help="Replace skeleton files that are damaged or were made with other settings.")
@click.option("--ray", metavar="ADDRESS", help="Spread the videos over a Ray cluster: HOST:PORT, auto or local.")
@click.option("--shard", metavar="I/N", callback=_shard, help="Do one of N shares. Count from 0 or from 1.")
@options.as_json
def extract(
    paths: tuple[Path, ...],
    out: Path | None,
    force: bool,
    ray: str | None,
    shard: tuple[int, int] | None,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Turn videos into skeleton tracks.

    Each video gets one skeleton file, and is skipped while that file is up to date.

    \b
      gaitpipe extract videos/
      gaitpipe extract clip.mp4 --pose vitpose --out tracks/
      gaitpipe extract videos/ --shard 3/10
      gaitpipe extract videos/ --ray head:6379
    """
    from pipeline import cache
    from pipeline.cluster import videos
    from pipeline.extract import Extractor

    keywords = {key: value for key, value in chosen.items() if value is not None}
    extractor = Extractor(**keywords)
    jobs = cache.plan(paths, extractor, out, force=force)
    if shard:
        everything, jobs = len(jobs), videos.shard(jobs, *shard, out)
        tell(f"Shard {shard[0]}/{shard[1]} has {len(jobs)} of {count(everything, 'video')}.")
    if ray is None:
        results = cache.run(jobs, extractor, force=force)
    else:
        results = videos.run(jobs, extractor, keywords, ray, force=force)
    failed = False
    with closing(results):
        for result in progress(results, len(jobs), "video"):
            failed |= result.status == "failed"
            if as_json:
                show_json(result)
            elif result.tracks is not None:
                show(f"{result.video}: {count(result.tracks, 'track')} in {result.skeletons} ({result.status})")
            if result.message:
                tell(f"Error: {result.message}" if result.status == "failed" else f"{result.video}: {result.message}")
    raise SystemExit(int(failed))
