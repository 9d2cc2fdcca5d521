"""Cropping and decoding, which ViTPose and HRNet share, and the checkpoints that they come from."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gaitmodels.errors import GaitpipeError
from pipeline import gpu, runtime
from pipeline.people import sizes
from pipeline.pose.checkpoint import read_tensors
from pipeline.pose.heatmaps import CropsToJoints, Decoder
from pipeline.pose.topdown import Codec
from pipeline.pose.windows import View, Windows
from tests.stand_ins import blotches, own_folders

DECODINGS = ("plain", "dark", "udp", "udp-narrow")
#: In crop pixels. Plain decoding answers in steps of half a cell, which is two pixels, so it can be off by one.
TOLERANCE = {"plain": 1.001, "dark": 0.5, "udp": 0.5, "udp-narrow": 0.5}
FRAME = (640, 480)


def people(count, rng):
    """Boxes from tall to flat and tiny to huge, many across the frame's edges, and joints up to their corners."""
    centres = rng.choice([0, 1, 0.5, 0.3], (count, 2)) * FRAME + rng.normal(0, 10, (count, 2))
    halves = np.exp(rng.uniform(np.log(4), np.log(500), (count, 2)))
    boxes = np.hstack([centres - halves, centres + halves])
    places = rng.uniform(0, 1, (count, 17, 2))
    places[:, :4] = [(0, 0), (0, 1), (1, 0), (1, 1)]
    return boxes, boxes[:, None, :2] + places * sizes(boxes)[:, None]


def ideal_maps(joints, boxes, codec):
    """The Gaussians that training aims for, placed from the box as the makers define it."""
    size = np.array(codec.size)
    width, height = 1.25 * sizes(boxes).T
    span = np.stack([np.maximum(width, height * 3 / 4), np.maximum(height, width * 4 / 3)], 1)[:, None]
    shares = (joints - (boxes[:, None, :2] + boxes[:, None, 2:]) / 2) / span + 0.5
    cells = torch.tensor(shares * (size // 4 - codec.udp), dtype=torch.float32)
    sigma = size[1] / 128
    x, y = (torch.exp(-((torch.arange(size[i] // 4) - cells[..., i, None]) ** 2) / (2 * sigma**2)) for i in (0, 1))
    return y[..., None] * x[..., None, :]


@pytest.mark.parametrize(("size", "count"), [((192, 256), 1000), ((288, 384), 50)])
@pytest.mark.parametrize("decoding", DECODINGS)
def test_ideal_heatmaps_give_their_joints_back(decoding, size, count):
    codec, (boxes, joints) = Codec(size, decoding), people(count, np.random.default_rng(0))
    windows = Windows.around(boxes, size, udp=codec.udp)
    found = windows.to_frame(Decoder(decoding, size[0] // 4, size[1] // 4)(ideal_maps(joints, boxes, codec)).numpy())
    errors = np.abs(found[..., :2] - joints) / windows.steps[:, None]
    assert errors.max() < TOLERANCE[decoding] and errors.mean() < 0.51 and found[..., 2].min() > 0.9


@pytest.mark.parametrize("decoding", DECODINGS)
def test_the_converted_decoder_agrees_also_on_empty_maps(decoding, monkeypatch):
    own_folders(monkeypatch)
    boxes, joints = people(3, np.random.default_rng(1))
    maps, decoder = ideal_maps(joints, boxes, Codec((192, 256), decoding)), Decoder(decoding, 48, 64)
    maps[0, 0], maps[0, 1] = 0, -maps[0, 1] - 1
    network = runtime.Network("decoder-0", lambda: runtime.from_torch(decoder, [maps.numpy()], [maps.shape]))
    [[converted]], plain = network([maps.numpy()]), decoder(maps).numpy()
    assert np.isfinite(converted).all() and np.isfinite(plain).all() and not converted[0, :2, 2].any()
    np.testing.assert_allclose(converted[:, 2:], plain[:, 2:], atol=1e-4)


class Spots(torch.nn.Module):
    """Sees the nose at the blue spot. Of the red and green ones, that further right is every left joint."""

    def __init__(self, udp):
        super().__init__()
        self.udp, self.unused = udp, torch.nn.Parameter(torch.zeros(1))

    def forward(self, pixels):
        maps = torch.nn.functional.interpolate(pixels, (64, 48), mode="bilinear", align_corners=True)
        maps = maps if self.udp else pixels[..., ::4, ::4]
        columns = maps[:, :2].sum(2).argmax(2)[0]
        left, right = (0, 1) if columns[0] > columns[1] else (1, 0)
        return maps[:, [2] + [left, right] * 8]


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize("decoding", DECODINGS[1:])
def test_spots_in_a_frame_come_back_through_crop_and_flip_test(decoding, flip):
    spots = np.array([(41.3, 60.7), (12.6, 101.2), (30.1, 20.4)])
    down, across = np.indices((120, 160))[..., None]
    image = (255 * np.exp(-((across - spots[:, 0]) ** 2 + (down - spots[:, 1]) ** 2) / 40)).round().astype(np.uint8)
    codec = Codec((192, 256), decoding, (0, 0, 0), (1, 1, 1))
    windows = Windows.around(np.array([[-5, 10, 60, 125.0]]), codec.size, udp=codec.udp)
    [joints] = CropsToJoints(Spots(codec.udp), codec, flip=flip)(torch.tensor(View(image, windows, 0).cut()))
    errors = (windows.to_frame(joints.numpy())[0, :, :2] - spots[[2] + [0, 1] * 8]) / windows.steps
    # Without UDP, the makers' shift of one cell leaves the mirrored maps a pixel off, and the mean half of that.
    assert np.abs(errors).max() < (0.6 if flip and not codec.udp else 0.2)


@given(st.integers(0, 10**6), st.booleans())
def test_crops_cut_by_torch_are_those_of_opencv(seed, udp):
    frames = blotches(*FRAME), blotches(300, 200)[::-1]
    windows = Windows.around(people(5, np.random.default_rng(seed))[0], (48, 64), udp=udp)
    views = [View(frames[frame], windows, row) for row, frame in enumerate((0, 0, 1, 0, 1))]
    difference = gpu.cut(views, "cpu").numpy().astype(int) - np.concatenate([view.cut() for view in views])
    assert np.abs(difference).max() <= 1


class Payload:
    def __reduce__(self):
        return exec, ("open('pickle-ran', 'w')",)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_with_numpy_values_loads_and_its_code_does_not_run(zipped):
    meta = {"best": np.float64(0.75), "sigmas": np.ones(17), "epoch": np.int64(210), "hook": Payload(), "ids": {1}}
    content = {"state_dict": {"a.weight": torch.arange(3.0), "step": np.float32(1)}, "meta": meta}
    torch.save(content, "a.pth", _use_new_zipfile_serialization=zipped)
    with torch.serialization.safe_globals([np._core.multiarray.scalar]):  # as another library may have done
        tensors = read_tensors(Path("a.pth"))
        assert np._core.multiarray.scalar in torch.serialization.get_safe_globals()
    assert {name: tensor.tolist() for name, tensor in tensors.items()} == {"a.weight": [0, 1, 2]}
    assert not Path("pickle-ran").exists()
    with pytest.raises(Exception, match="Weights only load failed"):  # nothing stays allowed
        torch.load("a.pth", weights_only=True)


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", "cut", [1, 2]])
def test_what_is_no_checkpoint_is_named(content):
    torch.save(content if isinstance(content, list) else {"a": torch.ones(999)}, "a.pth")
    if not isinstance(content, list):
        Path("a.pth").write_bytes(Path("a.pth").read_bytes()[:3000] if content == "cut" else content)
    with pytest.raises(GaitpipeError, match=r"a\.pth (is not a torch checkpoint|holds no named tensors)"):
        read_tensors(Path("a.pth"))
