"""The GPU's code, run on the CPU device beside OpenVINO's."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from pathlib import Path

import numpy as np
import pytest
import torch

from gaitmodels.errors import GaitpipeError
from gaitmodels.formats import native
from gaitmodels.skeleton import body_height
from pipeline import cache, device, gpu, weights
from pipeline.detect import yolo
from pipeline.extract import Extractor
from pipeline.pose.heatmaps import CropsToJoints
from pipeline.pose.openpose_network import Body, FramesToLimbs
from pipeline.pose.topdown import Codec
from pipeline.pose.windows import View, Windows
from pipeline.threads import Pooled
from tests import stand_ins
from tests.cast import encode, gaitpipe, grey
from tests.stand_ins import HALF, TORCH


def test_the_default_is_a_gpu_only_where_torch_can_use_one(monkeypatch):
    monkeypatch.setattr(device, "_has_driver", lambda: True)
    assert device._usable("cpu") and not device._usable("cuda:99")
    for usable, wanted in ((True, device.Device("cuda", True, "f16")), (False, device.CPU)):
        monkeypatch.setattr(device, "_usable", lambda _, usable=usable: usable)
        assert device.choose_device().name == wanted.name and device.choose_device("CPU", "f32") == device.CPU
    assert "cannot use cuda:1" in gaitpipe("extract", "a.mp4", "--device", "cuda:1", status=2).stderr
    assert "cpu, cuda" in gaitpipe("extract", "a.mp4", "--device", "tpu", status=2).stderr


def test_videos_extracted_together_in_batches_match_the_cpu_path(ann_frames, ann_skeletons, monkeypatch):
    stand_ins.install_vitpose(monkeypatch)
    clips = [encode("a.mp4", ann_frames[30:46]), Path("absent.mp4"), encode("b.mp4", ann_frames[50:60])]
    batched, plain = Extractor("vitpose", device=TORCH), Extractor("vitpose", device="cpu")
    results = list(cache.run(cache.plan(clips, batched), batched))
    assert [(result.video, result.tracks) for result in results] == [("a.mp4", 1), ("absent.mp4", None), ("b.mp4", 1)]
    for result in results[::2]:
        [ours], [theirs] = native.load(result.skeletons).tracks, plain(result.video).tracks
        assert ours.frames.tolist() == theirs.frames.tolist()
        # The boxes differ a little, since people are followed several frames ahead.
        errors = np.linalg.norm(ours.keypoints[..., :2] - theirs.keypoints[..., :2], axis=-1)
        assert np.median(errors / body_height(theirs.keypoints[..., :2])[:, None]) < 0.01


def test_yolo_in_half_precision_agrees_with_openvino(ann_frames, ann_skeletons):
    views = [(ann_frames[0], ann_skeletons.tracks[0].boxes[0, :4])]
    [half], [full] = (yolo.YoloDetector("", weights.YOLO.path, on).follow(views) for on in (HALF, device.CPU))
    np.testing.assert_allclose(half.keypoints, full.keypoints, atol=1)


def test_stopping_early_writes_no_part_of_a_video(monkeypatch):
    extractor = Extractor(detector="blazepose", device=TORCH)
    clips, began = [encode("short.mp4", grey(1)), encode("long.mp4", grey(300, (32, 32)))], threading.Event()
    extract, rows = Extractor.__call__, Extractor.rows

    def paused_midway(self, path, cancel, **options):
        def batches(*arguments, **more):
            for batch in rows(self, *arguments, **more):
                yield batch
                began.set()
                assert cancel.wait(60)

        if path.name == "short.mp4":
            assert began.wait(60)
        else:
            (self := copy(self)).rows = batches
        return extract(self, path, cancel, **options)

    monkeypatch.setattr(Extractor, "__call__", paused_midway)
    results = cache.run(cache.plan(clips, extractor), extractor)
    assert next(results).status == "ok"
    results.close()
    assert [path.name for path in Path("skeletons/blazepose").iterdir()] == ["short.mp4.npz"]


def test_no_tensor_is_left_behind_on_the_cpu():
    """torch's meta device refuses to mix with the CPU, as a GPU does, and computes nothing."""
    windows = Windows.around(np.float32([[0, 0, 50, 90]]), (32, 64), udp=True)
    crops = gpu.cut([View(grey(1)[0], windows, 0)] * 2, "meta")
    modules = [FramesToLimbs(Body()), yolo._load(weights.YOLO.path, 1)]
    for decoding in ("plain", "dark", "udp"):
        modules.append(CropsToJoints(torch.nn.Conv2d(3, 17, 4, 4), Codec((32, 64), decoding), flip=True))
    for module in modules:
        module.network.half()
        module.to("meta")
    modules[1].network.model[-1].stride = [16, 32]  # YOLO reads these values, and meta keeps none
    assert all(module(crops)[0].is_meta for module in modules)


class Cramped(torch.nn.Module):
    """Gives each image's first value, and has memory for only so many at once."""

    def __init__(self, room):
        super().__init__()
        self.room = room

    def forward(self, images):
        if len(images) > self.room:
            raise torch.OutOfMemoryError
        return (images[:, 0, 0, 0],)


def test_batches_shrink_until_they_fit_and_keep_their_order():
    images = [np.full((1, 2, 2 + number % 2, 3), number, np.uint8) for number in range(23)]
    assert [found.item() for [found] in gpu.BatchedNetwork(lambda: Cramped(3), TORCH, 16)(images)] == list(range(23))
    with pytest.raises(GaitpipeError, match="out of memory"):
        gpu.BatchedNetwork(lambda: Cramped(0), TORCH, 16)(images)


@pytest.mark.parametrize("fails", [False, True])
def test_calls_that_wait_share_one_batch(fails):
    batches, busy = [], threading.Event()

    def work(items):
        batches.append(sorted(items))
        busy.set()
        while len(batches) == 1 and pooled._waiting.qsize() < 2:
            time.sleep(0.001)
        if fails and len(batches) == 2:
            raise KeyError
        return [-item for item in items]

    pooled = Pooled(work)
    with ThreadPoolExecutor(3) as pool:
        first = pool.submit(pooled, [1])
        busy.wait()
        others = [pool.submit(pooled, items) for items in ([2, 3], [4])]
    assert batches == [[1], [2, 3, 4]] and first.result() == [-1]
    if fails:
        assert all(isinstance(call.exception(), KeyError) for call in others)
    else:
        assert [call.result() for call in others] == [[-2, -3], [-4]]
