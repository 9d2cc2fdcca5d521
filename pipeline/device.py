"""Where networks run."""

import ctypes
import os
import re
import sys
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from gaitmodels.errors import CallError

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Device:
    name: str  # as torch has it
    batched: bool  # whether torch runs large batches there; otherwise OpenVINO runs each input alone
    precision: str


CPU = Device("cpu", batched=False, precision="f32")


def choose_device(name: str | Device | None = None, precision: str = "auto") -> Device:
    """`cpu`, `cuda`, `cuda:N` or `mps`. The default is a CUDA GPU if torch can use one, and else the CPU.

    `precision` is `f32`, or `auto` for the 16 bits that the device has instructions for.
    """
    if precision not in ("auto", "f32"):
        raise CallError(f"There is no precision {precision}. Choose from: auto, f32.")
    if isinstance(name, Device):
        return name
    if (name := _checked(name)) != "cpu":
        return Device(name, batched=True, precision="f16" if precision == "auto" else "f32")
    from pipeline.runtime import cpu_precision

    return replace(CPU, precision=cpu_precision()) if precision == "auto" else CPU


def _checked(name: str | None) -> str:
    name = (name or "auto").lower()
    if name == "auto":
        name = "cuda" if _has_driver() and _usable("cuda") else "cpu"
    elif not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise CallError(f"There is no device {name}. Choose from: auto, cpu, cuda, cuda:N, mps.")
    elif name != "cpu" and not _usable(name):
        raise CallError(f"torch cannot use {name} on this machine. Drop --device, or give --device cpu.")
    return name


def training_device(name: str | None = None) -> "torch.device":
    """As `choose_device`, but under a launcher `cuda` is this process's own GPU."""
    import torch

    own = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    if "LOCAL_RANK" in os.environ and name in (None, "auto", "cuda") and torch.cuda.is_available():
        name = own
    if (name := _checked(name)) == "mps":
        raise CallError("Training runs on a CPU or a CUDA GPU. Drop --device.")
    device = torch.device(own if name == "cuda" else name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def _has_driver() -> bool:
    """Asked first, so that a machine with no GPU does not pay for importing torch."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _usable(name: str) -> bool:
    import torch

    # Only running a kernel tells: torch also calls a GPU available that is too old for its build.
    try:
        return bool(torch.ones(1, device=name).sum())
    except (AssertionError, RuntimeError):
        return False
