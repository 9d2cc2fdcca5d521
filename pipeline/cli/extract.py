from contextlib import closing
from pathlib import Path

import click

from pipeline.cli import options
from pipeline.cli.output import count, progress, show, show_json, tell


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=options.INPUT)
@click.option("--pose", metavar="NAME", help=f"The pose estimator: {options.POSES}")
@options.detector
@options.device
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="Where to write.  [default: skeletons/<pose>]"
)
@options.fps
@click.option("--max-fps", type=float, metavar="F", help="Estimate at most this many frames a second.  [default: 30]")
@click.option("--force", is_flag=True, help="Replace skeleton files that are damaged or were made with other settings.")
@options.as_json
def extract(
    paths: tuple[Path, ...],
    pose: str | None,
    detector: str | None,
    device: str | None,
    out: Path | None,
    fps: float | None,
    max_fps: float | None,
    force: bool,
    as_json: bool,
) -> None:
    """Turn videos into skeleton tracks.

    Each video gets one skeleton file, and is skipped while that file is up to date.

    \b
      gaitpipe extract videos/
      gaitpipe extract clip.mp4 --pose vitpose --out tracks/
    """
    from pipeline import cache
    from pipeline.extract import MAX_FPS, Extractor
    from pipeline.pose import DEFAULT_POSE

    max_fps = MAX_FPS if max_fps is None else max_fps
    extractor = Extractor(pose or DEFAULT_POSE, detector, fps=fps, max_fps=max_fps, device=device)
    jobs = cache.plan(paths, extractor, out, force=force)
    failed = False
    with closing(cache.run(jobs, extractor, force=force)) as results:
        for result in progress(results, len(jobs), "video"):
            failed |= result.status == "failed"
            if as_json:
                show_json(result)
            elif result.tracks is not None:
                show(f"{result.video}: {count(result.tracks, 'track')} in {result.skeletons} ({result.status})")
            if result.message:
                tell(f"Error: {result.message}" if result.status == "failed" else f"{result.video}: {result.message}")
    raise SystemExit(int(failed))
