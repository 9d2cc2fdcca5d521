"""Small networks and recipes, for tests of training."""

import sys
from pathlib import Path

import torch
import yaml
from safetensors.torch import save_file

from gaitmodels import ranks
from gaitmodels.training.cookbook import load_recipe
from gaitmodels.training.run import Data, make_trainer
from pipeline.packing import packed, skeleton_files

#: Options of torchrun, for two processes on this machine.
LOOPBACK = ["--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
_NARROW = {"width": 32, "depth": 1, "heads": 2, "hidden": 64}
_SKELETONS = {"patch_height": 4, "patch_width": 64}
SMALL = {
    "strider": {"width": 32, "depth": 1},
    "gaitpt": {"width": 8, "depth": 1, "heads": 1},
    "gaitformer": _NARROW,
    "vit": {**_NARROW, **_SKELETONS, "head_width": 16},
    "cait": {**_NARROW, **_SKELETONS, "head_width": 16, "class_depth": 1},
    "t2t": {**_NARROW, "head_width": 16},
    "twins": {"widths": [16, 16, 32, 32], "heads": 1, "head_width": 16, "patch_height": 8},
    "crossformer": {"widths": [16, 16, 32, 32], "patch_height": 8},
}


def recipe(model="strider", name="r.yaml", **sections):
    """Writes a recipe that trains in a second, and returns its name. `sections` are laid over its own."""
    values = {
        "encoder": {"model": model, "options": SMALL[model], "frames": 32, "features": 0},
        "schedule": {"steps": 6},
        "validation": {"checks": 1},
        "trial": {"cameras": 1, "people": 6},
    }
    for key, value in sections.items():
        values[key] = {**values.get(key, {}), **value} if isinstance(value, dict) else value
    Path(name).write_text(yaml.safe_dump(values))
    return name


def trainer(name, folder=None, model=None):
    """With its statistics measured, ready for a step."""
    settings = load_recipe(name, model)
    data = None
    if folder:
        store = packed(Path(folder), skeleton_files(Path(folder)), settings.encoder.cleaning, settings.labelled)
        data = Data(Path(folder), store, settings)
    result = make_trainer(settings, data, torch.device("cpu"))
    result.measure()
    return result


if __name__ == "__main__":  # under torchrun: the first step's gradients and statistics, for each recipe
    trainers = {name: trainer(name, sys.argv[1]) for name in sys.argv[2:]}
    for one in trainers.values():  # compiled alone first, as a GPU does to time its steps
        one.network = torch.compile(one.network, backend="eager")
        state = one.state()
        one.backward(one.batches(0), 0)
        one.load(state)
    with ranks.together(torch.device("cpu"), b"."):
        for name, one in trainers.items():
            one.backward(one.batches(0), 0)
            gradients = {key: p.grad for key, p in one.model.named_parameters() if p.grad is not None}
            save_file({**one.state(), **gradients}, f"{name}.{ranks.rank()}")
