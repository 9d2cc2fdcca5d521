from pathlib import Path

import click

from pipeline.cli import options
from pipeline.cli.output import count, show, tell


@click.command()
@click.argument("skeleton_file", type=options.INPUT)
@click.option("--format", "name", metavar="FORMAT", required=True, help="One of the formats above.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The file or folder to write.")
@click.option("--force", is_flag=True, help="Replace a text file that holds something else.")
def export(skeleton_file: Path, name: str, out: Path, force: bool) -> None:
    """Write a skeleton file, or a folder of them, in another tool's format.

    \b
      coco       COCO keypoint results, in one JSON file
      csv        a row per track and frame
      mot        MOTChallenge boxes and ids, without joints
      opengait   a tree of pickles for OpenGait and FastPoseGait
      openpose   a folder with a JSON file per frame

    \b
      gaitpipe export skeletons/blazepose/clip.mp4.npz --format csv --out clip.csv
      gaitpipe export skeletons/blazepose/ --format opengait --out tree/
    """
    from tqdm import tqdm

    from pipeline.exporting import exports

    failed, files = False, 0
    for result in tqdm(exports(skeleton_file, name, out, force=force), unit="file", leave=False, disable=None, delay=1):
        failed |= result.status == "failed"
        files += result.files
        if result.message:
            tell(f"Error: {result.message}" if result.status == "failed" else f"{result.skeletons}: {result.message}")
    show(f"{count(files, 'file')} in {out}" if out.is_dir() else f"Wrote {out}." if files else "Wrote nothing.")
    raise SystemExit(int(failed))
