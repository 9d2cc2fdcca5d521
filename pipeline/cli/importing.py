import re
from collections import Counter
from pathlib import Path

import click

from pipeline.cli import options
from pipeline.cli.output import count, show, show_json, tell

MAX_MESSAGES = 20  # of each kind; a data set can have the same fault thousands of times


def _size(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX\u00d7,]\s*([0-9]{1,9})\s*", text)):
        raise click.BadParameter(f"{text} is no width and height, such as 1920x1080.")
    return int(match[1]), int(match[2])


@click.command("import")
@click.argument("name", metavar="FORMAT")
@click.argument("source", type=options.INPUT)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="Where to write.")
@click.option("--fps", type=float, metavar="F", help="The videos' frame rate.  [default: the files' own times, or 25]")
@click.option(
    "--pose",
    metavar="NAME",
    help="The estimator that made the poses. Only poses of one name are compared.  [default: imported-<format>]",
)
@click.option("--size", metavar="WxH", callback=_size, help="The videos' width and height in pixels.")
@click.option(
    "--joints",
    metavar="ORDER",
    help="Where the files do not settle it: coco18 (OpenPose's), coco17+neck, body25, halpe26, wholebody133, "
    "halpe136, or the index of each COCO-17 joint, with commas between.",
)
@click.option("--retrack", is_flag=True, help="Drop the files' own track ids, and track the poses again.")
@click.option("--crops", is_flag=True, help="mmpose was given crops of people, so keep poses of the whole picture.")
@click.option("--partition", type=options.INPUT, help="A JSON file of the training and the test people, as OpenGait's.")
@click.option("--force", is_flag=True, help="Replace skeleton files that hold something else.")
@options.as_json
def import_(
    name: str,
    source: Path,
    out: Path,
    fps: float | None,
    pose: str | None,
    size: tuple[int, int] | None,
    joints: str | None,
    retrack: bool,
    crops: bool,
    partition: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Turn another tool's poses into skeleton files.

    SOURCE is a file, or a folder whose subfolders are kept. Poses without track ids are tracked. FORMAT is one of:

    \b
      openpose     a JSON file per frame, with 18 or 25 joints
      alphapose    alphapose-results.json
      coco         COCO keypoint results
      mmpose       JSON from its inferencer or its demo
      gaitgraph    GaitGraph's and GaitPT's CSV of a data set
      opengait     a tree of pose pickles; also called fastposegait
      numpy        arrays of shape (frames, joints, 2 or 3)
      csv          what `gaitpipe export --format csv` writes
      grew, gait3d, oumvlp, densegait   these data sets, as they are downloaded

    \b
      gaitpipe import openpose json/ --out skeletons/openpose-25 --fps 30 --size 1920x1080
      gaitpipe import gaitgraph casia-b_pose_test.csv --out skeletons/casia --size 320x240 --pose hrnet-w32
    """
    from tqdm import tqdm

    from pipeline.importing import Importer

    importer = Importer(
        name, fps=fps, pose=pose, size=size, order=joints, retrack=retrack, crops=crops, partition=partition
    )
    statuses: Counter[str] = Counter()
    messages: Counter[bool] = Counter()
    tracks: dict[str, int] = {}  # of each file
    poses, rates = set(), set()
    for result in tqdm(importer(source, out, force=force), unit="sequence", leave=False, disable=None, delay=1):
        statuses[result.status] += 1
        if result.skeletons:
            tracks[result.skeletons] = result.tracks or 0
        poses.add(result.pose)
        rates.add(result.fps)
        if as_json:
            show_json(result)
        if result.message:
            messages[failed := result.status == "failed"] += 1
            if messages[failed] <= MAX_MESSAGES:
                tell(f"Error: {result.message}" if failed else f"{result.skeletons}: {result.message}")
    if untold := sum(max(number - MAX_MESSAGES, 0) for number in messages.values()):
        tell(f"And {count(untold, 'more message')}; --json has them all.")
    if tracks:
        if fps is None and (assumed := rates - {None}):
            tell(f"The files hold no frame rate; {assumed.pop():g} a second is assumed. If that is wrong, give --fps.")
        if not as_json:
            names = " and ".join(sorted(filter(None, poses)))
            states = ", ".join(f"{number} {status}" for status, number in statuses.items())
            total = count(sum(tracks.values()), "track")
            show(f"{count(len(tracks), 'skeleton file')} with {total} of {names} poses in {out} ({states})")
    raise SystemExit(int(statuses["failed"] > 0))
