"""Any 2D body model of mmpose, run by mmpose itself in a process of its own.

mmpose needs libraries that pip cannot install beside ours, so that process may use another Python.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from gaitmodels.errors import GaitpipeError
from gaitmodels.files import atomic, sha256
from gaitmodels.skeleton import HEAD, JOINTS
from pipeline import catalog
from pipeline.device import Device
from pipeline.pose import deal, place_missing
from pipeline.pose.choice import Choice
from pipeline.weights import cache_folder

PYTHON = "GAITPIPE_MMPOSE_PYTHON"
INSTALL = (
    "Install mmpose in an environment of its own, as docs/estimators.md shows, and set "
    f"{PYTHON} to its python. --pose hrnet and --pose vitpose need no such install."
)


class MMPose:
    input = "as in its config"

    def __init__(self, choice: Choice, device: Device) -> None:
        self.name, self._worker = choice.name, _Worker()
        zoo = choice.model.options.get("zoo")
        found = self._worker.ask({"zoo": zoo} if zoo else {"config": str(choice.own[0])})
        checkpoint = choice.own[-1] if choice.own else catalog.openmmlab(found["checkpoint"]).fetch()
        digest = sha256(checkpoint)
        self.weights = hashlib.sha256(f"{digest}{found['settings']}".encode()).hexdigest()
        request = {"tensors": str(_tensors(checkpoint, digest)), "checkpoint": str(checkpoint), "device": device.name}
        model = self._worker.ask(request)
        self._top_down, names = model["top_down"], model["joints"]
        if lacking := [name for joint, name in enumerate(JOINTS) if name not in names and joint not in HEAD]:
            raise GaitpipeError(f"{self.name} is not a model of the whole human body: it has no {lacking[0]}.")
        self._ours = [joint for joint, name in enumerate(JOINTS) if name in names]
        self._theirs = [names.index(JOINTS[joint]) for joint in self._ours]

    def __call__(self, images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> np.ndarray:
        found = (self._estimate(image, own) for image, own in zip(images, boxes, strict=True) if len(own))
        return np.concatenate([np.empty((0, len(JOINTS), 3), np.float32), *found])

    def _estimate(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        answer = self._worker.ask({"shape": image.shape, "boxes": boxes.tolist()}, image.tobytes())
        people = np.zeros((len(answer["people"]), len(JOINTS), 3), np.float32)
        for person, joints in zip(people, answer["people"], strict=True):
            person[self._ours] = np.array(joints)[self._theirs]
        people[~np.isfinite(people).all(-1)] = 0
        people[..., 2] = people[..., 2].clip(0, 1)
        return place_missing(people, boxes) if self._top_down else deal(people, boxes)


class _Worker:
    """Asks `mmpose_worker` a line of JSON, with any pixels after it, and reads a line back."""

    def __init__(self) -> None:
        self._python = os.environ.get(PYTHON) or sys.executable
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        command = [self._python, str(Path(__file__).with_name("mmpose_worker.py"))]
        try:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log)
        except OSError as error:
            raise GaitpipeError(f"{self._python} cannot be run: {error.strerror}. {INSTALL}") from error
        self._turn = threading.Lock()
        weakref.finalize(self, _end, self._process, self._log)

    def ask(self, request: dict[str, Any], pixels: bytes = b"") -> Any:
        requests, answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        with self._turn:
            with suppress(OSError):  # it has ended, and its answer or its log says why
                requests.write(json.dumps(request).encode() + b"\n" + pixels)
                requests.flush()
            line = answers.readline()
            if not line:
                status = self._process.wait()
                self._log.seek(0)
                last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise GaitpipeError(f"mmpose's process ended with status {status}: {last}")
        answer = json.loads(line)
        if "missing" in answer:
            raise GaitpipeError(f"{self._python} cannot import mmpose ({answer['missing']}). {INSTALL}")
        if "error" in answer:
            raise GaitpipeError(f"mmpose failed: {answer['error']}")
        return answer


def _end(process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    process.kill()
    with suppress(OSError), log:
        process.communicate()


def _tensors(checkpoint: Path, digest: str) -> Path:
    """The checkpoint's tensors as a NumPy file. mmengine would run the checkpoint's pickled code."""
    path = cache_folder() / "converted" / f"mmpose-{digest[:16]}.npz"
    if not path.exists():
        from pipeline.pose.checkpoint import read_tensors

        tensors = read_tensors(checkpoint).items()
        arrays: dict[str, Any] = {k: (v.float() if v.is_floating_point() else v).detach().numpy() for k, v in tensors}
        with atomic(path) as temporary:
            np.savez(temporary, allow_pickle=False, **arrays)
    return path.absolute()
