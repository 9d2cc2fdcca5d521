"""An estimator or an encoder is one file and one line, tried on a copy of the code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.formats import native
from tests.cast import encode
from tests.trainee import recipe

ROOT = Path(__file__).resolve().parent.parent
ESTIMATOR = """
import numpy as np

class Middle:
    name, weights = "middle", "0"

    def __call__(self, images, boxes):
        middles = np.concatenate(boxes).reshape(-1, 2, 2).mean(1)
        return np.column_stack([middles, np.ones(len(middles))])[:, None].repeat(17, 1)

def load(choice, device):
    return Middle()
"""
ENCODER = """
from torch import nn

class Flat(nn.Sequential):
    def __init__(self, frames: int, *, embedding: int = 16) -> None:
        super().__init__(nn.Flatten(), nn.Linear(frames * 17 * 3, embedding))
        self.embedding = embedding
"""
COMMANDS = """
import sys
from pipeline.cli import main

for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as end:
        assert not end.code, command
"""


def add(file, text, catalog, after, line):
    Path("code", file).write_text(text)
    before = Path("code", catalog).read_text("utf-8")
    Path("code", catalog).write_text(before.replace(after, after + line, 1), "utf-8")


def test_one_file_and_one_line(ann_frames, simulated):
    for package in ("pipeline", "gaitmodels"):
        shutil.copytree(ROOT / package, Path("code", package), ignore=shutil.ignore_patterns("configs"))
    shutil.copytree(ROOT / "configs", "code/gaitmodels/configs")
    add("pipeline/pose/middle.py", ESTIMATOR, "pipeline/catalog.py", "_MODELS = (\n", 'Model("middle", "middle"),\n')
    add(
        "gaitmodels/encoders/flat.py", ENCODER, "gaitmodels/encoders/catalog.py", "MAKERS = {\n", '"flat": "flat:Flat",'
    )
    encode("a.mp4", ann_frames[40:44])
    shutil.copytree(simulated, "people", ignore=shutil.ignore_patterns("person-[3-6]"))
    own = recipe(schedule={"steps": 1}, encoder={"options": {"embedding": 8}}, trial={"people": 2, "whiten": False})
    commands = [
        "models list",
        "extract a.mp4 --pose middle",
        f"train --model flat --data people --recipe {own} --no-enroll",
    ]
    environment = os.environ | {"PYTHONPATH": str(Path("code").absolute())}
    result = subprocess.run(
        [sys.executable, "-c", COMMANDS, *commands], env=environment, capture_output=True, text=True
    )
    assert not result.returncode and "\nmiddle " in result.stdout, result.stderr
    [track] = native.load("skeletons/middle/a.mp4.npz").tracks
    assert (track.keypoints == track.keypoints[:, :1]).all()
    assert Bundle.load("runs/flat-1").spec.model == "flat"
