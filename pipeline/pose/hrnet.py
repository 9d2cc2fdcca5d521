"""HRNet (Sun et al., 2019) from mmpose's checkpoints, on timm's backbone."""

from functools import partial
from pathlib import Path
from typing import Any

from gaitmodels.files import sha256
from gaitmodels.skeleton import JOINTS
from pipeline.device import Device
from pipeline.pose.choice import Choice
from pipeline.pose.topdown import Codec, TopDown


def load(choice: Choice, device: Device) -> TopDown:
    [path], options = choice.fetch(), choice.model.options
    codec = Codec(options["size"], options["decoding"])
    return TopDown(choice, sha256(path), codec, partial(_network, path, options["width"]), device)


def network(width: int) -> Any:
    """At random weights, with its layers named as in mmpose."""
    import timm
    from torch import Tensor, nn

    backbone: Any = timm.create_model(f"hrnet_w{width}", features_only=True, feature_location="", out_indices=(1,))
    del backbone.stage4[-1].fuse_layers[1:]  # only the finest branch is read

    class HRNet(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.backbone = backbone
            self.head = nn.ModuleDict({"final_layer": nn.Conv2d(width, len(JOINTS), 1)})

        def forward(self, pixels: Tensor) -> Any:
            return self.head["final_layer"](self.backbone(pixels)[0])

    return HRNet()


def _network(path: Path, width: int) -> Any:
    from pipeline.pose.checkpoint import fill, read_tensors

    tensors = {
        name.replace("keypoint_head.", "head."): tensor  # as mmpose called it before 1.0
        for name, tensor in read_tensors(path).items()
        if not name.startswith("data_preprocessor.")
    }
    module = network(width)
    fill(module, tensors, path, f"an mmpose checkpoint of HRNet-W{width} with COCO's 17 joints")
    return module
