"""ViTPose (Xu et al., 2022) and ViTPose++ (Xu et al., 2023): transformers' network, from a folder as the hub has it."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any

from gaitmodels.errors import GaitpipeError
from gaitmodels.skeleton import JOINTS
from pipeline.device import Device
from pipeline.pose.choice import Choice, fingerprint
from pipeline.pose.topdown import Codec, TopDown

COCO_EXPERT = 0


def load(choice: Choice, device: Device) -> TopDown:
    files = choice.fetch()
    folder = files[0].parent
    return TopDown(choice, fingerprint(files), _codec(folder), partial(_network, folder), device)


def _codec(folder: Path) -> Codec:
    processor = folder / "preprocessor_config.json"
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if config["model_type"] != "vitpose":
            raise ValueError(f"its model type is {config['model_type']}")
        height, width = config["backbone_config"].get("image_size", (256, 192))
        pixels = json.loads(processor.read_bytes()) if processor.exists() else {}
        mean, spread = tuple(pixels.get("image_mean", Codec.mean)), tuple(pixels.get("image_std", Codec.spread))
        return Codec((width, height), "udp-narrow", mean, spread)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise GaitpipeError(f"The JSON files in {folder} do not describe a ViTPose model: {error}.") from error


def _network(folder: Path) -> Any:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import torch
    from safetensors.torch import load_file
    from transformers import VitPoseConfig, VitPoseForPoseEstimation
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        config: Any = VitPoseConfig.from_json_file(folder / "config.json")
        if config.num_labels != len(JOINTS):
            raise ValueError(f"it has {config.num_labels}")
        config.backbone_config.num_experts = 1
        tensors = _fold_expert(load_file(folder / "model.safetensors"))
        loaded: Any = VitPoseForPoseEstimation.from_pretrained(
            None, config=config, state_dict=tensors, dtype=torch.float32, output_loading_info=True
        )
        model, report = loaded
        if odd := sorted({*report["missing_keys"], *report["unexpected_keys"]}):
            raise ValueError(f"its weights and config.json disagree on {odd[0]}")
    except Exception as error:  # a checkpoint can fail to load in any way
        reason = str(error).strip().partition("\n")[0]
        raise GaitpipeError(f"{folder} is not a ViTPose model of COCO's 17 joints: {reason}") from error

    class Heatmaps(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, pixels: torch.Tensor) -> Any:
            return self.model(pixels).heatmaps

    return Heatmaps()


def _fold_expert(tensors: dict[str, Any]) -> dict[str, Any]:
    """Make ViTPose++ a plain ViTPose. An expert gives a block's last channels, and transformers would run all six."""
    import torch

    folded = {name: tensor for name, tensor in tensors.items() if ".experts." not in name}
    for name, tensor in tensors.items():
        if (shared := name.replace(f".experts.{COCO_EXPERT}.", ".fc2.")) != name:
            folded[shared] = torch.cat([tensors[shared], tensor])
    return folded
