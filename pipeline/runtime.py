"""Runs networks on the CPU through OpenVINO. Each is converted once and kept in the cache folder.

`image_network` chooses between that and `gpu`.
"""

import logging
import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from gaitmodels.errors import GaitpipeError
from gaitmodels.files import atomic
from pipeline.device import CPU, Device
from pipeline.weights import cache_folder

log = logging.getLogger(__name__)

_converting = threading.Lock()


@cache
def _openvino() -> Any:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # importing it reports usage unless this is set first
    import openvino

    return openvino


@cache
def _core() -> Any:
    return _openvino().Core()


def from_torch(module: Any, examples: Sequence[np.ndarray], shapes: Sequence[Sequence[int]]) -> Any:
    """Convert a torch module. A -1 in `shapes` leaves that axis free."""
    import torch

    inputs = tuple(torch.from_numpy(example) for example in examples)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer warns of every shape check that it freezes
        return _openvino().convert_model(module.eval(), example_input=inputs, input=[list(shape) for shape in shapes])


def from_tflite(path: Path, outputs: Sequence[str], pixel_range: tuple[float, float]) -> Any:
    """Read an image model, cut it down to `outputs`, and make it take uint8 pixels."""
    ov = _openvino()
    whole = _core().read_model(path)
    model = ov.Model([whole.output(name).get_node() for name in outputs], whole.get_parameters())
    low, high = pixel_range
    step = (high - low) / 255
    processor = ov.preprocess.PrePostProcessor(model)
    processor.input().tensor().set_element_type(ov.Type.u8)
    processor.input().preprocess().convert_element_type(ov.Type.f32).mean(-low / step).scale(1 / step)
    return processor.build()


class Network:
    """A network that is loaded on first use. Threads that call it at once take turns.

    `key` names the converted model in the cache, so it must change with the weights and with `convert`.
    A `scout` only proposes, for another network to check: it spreads one input over all cores, in 16 bits where
    the CPU has them. The others give each input a core.
    """

    def __init__(self, key: str, convert: Callable[[], Any], *, scout: bool = False) -> None:
        self._key, self._convert, self._scout = key, convert, scout
        self._turn = threading.Lock()

    def __call__(self, inputs: Iterable[Any]) -> list[list[np.ndarray]]:
        """The outputs for each input, in order. Pass a generator, and making an input overlaps running the last."""
        with self._turn:
            requests = self._requests
            running: deque[Any] = deque()
            results = []
            try:
                for item, request in zip(inputs, cycle(requests)):
                    if len(running) == len(requests):
                        results.append(_outputs(running.popleft()))
                    request.start_async(item)
                    running.append(request)
            finally:
                results += [_outputs(request) for request in running]
            return results

    @cached_property
    def _requests(self) -> list[Any]:
        model = self._model()
        streams = 1 if self._scout else _core().get_property("CPU", "RANGE_FOR_STREAMS")[1]
        settings = {"ENABLE_CPU_PINNING": False, "NUM_STREAMS": streams}
        if not self._scout:
            settings["INFERENCE_PRECISION_HINT"] = CPU.precision
        compiled = _core().compile_model(model, "CPU", settings)
        return [compiled.create_infer_request() for _ in range(2 * streams)]

    def _model(self) -> Any:
        ov = _openvino()
        graph = cache_folder() / "converted" / ov.__version__.partition("-")[0] / f"{self._key}.xml"
        with _converting:
            if not graph.exists():
                log.info("Preparing %s for this machine; this is done once.", self._key.rpartition("-")[0])
                # The weights land first, so a graph on disk always has them beside it.
                with atomic(graph) as xml, atomic(graph.with_suffix(".bin")) as weights:
                    ov.serialize(self._convert(), xml, weights)
        try:
            return _core().read_model(graph)
        except RuntimeError as error:
            raise GaitpipeError(f"{graph} is damaged. Delete it, and it is made again.") from error


def image_network(
    key: str, build: Callable[[], Any], device: Device, *, batch: int, size: Sequence[int] = (), scout: bool = False
) -> Callable[[Iterable[Any]], list[list[np.ndarray]]]:
    """The torch module that `build` makes, on `device`. It maps (B, H, W, 3) uint8 images to a tuple of tensors.

    `size` is their width and height, if those are fixed. A GPU takes at most `batch` of them at once.
    """
    if device.batched:
        from pipeline.gpu import BatchedNetwork

        return BatchedNetwork(build, device, batch)
    shape = (1, size[1], size[0], 3) if size else (1, -1, -1, 3)
    example = np.zeros(shape if size else (1, 160, 96, 3), np.uint8)
    return Network(key, lambda: from_torch(build(), [example], [shape]), scout=scout)


def _outputs(request: Any) -> list[np.ndarray]:
    request.wait()
    return [tensor.data.copy() for tensor in request.output_tensors]
