"""Weights that stand in for the released ones, which the tests cannot count on."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import torch

from pipeline import weights
from pipeline.device import Device

#: A tiny ViTPose in the hub's layout, which knows drawn side views. `tools/fit_stand_in.py` trains it.
VITPOSE = Path(__file__).with_name("stand_in")
#: The GPU's code, on the CPU.
TORCH = Device("cpu", batched=True, precision="f32")
HALF = Device("cpu", batched=True, precision="f16")


def own_folders(monkeypatch):
    """Give the test a models folder and a cache of its own, with what the others have fetched and converted."""
    for variable, shared, name in (
        ("GAITPIPE_MODELS", weights.models_folder(), "models"),
        ("GAITPIPE_CACHE", weights.cache_folder() / "converted", "cache/converted"),
    ):
        own = Path(".gaitpipe", name).absolute()
        if shared.is_dir():
            shutil.copytree(shared, own, copy_function=lambda source, link: Path(link).symlink_to(source))
        monkeypatch.setenv(variable, str(own if name == "models" else own.parent))


def install_vitpose(monkeypatch):
    """Make `--pose vitpose` find the stand-in, as if it had been downloaded."""
    own_folders(monkeypatch)
    shutil.copytree(VITPOSE, weights.models_folder() / "vitpose-base-simple")


def stir(module, seed=0):
    """Random weights in every layer, at a scale that keeps the signal alive, so that a misplaced one shows."""
    torch.manual_seed(seed)
    with torch.no_grad():
        for name, tensor in module.state_dict().items():
            if tensor.ndim > 1:
                tensor.normal_(0, 0.3 if "position" in name else (1.5 / tensor[0].numel()) ** 0.5)
            elif tensor.is_floating_point():
                tensor.uniform_(*((0.5, 1) if name.endswith(("weight", "var")) else (-0.1, 0.1)))
    return module.eval()


def blotches(width, height, seed=0):
    """A colourful picture with no two places alike."""
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 12, width // 12, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
