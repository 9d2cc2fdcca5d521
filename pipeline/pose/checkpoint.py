"""Reads the tensors of another project's torch checkpoint, and runs none of its pickled code."""

import pickletools
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from gaitmodels.errors import GaitpipeError


class _Inert:
    """Stands in for whatever else a checkpoint holds, such as NumPy scalars and training logs."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Those under `state_dict`, or else at the top."""
    allowed = torch.serialization.get_safe_globals()
    try:
        # A real class that another library has allowed would fail on our stand-ins among its arguments.
        torch.serialization.clear_safe_globals()
        # torch keeps one name per class, and prefers its own class where it knows a name.
        inert: list[Any] = [(type("Inert", (_Inert,), {}), name) for name in _globals(path)]
        with torch.serialization.safe_globals(inert), warnings.catch_warnings(action="ignore"):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except OSError:
        raise
    except Exception as error:  # a checkpoint can fail to load in any way
        raise GaitpipeError(f"{path} is not a torch checkpoint that can be read without running its code.") from error
    finally:
        torch.serialization.add_safe_globals(allowed)
    state = content.get("state_dict", content) if isinstance(content, dict) else None
    tensors = {str(k): v for k, v in state.items() if isinstance(v, Tensor)} if isinstance(state, dict) else {}
    if not tensors:
        raise GaitpipeError(f"{path} holds no named tensors, neither at its top nor under state_dict.")
    return tensors


def fill(module: nn.Module, tensors: dict[str, Tensor], path: Path, what: str) -> None:
    """Load every weight of `module`, and nothing else."""
    wanted = module.state_dict()
    for name in sorted(wanted.keys() | tensors.keys()):
        if name not in wanted:
            raise GaitpipeError(f"{path} is not {what}: it has {name}.")
        if name not in tensors and not name.endswith("num_batches_tracked"):
            raise GaitpipeError(f"{path} is not {what}: it lacks {name}.")
        if name in tensors and (shape := tuple(tensors[name].shape)) != wanted[name].shape:
            raise GaitpipeError(f"{path} is not {what}: {name} is {shape}, expected {tuple(wanted[name].shape)}.")
    module.load_state_dict(tensors, strict=False)


def _globals(path: Path) -> set[str]:
    """The classes and functions that the file names."""
    if zipfile.is_zipfile(path):
        return set(torch.serialization.get_unsafe_globals_in_checkpoint(path))
    # mmpose publishes in torch's older layout, which that call refuses: three pickles of header, then the content.
    with path.open("rb") as file:
        steps = (step for _ in range(4) for step in pickletools.genops(file))
        names = {str(argument).replace(" ", ".") for code, argument, _ in steps if code.name == "GLOBAL"}
    return {name.replace("__builtin__.", "builtins.") for name in names}
