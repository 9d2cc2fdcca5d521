"""mmpose's side of `check_mmpose`, run by mmpose's Python.

    python tools/mmpose_reference.py MODEL FLIP FOLDER

It saves random weights of MODEL with mmengine, as FOLDER/saved.pth, and publishes them with mmpose's script. Then it
loads them and writes the joints of FOLDER/image.png at FOLDER/boxes.npy to FOLDER/joints.npy, and
HRNet's maps to FOLDER/heatmaps.npy.
"""

import os
import runpy
import sys
from pathlib import Path

import mmcv
import numpy as np
import torch


def standardise(layer: torch.nn.Conv2d, inputs: tuple[torch.Tensor]) -> None:
    """Make the heatmaps peak below 1 over a floor near 0, as trained ones do."""
    maps = torch.nn.functional.conv2d(inputs[0], layer.weight)
    scale = 0.1 / maps.std((0, 2, 3))
    layer.weight.data *= scale[:, None, None, None]
    layer.bias.data = 0.1 - scale * maps.mean((0, 2, 3))


def main(name: str, flip: bool, folder: Path) -> None:
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # mmengine needs it, and it reads only the file made here
    runpy.run_path(str(Path(__file__).parents[1] / "pipeline" / "pose" / "mmpose_worker.py"))["import_mmpose"]()
    import mmpose
    from mmengine.config import Config
    from mmengine.logging import MessageHub
    from mmengine.runner.checkpoint import get_state_dict, save_checkpoint
    from mmpose.apis import inference_bottomup, inference_topdown, init_model

    package = Path(mmpose.__file__).with_name(".mim")
    config = Config.fromfile(next(package.rglob(f"{name}.py")))
    config.model.test_cfg.flip_test = flip
    config.dump(str(folder / "config.py"))
    image, boxes = mmcv.imread(folder / "image.png"), np.load(folder / "boxes.npy")

    def infer(model: torch.nn.Module) -> list:
        return (
            inference_topdown(model, image, boxes)
            if config.data_mode == "topdown"
            else inference_bottomup(model, image)
        )

    torch.manual_seed(0)
    model = init_model(config.copy(), None, "cpu")
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):  # one pass then sets its statistics, which keeps the signal alive
            layer.train().momentum = 1
            torch.nn.init.uniform_(layer.weight, 0.2, 0.6)
            torch.nn.init.uniform_(layer.bias, 0, 0.3)
    if "hrnet" in name:
        model.head.final_layer.register_forward_pre_hook(standardise)
    infer(model)

    log = MessageHub.get_current_instance()
    log.update_scalar("loss", 0.1)
    meta = {"dataset_meta": model.dataset_meta, "cfg": config.pretty_text, "best": np.float64(0.7)}
    checkpoint = {"meta": meta, "state_dict": get_state_dict(model), "message_hub": log.state_dict()}
    save_checkpoint(checkpoint, str(folder / "saved.pth"))
    publish = runpy.run_path(str(package / "tools" / "misc" / "publish_model.py"))["process_checkpoint"]
    publish(str(folder / "saved.pth"), str(folder / "published.pth"))

    config.model.test_cfg.output_heatmaps = "hrnet" in name
    results = infer(init_model(config, str(folder / "saved.pth"), "cpu"))
    if "hrnet" in name:
        np.save(folder / "heatmaps.npy", np.array([result.pred_fields.heatmaps.numpy() for result in results]))
    found = [result.pred_instances for result in results]
    np.save(folder / "joints.npy", np.concatenate([np.dstack([one.keypoints, one.keypoint_scores]) for one in found]))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2] == "True", Path(sys.argv[3]))
