"""Runs networks on the CPU through OpenVINO. Each is converted once and kept in the cache folder.

`image_network` chooses between that and `gpu`.
"""

import logging
import os
import queue
import tempfile
import threading
import warnings
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gaitmodels.errors import MAKE_ROOM, GaitpipeError
from gaitmodels.files import atomic
from pipeline.device import Device
from pipeline.weights import cache_folder

log = logging.getLogger(__name__)

_PARTS = ("graph.xml", "graph.bin")
_starting, _converting = threading.Lock(), threading.Lock()


@cache
def _openvino() -> Any:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # importing it reports usage unless this is set first
    import openvino

    # Its first view of a tensor fills a C++ static, and lets go of the GIL meanwhile. A second thread would take the
    # GIL and wait for that static, and both would wait for ever. So that view is made here, by one thread at a time.
    with _starting:
        openvino.Tensor(np.zeros(1, np.uint8)).data.copy()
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


def cpu_precision() -> str:
    """bf16 where the CPU has instructions for it, and else f32."""
    return "bf16" if _core().get_property("CPU", "INFERENCE_PRECISION_HINT") == _openvino().Type.bf16 else "f32"


def cores() -> int:
    """How many this process may use."""
    return int(_core().get_property("CPU", "RANGE_FOR_STREAMS")[1])


class Network:
    """A network that is loaded on first use. Several threads may call it at once.

    `key` names the converted model in the cache, so it must change with the weights and with `convert`.
    With `spread`, one input at a time has all the cores. Otherwise each input has one.
    """

    def __init__(self, key: str, convert: Callable[[], Any], *, precision: str = "f32", spread: bool = False) -> None:
        self._key, self._convert, self._precision, self._spread = key, convert, precision, spread
        self._loading = threading.Lock()
        self._idle: queue.SimpleQueue[Any] | None = None

    def __call__(self, inputs: Iterable[Any]) -> list[list[np.ndarray]]:
        """The outputs for each input, in order. Pass a generator, and making an input overlaps running the last."""
        running: deque[Any] = deque()
        results = []

        def finish() -> Any:
            running[0].wait()
            results.append([tensor.data.copy() for tensor in running[0].output_tensors])
            return running.popleft()

        try:
            for item in inputs:
                try:
                    # Only a thread that holds no request waits for another's, so none waits for ever.
                    running.append(self.load().get(block=not running))
                except queue.Empty:
                    running.append(finish())
                running[-1].start_async(item)
            while running:
                self.load().put(finish())
        finally:
            for request in running:
                with suppress(RuntimeError):  # it is being raised already
                    request.wait()
                self.load().put(request)
        return results

    def load(self) -> queue.SimpleQueue[Any]:
        """The requests that are not running."""
        with self._loading:
            if self._idle is None:
                streams = 1 if self._spread else cores()
                settings = {"ENABLE_CPU_PINNING": False, "INFERENCE_PRECISION_HINT": self._precision}
                compiled = _core().compile_model(self._model(), "CPU", settings | {"NUM_STREAMS": streams})
                self._idle = queue.SimpleQueue()
                for _ in range(1 if self._spread else 2 * streams):
                    self._idle.put(compiled.create_infer_request())
            return self._idle

    def _model(self) -> Any:
        """From a zip file, whose checksums show damage that OpenVINO would run without a word."""
        ov = _openvino()
        file = cache_folder() / "converted" / ov.__version__.partition("-")[0] / f"{self._key}.zip"
        try:
            return _read(file)
        except FileNotFoundError:
            log.info("Preparing %s for this machine; this is done once.", self._key.rpartition("-")[0])
        except (zipfile.BadZipFile, LookupError, EOFError, ValueError, RuntimeError, OSError):
            log.warning("%s is damaged, and is made again.", file)
        with _converting, atomic(file) as temporary, tempfile.TemporaryDirectory() as scratch:
            parts = [Path(scratch, name) for name in _PARTS]
            model = self._convert()
            try:
                ov.serialize(model, *parts)
            except RuntimeError as error:
                raise GaitpipeError(f"{file} cannot be written. {MAKE_ROOM}") from error
            with zipfile.ZipFile(temporary, "w") as archive:
                for part in parts:
                    archive.write(part, part.name)
        return _read(file)


def _read(file: Path) -> Any:
    with zipfile.ZipFile(file) as archive:
        return _core().read_model(*map(archive.read, _PARTS))


def image_network(
    key: str, build: Callable[[], Any], device: Device, *, batch: int, size: Sequence[int] = (), robust: bool = False
) -> Callable[[Iterable[Any]], list[list[np.ndarray]]]:
    """The torch module that `build` makes, on `device`. It maps (B, H, W, 3) uint8 images to a tuple of tensors.

    `size` is their width and height, if those are fixed; otherwise they are taken to be large. A GPU takes at most
    `batch` of them at once. Only a network that is known to be `robust` to it runs in bf16.
    """
    if device.batched:
        from pipeline.gpu import BatchedNetwork

        return BatchedNetwork(build, device, batch)
    shape = (1, size[1], size[0], 3) if size else (1, -1, -1, 3)
    example = np.zeros(shape if size else (1, 160, 96, 3), np.uint8)
    precision = device.precision if robust else "f32"
    return Network(key, lambda: from_torch(build(), [example], [shape]), precision=precision, spread=not size)
