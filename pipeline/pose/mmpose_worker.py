"""The program that `openmmlab` starts in mmpose's own environment. It imports nothing of gaitpipe.

It is asked for a config, then to load tensors into that model, and then for the people of one frame after another.
"""

# mypy: disable-error-code="import-not-found, import-untyped"
from __future__ import annotations  # mmpose is often installed under Python 3.8

import json
import os
import sys
from typing import IO, Any

MIN_SCORE = 0.2  # whole-frame models list faint guesses beside each person


def import_mmpose() -> None:
    import mmcv

    # mmdet 3.3 refuses mmcv 2.2.0 by its number alone, and that is the one build for today's torch.
    version = mmcv.__version__
    mmcv.__version__ = "2.1.0" if version == "2.2.0" else version
    import mmpose.apis  # noqa: F401

    mmcv.__version__ = version


class Estimator:
    def find(self, zoo: str | None = None, config: str | None = None) -> dict[str, Any]:
        from mmengine.config import Config
        from mmpose.apis.inferencers import Pose2DInferencer

        if zoo:
            # mmengine looks names up only inside an inferencer, whose constructor would also download and unpickle.
            index = Pose2DInferencer.__new__(Pose2DInferencer)
            index.scope = "mmpose"
            self.config, checkpoint = index._load_model_from_metafile(zoo)
        else:
            self.config, checkpoint = Config.fromfile(config), None
        settings = repr((self.config.model, self.config.test_dataloader.dataset.pipeline))
        return {"checkpoint": checkpoint, "settings": settings}

    def load(self, tensors: str, checkpoint: str, device: str) -> dict[str, Any]:
        import numpy as np
        import torch
        from mmpose.apis import init_model

        if not (device.startswith("cuda") and torch.cuda.is_available()):  # this torch may be a CPU build
            device = "cpu"
        self.model = init_model(self.config, None, device)
        with np.load(tensors) as arrays:
            report = self.model.load_state_dict({name: torch.from_numpy(arrays[name]) for name in arrays}, strict=False)
        if report.missing_keys:
            raise ValueError(f"{checkpoint} does not fit the config: it lacks {report.missing_keys[0]}")
        self.top_down = self.config.get("data_mode", "topdown") == "topdown"
        names = self.model.dataset_meta["keypoint_id2name"]
        given = self.model.test_cfg.get("output_keypoint_indices") or sorted(names)
        return {"top_down": self.top_down, "joints": [names[index] for index in given]}

    def estimate(self, requests: IO[bytes], shape: list[int], boxes: list[list[float]]) -> dict[str, Any]:
        import numpy as np
        from mmpose.apis import inference_bottomup, inference_topdown

        bgr = np.frombuffer(requests.read(int(np.prod(shape))), np.uint8).reshape(shape)[..., ::-1].copy()
        if self.top_down:
            results = inference_topdown(self.model, bgr, np.array(boxes, np.float32))
        else:
            results = inference_bottomup(self.model, bgr)
        people = []
        for found in (result.pred_instances for result in results):
            rows = np.dstack([found.keypoints[..., :2], found.keypoint_scores])
            sure = np.asarray(found.get("bbox_scores", np.ones(len(rows)))) > MIN_SCORE
            people += rows[sure].tolist()
        return {"people": people}


def main() -> None:
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # mmengine logs to stdout
    try:
        import_mmpose()
    except Exception as error:  # a wrong mix of versions fails in any way
        print(json.dumps({"missing": str(error)}), file=answers, flush=True)
        return
    estimator = Estimator()
    for line in requests:
        request = json.loads(line)
        try:
            if "shape" in request:
                answer = estimator.estimate(requests, **request)
            else:
                answer = estimator.load(**request) if "tensors" in request else estimator.find(**request)
        except Exception as error:
            answer = {"error": " ".join(str(error).split())[:300] or type(error).__name__}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
