"""Options that several commands share."""

from pathlib import Path
from typing import Any

import click

from pipeline.addresses import CAMERA, is_address, public


class _Input(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if is_address(str(value)) and not CAMERA.fullmatch(str(value)):  # any other error would show a password
            self.fail(f"{public(str(value))} is not a file. Only `gaitpipe identify` reads streams.", param, ctx)
        return super().convert(value, param, ctx)


#: Whether it exists is checked when its turn comes, so that one bad input does not stop the others.
INPUT = _Input(path_type=Path, readable=False)
FOLDER = click.Path(file_okay=False, path_type=Path)

POSES = (
    "blazepose, yolo, vitpose, hrnet, openpose, mmpose:MODEL, another name from `gaitpipe models list`, or NAME:PATH "
    "for your own weights. Add +flip to a ViTPose or HRNet name for the flip test.  [default: blazepose]"
)


def workers() -> int:
    """Processes for reading many files."""
    from pipeline.runtime import cores

    return min(cores(), 16)


def share(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        raise ValueError(f"{text!r} is neither a share such as 0.001 nor a percentage such as 0.1%.") from None


gallery = click.option(
    "--gallery",
    type=click.Path(dir_okay=False, path_type=Path),
    default="gallery.db",
    show_default=True,
    help="The gallery file.",
)
detector = click.option(
    "--detector",
    metavar="NAME_OR_FILE",
    help="yolo, another YOLO such as yolo11s, a YOLO .pt file, or blazepose.  "
    "[default: yolo, or blazepose if its weights cannot be downloaded]",
)
device = click.option("--device", metavar="NAME", help="cpu, cuda, cuda:N or mps.  [default: cuda if there is one]")
fps = click.option(
    "--fps", type=float, metavar="F", help="The videos' true frame rate, where their timestamps are wrong or missing."
)
false_match_rate = click.option(
    "--false-match-rate",
    type=share,
    default="1%",
    show_default=True,
    metavar="RATE",
    help="The share of strangers' tracks that may be given a name, such as 0.001 or 0.1%.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
seed = click.option(
    "--seed", type=click.IntRange(0, 2**32), default=1, show_default=True, help="Another seed gives other people."
)
