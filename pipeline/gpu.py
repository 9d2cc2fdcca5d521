"""Runs networks through torch, in large batches. It is meant for a GPU, and the tests run it on the CPU device."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gaitmodels.errors import GaitpipeError
from pipeline.device import Device
from pipeline.pose.windows import View
from pipeline.threads import Pooled

_building = threading.Lock()  # loading weights changes settings of the whole of torch for a while


class BatchedNetwork:
    """Called like `runtime.Network`. The inputs of threads that call it at once share its batches.

    An input is a (1, H, W, 3) image, or a `View`, which is cut on the device. Only the `network` inside the
    module that `build` makes is put in half precision, so that decoding keeps all its digits.
    """

    def __init__(self, build: Callable[[], Any], device: Device, batch: int) -> None:
        self._build, self._device, self._batch = build, device, batch
        self._pooled = Pooled(self._run)

    def __call__(self, inputs: Iterable[Any]) -> list[list[np.ndarray]]:
        return self._pooled(list(inputs))

    @cached_property
    def _module(self) -> nn.Module:
        with _building:
            module = self._build().eval()
        if self._device.precision == "f16":
            module.network.half()
        return module.to(self._device.name)

    def _run(self, inputs: list[Any]) -> list[list[np.ndarray]]:
        rows_by_shape = defaultdict(list)
        for row, item in enumerate(inputs):
            rows_by_shape[item.shape].append(row)
        results: dict[int, list[np.ndarray]] = {}
        for rows in rows_by_shape.values():
            while rows:
                now = rows[: self._batch]
                try:
                    results.update(zip(now, self._forward([inputs[row] for row in now]), strict=True))
                    rows = rows[len(now) :]
                except torch.OutOfMemoryError as error:
                    if len(now) == 1:
                        raise GaitpipeError(f"{self._device.name} is out of memory. Give --device cpu.") from error
                    self._batch = len(now) // 2
        return [results[row] for row in range(len(inputs))]

    def _forward(self, inputs: list[Any]) -> list[list[np.ndarray]]:
        module, device, count = self._module, self._device.name, len(inputs)
        with torch.inference_mode():
            images = cut(inputs, device) if isinstance(inputs[0], View) else _upload(np.concatenate(inputs), device)
            # cuDNN plans every layer again for each new shape, so batches come in few sizes.
            padded = min(1 << (count - 1).bit_length(), self._batch)
            outputs = module(torch.cat([images, images.new_zeros(padded - count, *images.shape[1:])]))
            arrays = [output[:count].float().cpu().numpy() for output in outputs]
        return [[array[row : row + 1] for array in arrays] for row in range(count)]


def cut(views: Sequence[View], device: str) -> Tensor:
    """(N, height, width, 3) uint8, as `View.cut` gives them. A frame is sent once for all its people."""
    width, height = views[0].windows.size
    # grid_sample puts the picture's outer edges at -1 and 1.
    units = 2 / np.array([view.image.shape[1::-1] for view in views])
    corners = np.array([view.windows.corners[view.row] + 0.5 for view in views]) * units - 1
    steps = np.array([view.windows.steps[view.row] for view in views]) * units
    corner, step = _upload(np.array([corners, steps], np.float32), device)[:, :, None, None]
    pixels = torch.meshgrid(torch.arange(width, device=device), torch.arange(height, device=device), indexing="xy")
    grids = corner + step * torch.stack(pixels, -1)  # (N, height, width, xy)
    frames = [list(own) for _, own in groupby(views, lambda view: id(view.image))]
    crops = []
    for own, grid in zip(frames, grids.split([len(own) for own in frames]), strict=True):
        frame = _upload(own[0].image, device).permute(2, 0, 1)[None].float()
        crops.append(functional.grid_sample(frame, grid.flatten(0, 1)[None], align_corners=False)[0])
    return torch.cat(crops, 1).unflatten(1, (-1, height)).permute(1, 2, 3, 0).round().to(torch.uint8)


def _upload(array: np.ndarray, device: str) -> Tensor:
    return torch.from_numpy(np.require(array, requirements=("C", "W"))).to(device)
