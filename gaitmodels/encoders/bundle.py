"""An encoder as one safetensors file: its weights, its preprocessing and its calibration."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gaitmodels.config import parse
from gaitmodels.encoders.spec import EncoderSpec
from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.evaluation.calibration import Calibration
from gaitmodels.files import SEAL, intact, sealed

if TYPE_CHECKING:
    from gaitmodels.encoders.encoder import Encoder

VERSION = 1
FILE_NAME = "encoder.safetensors"
SHIPPED = "shipped"


@dataclass(frozen=True, eq=False)
class Bundle:
    name: str
    spec: EncoderSpec
    calibration: Calibration
    data: bytes  # the whole file

    @classmethod
    def load(cls, run: Path | str = SHIPPED) -> Self:
        """From a run folder or an encoder file, or the one that ships with gaitpipe."""
        if run == SHIPPED:
            return cls.parse((files("gaitmodels.encoders") / "shipped.safetensors").read_bytes(), SHIPPED)
        path = Path(run) / FILE_NAME if Path(run).is_dir() else Path(run)
        if not path.is_file():
            raise CallError(f"{path} does not exist. Give a folder that `gaitpipe train` wrote, or {SHIPPED!r}.")
        return cls.parse(path.read_bytes(), str(run))

    @classmethod
    def parse(cls, data: bytes, name: str) -> Self:
        try:
            # The library reads metadata from files only. The format is a length, then that much JSON.
            header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
            meta = json.loads(header["__metadata__"]["gaitpipe"])
            if meta["version"] > VERSION:
                raise GaitpipeError(f"The encoder {name} is from a newer gaitpipe. Upgrade gaitpipe.")
            if "seal" in meta and not intact(data):  # the shipped one is its installer's to check
                raise ValueError("its checksum is wrong")
            return cls(name, parse(EncoderSpec, meta["spec"], name), Calibration(**meta["calibration"]), data)
        except (ValueError, LookupError, TypeError) as error:
            raise GaitpipeError(f"{name} is damaged or is not a gaitpipe encoder. Train or copy it again.") from error

    @classmethod
    def pack(cls, encoder: "Encoder", calibration: Calibration, name: str) -> Self:
        """Learned weights are kept in half precision, which halves the file."""
        from safetensors.torch import save

        tensors = {**encoder.state_dict(), **{key: value.half() for key, value in encoder.named_parameters()}}
        meta = {"version": VERSION, "spec": asdict(encoder.spec), "calibration": asdict(calibration), "seal": SEAL}
        data = save({key: value.detach().cpu() for key, value in tensors.items()}, {"gaitpipe": json.dumps(meta)})
        return cls(name, encoder.spec, calibration, sealed(data))

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def module(self) -> "Encoder":
        """The torch module, ready to evaluate."""
        from safetensors import SafetensorError
        from safetensors.torch import load

        from gaitmodels.encoders.encoder import Encoder

        encoder = Encoder(self.spec)
        try:
            encoder.load_state_dict(load(self.data))
        except (SafetensorError, RuntimeError) as error:
            raise GaitpipeError(
                f"The weights of the encoder {self.name} are damaged. Train or copy it again."
            ) from error
        return encoder.eval()
