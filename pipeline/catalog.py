"""Every detector and pose estimator that has a name: its files, and what its makers report."""

import re
from dataclasses import dataclass, field
from typing import Any

from pipeline import weights
from pipeline.weights import Hub, ModelFile, Url


@dataclass(frozen=True)
class Model:
    name: str
    family: str  # its module in `pipeline.pose`, whose `load(choice, device)` makes the estimator
    files: tuple[ModelFile, ...] = ()
    megabytes: float | None = None  # roughly
    ap: float | None = None  # of keypoints on COCO val2017
    options: dict[str, Any] = field(default_factory=dict)  # what the family cannot tell from the files
    flips: bool = False  # whether it has a flip test
    maker: str = ""  # as `module:name`, where that is not `family:load`


def _yolo(stem: str, megabytes: float | None = None, ap: float | None = None) -> Model:
    file = weights.YOLO if stem == "yolo" else ModelFile(f"{stem}.pt", "", "AGPL-3.0", weights.ultralytics(stem))
    return Model(stem, "yolo", (file,), megabytes, ap, maker="yolo:YoloPose")


def _vitpose(name: str, repository: str, megabytes: float, ap: float) -> Model:
    files = (
        ModelFile(f"{repository}/{file}", "", "Apache-2.0", Hub(f"usyd-community/{repository}", file))
        for file in ("config.json", "preprocessor_config.json", "model.safetensors")
    )
    return Model(name, "vitpose", tuple(files), megabytes, ap, flips=True)


def _hrnet(name: str, width: int, height: int, decoding: str, release: str, ap: float) -> Model:
    codec = "" if decoding == "plain" else f"{decoding}-"
    config = f"td-hm_hrnet-w{width}_{codec}8xb{64 if width == 32 else 32}-210e_coco-{height}x{height * 3 // 4}"
    folder = "https://download.openmmlab.com/mmpose/v1/body_2d_keypoint/topdown_heatmap/coco"
    options = {"width": width, "size": (height * 3 // 4, height), "decoding": decoding}
    file = openmmlab(f"{folder}/{config}-{release}.pth")
    return Model(name, "hrnet", (file,), 115 if width == 32 else 255, ap, options, flips=True)


def mmpose(zoo: str | None = None) -> Model:
    """One of mmpose's model zoo, or else the user's own config."""
    return Model(f"mmpose-{zoo}" if zoo else "mmpose", "mmpose", options={"zoo": zoo}, maker="openmmlab:MMPose")


def openmmlab(address: str) -> ModelFile:
    """OpenMMLab puts the start of a checkpoint's SHA-256 in its name, before the date."""
    name = address.rpartition("/")[2]
    start = re.search(r"-([0-9a-f]{8})_\d{8}\.pth$", name)
    return ModelFile(name, start[1] if start else "", "Apache-2.0", Url(address))


_MODELS = (
    Model("blazepose", "blazepose", (weights.BLAZEPOSE_LANDMARKS, weights.BLAZEPOSE_DETECTOR), 9),
    _yolo("yolo", 6, 50.0),
    _yolo("yolo11s-pose", 20, 58.9),
    _yolo("yolo11m-pose", 42, 64.9),
    _yolo("yolo11l-pose", 52, 66.1),
    _yolo("yolo11x-pose", 118, 69.5),
    _yolo("yolo26n-pose", 6, 57.2),
    _yolo("yolo26s-pose", 21, 63.0),
    _yolo("yolo26m-pose", 43, 68.8),
    _yolo("yolo26l-pose", 52, 70.4),
    _yolo("yolo26x-pose", 115, 71.6),
    _vitpose("vitpose", "vitpose-base-simple", 344, 75.5),
    _vitpose("vitpose-small", "vitpose-plus-small", 133, 75.8),
    _vitpose("vitpose-base", "vitpose-base", 360, 75.8),
    _vitpose("vitpose-plus-base", "vitpose-plus-base", 502, 77.0),
    _vitpose("vitpose-large", "vitpose-plus-large", 1700, 78.6),
    _vitpose("vitpose-huge", "vitpose-plus-huge", 3600, 79.4),
    _hrnet("hrnet", 32, 256, "plain", "81c58e40_20220909", 74.9),
    _hrnet("hrnet-w32-dark", 32, 256, "dark", "0e00bf12_20220914", 75.7),
    _hrnet("hrnet-w32-udp", 32, 256, "udp", "73ede547_20220914", 76.2),
    _hrnet("hrnet-w32-384", 32, 384, "plain", "ca5956af_20220909", 76.1),
    _hrnet("hrnet-w48", 48, 256, "plain", "0e67c616_20220913", 75.6),
    _hrnet("hrnet-w48-384", 48, 384, "plain", "c161b7de_20220915", 76.7),
    _hrnet("hrnet-w48-384-dark", 48, 384, "dark", "39c3c381_20220916", 77.2),
    _hrnet("hrnet-w48-384-udp", 48, 384, "udp", "70d7ab01_20220913", 77.3),
    Model("openpose", "openpose", (weights.OPENPOSE,), 209, maker="openpose:OpenPose"),
)
MODELS = {model.name: model for model in _MODELS}

#: What the makers call some of them.
ALIASES = {
    "yolo11n-pose": "yolo",
    "vitpose-base-simple": "vitpose",
    "vitpose-plus-small": "vitpose-small",
    "vitpose-plus-large": "vitpose-large",
    "vitpose-plus-huge": "vitpose-huge",
    "hrnet-w32": "hrnet",
}


def find(name: str) -> Model | None:
    """The listed model of that name, or another of Ultralytics' releases."""
    name = name.lower()
    if re.fullmatch(r"yolo((v8|11|26)[nsmlx](-pose)?|12[nsmlx])(\.pt)?", name):
        name = name.removesuffix(".pt")
        return MODELS.get(ALIASES.get(name, name)) or _yolo(name)
    return MODELS.get(ALIASES.get(name, name))
