import math
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gaitmodels.errors import CallError, GaitpipeError, describe
from pipeline.addresses import is_address, public
from pipeline.cli import options
from pipeline.cli.output import answers_table, count, progress, show, show_json, sighting, tell

if TYPE_CHECKING:
    from pipeline.identify import Identifier
    from pipeline.live import Sighted

RENDER_SUFFIXES = (".mp4", ".mkv", ".mov")


@click.command()
@click.argument("paths", metavar="CLIP... | STREAM...", nargs=-1, required=True, type=click.Path(readable=False))
@options.gallery
@options.false_match_rate
@click.option(
    "--render",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="OUT.mp4",
    help="Also write the video with skeletons and names.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0.1, 1e6),
    metavar="S",
    help="Watch streams for this long.  [default: until Ctrl-C]",
)
@options.detector
@options.device
@options.fps
@options.as_json
def identify(
    paths: tuple[str, ...], gallery: Path, render: Path | None, seconds: float | None, as_json: bool, **settings: Any
) -> None:
    """Say who is walking in each clip, or live.

    A clip is a video or a skeleton file, or a folder of them. Each track gets a name, or "unknown" and the reason.
    A stream is an RTSP or HTTP address, or camera:N. There, each person is printed once they have walked enough.

    \b
      gaitpipe identify clip.mp4
      gaitpipe identify clip.mp4 --false-match-rate 0.1%
      gaitpipe identify clip.mp4 --render named.mp4
      gaitpipe identify rtsp://user:password@camera.local/stream
    """
    from pipeline.inputs import CLIP_SUFFIXES, find_footage

    if any(map(is_address, paths)):
        if render or not all(map(is_address, paths)):
            raise CallError("Streams take no --render, and no clips beside them.")
        raise SystemExit(int(_watch(paths, _open(gallery, settings), seconds, as_json)))
    if seconds:
        raise CallError("--seconds is for streams and cameras.")
    clips = [
        (path if file == Path(path) else str(file), file, below)
        for path in paths
        for file, below in find_footage(Path(path), CLIP_SUFFIXES)
    ]
    if render:
        _check_render(render, [file for _, file, _ in clips])
    raise SystemExit(int(_identify(clips, _open(gallery, settings), render, as_json)))


def _open(gallery: Path, settings: dict[str, Any]) -> "Identifier":
    from pipeline.identify import Identifier

    identifier = Identifier(gallery, **settings)
    index = identifier.index
    tell(
        f"{gallery}: {count(len(index.names), 'person')}, {index.pose} poses, {index.encoder.name} encoder. "
        f"A name needs {identifier.threshold:.2f}, for a false match rate of {100 * settings['false_match_rate']:g}%."
    )
    return identifier


def _identify(
    clips: list[tuple[str, Path, Path]], identifier: "Identifier", render: Path | None, as_json: bool
) -> bool:
    """Whether a clip failed."""
    from pipeline.cache import remarks

    failed = False
    with closing(identifier.read.each([clip[1:] for clip in clips])) as results:
        for (given, file, _), read in zip(clips, progress(results, len(clips), "clip"), strict=True):
            try:
                skeletons, _ = read.result()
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
    return failed


def _watch(addresses: tuple[str, ...], identifier: "Identifier", seconds: float | None, as_json: bool) -> bool:
    """Whether a stream failed. Ctrl-C is the usual way to end, so whoever is still in view gets their answer."""
    from pipeline.live import follow

    stop = threading.Event()

    def report(answers: Iterator["Sighted"]) -> bool:
        try:
            for answer in answers:
                show_json(answer) if as_json else show(sighting(answer))
        except GaitpipeError as error:
            tell(f"Error: {error}")
            return True
        except BaseException:
            stop.set()
            raise
        return False

    alike = len(set(map(public, addresses))) < len(addresses)  # as are the channels of one recorder
    streams = [follow(own, identifier, stop, f" ({place})" * alike) for place, own in enumerate(addresses, 1)]
    signals: list[int] = []  # a handler that set `stop` could interrupt the holder of its lock
    usual = {kind: signal.signal(kind, lambda own, _: signals.append(own)) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        with ThreadPoolExecutor(len(streams)) as pool:
            running, end = [pool.submit(report, stream) for stream in streams], time.monotonic() + (seconds or math.inf)
            while wait(running, 0.1).not_done:  # on Windows, a signal is handled only between two waits
                if signals or time.monotonic() > end:
                    stop.set()
            return max(own.result() for own in running)
    finally:
        for kind, handler in usual.items():
            signal.signal(kind, handler)


def _check_render(out: Path, clips: list[Path]) -> None:
    from pipeline.inputs import is_skeleton_file
    from pipeline.render import is_rendered

    if len(clips) != 1 or is_skeleton_file(clips[0]):
        raise CallError("--render draws on one video. Give one video, and no skeleton file.")
    if out.exists() and (not is_rendered(out) or out.resolve() == clips[0].resolve()):
        raise CallError(f"{out} exists, and would be lost. Give --render another name.")
    if out.suffix.lower() not in RENDER_SUFFIXES:
        raise CallError(f"--render needs a name that ends in one of: {', '.join(RENDER_SUFFIXES)}.")
