"""Arrays in pickles. Reading calls nothing that a pickle names, not even NumPy: arrays are rebuilt from their bytes."""

import io
import pickle
import pickletools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from gaitmodels.formats.poses import Unclear

_NUMPY = ("numpy", "numpy.core.multiarray", "numpy._core.multiarray", "numpy.core.numeric", "numpy._core.numeric")
_PARTS = {(module, name) for module in _NUMPY for name in ("ndarray", "dtype", "_reconstruct", "_frombuffer")}
_PARTS |= {("_codecs", "encode"), ("__builtin__", "bytes")}  # how protocols before 3 spell bytes


class _Call:
    """A call that the pickle asked for, and that was not made."""

    state: Any = None

    def __init__(self, name: str, *arguments: Any) -> None:
        self.name, self.arguments = name, arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Inert(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _PARTS:
            raise Unclear(
                f"it holds code ({module[:60]}.{name[:60]}), which was not run. "
                "Only pickles of plain NumPy arrays are read"
            )
        return partial(_Call, name)


def objects(data: bytes) -> Iterator[Any]:
    """Each of the pickles that lie end to end in `data`. Give those that hold arrays to `array`."""
    file = io.BytesIO(data)
    while (start := file.tell()) < len(data) or not start:
        try:
            # One damaged index would make the unpickler fill gigabytes for its memo.
            for code, argument, _ in pickletools.genops(file):
                if code.name.endswith("PUT") and int(argument or 0) > len(data):
                    raise ValueError
            found = _Inert(io.BytesIO(data[start : file.tell()])).load()
        except Unclear:
            raise
        except (pickle.UnpicklingError, ValueError, EOFError):
            raise ValueError("it is not a pickle, or is damaged") from None
        yield found


def array(found: Any) -> np.ndarray:
    """An array of numbers, or a list of such arrays stacked."""
    if isinstance(found, list):
        if len(set(map(id, found))) < len(found) and sum(_array(item).nbytes for item in found) > 1 << 28:
            raise ValueError("it repeats one array past any use")
        return np.array([_array(item) for item in found])
    return _array(found)


def dumps(values: np.ndarray) -> bytes:
    """For any version of NumPy. Its own pickles name a private module, which moved in version 2."""

    class Portable:
        def __reduce__(self) -> tuple[Any, ...]:
            return np.ndarray, ((0,), "b"), values.__reduce__()[2]

    return pickle.dumps(Portable(), 4)


def _array(found: Any) -> np.ndarray:
    if not isinstance(found, _Call):
        raise ValueError(f"it holds a {type(found).__name__}, and no array")
    if found.name == "_frombuffer":
        data, kind, shape, layout, *axes = found.arguments
    else:
        _, shape, kind, fortran, data = found.state
        layout, axes = "F" if fortran else "C", []
    code, byte_order = kind.arguments[0], kind.state[1]
    if not (isinstance(code, str) and isinstance(byte_order, str) and code[:1] in ("f", "i", "u", "b")):
        raise ValueError("its array does not hold numbers")
    if isinstance(data, _Call):
        data = data.arguments[0].encode("latin-1") if data.arguments else b""
    values = np.frombuffer(data, byte_order + code)
    return values.reshape(shape).transpose(axes[0]) if layout == "K" else values.reshape(shape, order=layout)
