"""HRNet and the mmpose adapter beside real mmpose, at random weights that mmpose itself saved.

    GAITPIPE_MMPOSE_PYTHON=mmpose-env/bin/python python -m tools.check_mmpose

docs/estimators.md has the install. It takes a few minutes, and fails if the joints disagree.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import cv2
import numpy as np
import torch

from gaitmodels.formats import native
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.walkers import Walkers
from gaitmodels.skeleton import bounding_boxes
from pipeline import catalog
from pipeline.cli.output import table
from pipeline.pose import deal, load_estimator
from pipeline.pose.heatmaps import Decoder
from pipeline.pose.openmmlab import PYTHON
from pipeline.pose.windows import Windows
from pipeline.studio.figure import Look
from pipeline.studio.stage import Actor, Shot
from pipeline.video import write_video
from tools import models
from tools.timing import GAITPIPE

#: Ours, and whether with the flip test. Together they have every width, size and decoding.
HRNETS = {"hrnet": False, "hrnet-w32-dark": True, "hrnet-w32-udp": False, "hrnet-w48": True, "hrnet-w48-384-udp": True}
#: For the adapter alone: a model with no heatmaps, which also has more joints than COCO, and a whole-frame one.
OTHERS = {"rtmpose-t_8xb1024-700e_body8-halpe26-256x192": True, "rtmo-s_8xb32-600e_coco-640x640": False}
TOLERANCE = 0.25  # pixels, or cells for the decoder


def reference(config: str, flip: bool, folder: Path) -> np.ndarray:
    script = Path(__file__).with_name("mmpose_reference.py")
    command = [os.environ.get(PYTHON, sys.executable), str(script), config, str(flip), str(folder)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"mmpose failed. Is {PYTHON} set?\n{done.stderr[-2000:]}")
    return np.load(folder / "joints.npy")[:, :17]


def on_their_maps(theirs: np.ndarray, boxes: np.ndarray, name: str, folder: Path) -> tuple[np.ndarray, float]:
    """Which of mmpose's joints lie within a cell of their map's top, and our decoder's largest difference in cells.

    Random maps are mostly ridges and saddles, where DARK and UDP take a long step that a grey level of rounding in the
    crop decides. So the whole way is compared at true peaks, and the decoder alone at every joint.
    """
    options, maps = catalog.MODELS[name].options, np.load(folder / "heatmaps.npy")
    udp = options["decoding"] == "udp"
    windows = Windows.around(boxes, options["size"], udp=udp)
    size = np.array(maps.shape[:1:-1])
    cells = (theirs[..., :2] - windows.corners[:, None]) / windows.spans[:, None] * (size - udp)
    ours = Decoder(options["decoding"], *size.tolist())(torch.tensor(maps)).numpy()[..., :2] * (size - udp)
    tops = np.stack(np.unravel_index(maps.reshape(*maps.shape[:2], -1).argmax(2), maps.shape[2:])[::-1], -1)
    return np.abs(cells - tops).max(-1) < 1, np.abs(ours - cells.clip(-1, size)).max()


def extracted(pose: str, folder: Path) -> int:
    """How many poses `gaitpipe extract` writes for the clip."""
    arguments = ["extract", str(folder / "clip.mp4"), "--pose", pose, "--out", str(folder), "--force", "--device=cpu"]
    subprocess.run([*GAITPIPE, *arguments], check=True, capture_output=True)
    return sum(len(track.times) for track in native.load(folder / "clip.mp4.npz").tracks)


@click.command(help=__doc__)
def main() -> None:
    models.prepare()
    rng = np.random.default_rng(0)
    shot = Shot([Actor(Walkers.sample(1, Dice(0)), Look.sample(rng))], 0.2)
    image = next(iter(shot)).image // 2 + cv2.resize(rng.integers(0, 128, (36, 64, 3), np.uint8), shot.size)
    boxes = np.float32([bounding_boxes(shot.joints[0, 0]), [-30, 200, 260, 330], [520, -10, 650, 250]])
    cases = [(catalog.MODELS[name].files[0].name.rpartition("-")[0], flip, name) for name, flip in HRNETS.items()]
    rows = [("mmpose's model", "ours", "joints", "pixels apart: median", "most", "confidence", "decoder", "extracted")]
    agree = True
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["GAITPIPE_CACHE"] = temporary
        for config, flip, name in [*cases, *((config, flip, None) for config, flip in OTHERS.items())]:
            folder = Path(temporary, config)
            write_video(folder / "clip.mp4", shot)
            cv2.imwrite(str(folder / "image.png"), image[..., ::-1])
            np.save(folder / "boxes.npy", boxes)
            theirs = reference(config, flip, folder)
            if config.startswith("rtmo"):
                theirs = deal(theirs, boxes := np.hstack([theirs[:3, :, :2].min(1), theirs[:3, :, :2].max(1)]))
            published, saved = next(folder.glob("published*.pth")), folder / "saved.pth"
            poses = {"mmpose": f"mmpose:{config},{published}"}
            if name:
                ours = name + "+flip" * flip
                poses = {ours: f"{ours}:{published if flip else saved}"}
            if name == "hrnet":
                poses["mmpose"] = f"mmpose:{folder / 'config.py'},{saved}"
            peaks, decoder = on_their_maps(theirs, boxes, name, folder) if name else (True, 0.0)
            compared = (theirs[..., 2] > 0) & peaks
            for label, pose in poses.items():
                joints = load_estimator(pose)([image], [boxes])
                apart = np.linalg.norm(joints[..., :2] - theirs[..., :2], axis=-1)[compared]
                figures = [*np.quantile(apart, (0.5, 1)), np.abs(joints[..., 2] - theirs[..., 2].clip(0, 1)).max()]
                count = extracted(pose, folder)
                agree &= decoder < TOLERANCE
                agree &= figures[1] < TOLERANCE and figures[2] < 0.01 and count == shot.frames and compared.sum() >= 10
                shown = (f"{compared.sum()} of {compared.size}", *(f"{figure:.4f}" for figure in figures))
                rows.append(
                    (config, label, *shown, "-" if label == "mmpose" else f"{decoder:.4f}", f"{count} of {shot.frames}")
                )
    click.echo(table(rows))
    raise SystemExit(not agree)


if __name__ == "__main__":
    main()
