"""What `--pose` means, and the name under which skeleton files and galleries know that estimator.

A name says everything that decides the joints, so a gallery needs nothing else to find its estimator again.
"""

import difflib
import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.files import sha256, write
from pipeline import catalog
from pipeline.catalog import Model
from pipeline.weights import cache_folder

FLIP = "+flip"
MMPOSE_DEFAULT = "human"  # mmpose's own alias for its usual body model
_OWN_NAME = re.compile(r"[\w.+-]+-own-[0-9a-f]{8}")
_VERSION = 1  # of the records of where the user's own weights lie


@dataclass(frozen=True)
class Choice:
    name: str
    model: Model
    flip: bool = False
    own: tuple[Path, ...] = ()  # the user's files, which stand in for the model's

    def fetch(self) -> list[Path]:
        return list(self.own) or [file.fetch() for file in self.model.files]


def choose(text: str) -> Choice:
    """NAME, NAME+flip, NAME:PATH for one's own weights, or a path that says by itself what it is."""
    if is_name(text):
        return recall(text)
    name, _, source = text.partition(":")
    if name.lower() == "mmpose":
        return _mmpose(source or MMPOSE_DEFAULT)
    if source and (named := _named(name)):
        return _own(named, Path(source).expanduser())
    path = Path(text)
    if path.is_dir() or path.name == "model.safetensors":
        return _own(recall("vitpose"), path)
    if not path.is_file():
        raise _unknown(text)
    if path.suffix == ".pt":
        return _own(recall("yolo"), path)
    for model in catalog.MODELS.values():
        if model.files and model.files[0].name == path.name:
            return _own(recall(model.name), path)
    raise CallError(f"Say which model {path} is for, as in --pose hrnet-w32-udp:{path} or --pose openpose:{path}.")


def is_name(text: str) -> bool:
    return bool(_OWN_NAME.fullmatch(text) or _named(text))


def recall(name: str) -> Choice:
    """The estimator of a stored name. Others may have written that name, so it is never taken for a path."""
    if not _OWN_NAME.fullmatch(name):
        if named := _named(name):
            return named
        raise _unknown(name)
    advice = "Run `gaitpipe models fetch NAME:PATH` once, with the weights that were given to --pose."
    try:
        record = json.loads(_record(name).read_bytes())
        text = record["pose"] if record["version"] == _VERSION else None
    except (OSError, ValueError, KeyError):
        text = None
    if not text:
        raise GaitpipeError(f"{name} is someone's own weights, and this machine does not know where they are. {advice}")
    try:
        choice = choose(text)
    except CallError as error:
        raise GaitpipeError(f"The weights of {name} are gone: {error} {advice}") from error
    if choice.name != name:
        raise GaitpipeError(f"The weights of {name} have changed in {choice.own[-1]}. {advice}")
    return choice


def _named(text: str) -> Choice | None:
    text = text.lower()
    if zoo := re.fullmatch(r"mmpose-(\w[\w.-]*)", text):
        return Choice(text, catalog.mmpose(zoo[1]))
    model, flip = catalog.find(text.removesuffix(FLIP)), text.endswith(FLIP)
    if model is None:
        return None
    if model.family == "yolo" and not model.files[0].name.endswith("-pose.pt"):
        raise CallError(f"{model.name} finds no joints. Give it to --detector, or choose a YOLO that ends in -pose.")
    if flip and not model.flips:
        raise CallError(f"{model.name} has no flip test, as ViTPose and HRNet do. Drop {FLIP}.")
    if text.endswith(".pt") and Path(text).is_file():
        return None  # the user's file of that name comes first
    return Choice(model.name + FLIP * flip, model, flip)


def _own(named: Choice, path: Path) -> Choice:
    family = named.model.family
    if family in ("blazepose", "mmpose"):
        raise CallError(f"{named.name} takes no weights of your own.")
    files = [path]
    if family == "vitpose":
        path = path.parent if path.is_file() else path
        files = [path / file.path.name for file in named.model.files]
        files = [file for file in files if file.exists() or file.name != "preprocessor_config.json"]
    # These two families' files say all that a model's name does.
    stem = (family if family in ("vitpose", "yolo") else named.model.name) + FLIP * named.flip
    return _remember(stem, named, files, f"{stem}:{path.absolute()}")


def _mmpose(source: str) -> Choice:
    """MODEL, MODEL,CHECKPOINT or CONFIG.py,CHECKPOINT."""
    config, found, checkpoint = source.partition(".py,")
    if found:
        files = [Path(f"{config}.py").expanduser().absolute(), Path(checkpoint.strip()).expanduser().absolute()]
        named = Choice("mmpose", catalog.mmpose())
        return _remember("mmpose", named, files, f"mmpose:{files[0]},{files[1]}")
    zoo, _, checkpoint = source.partition(",")
    listed = None if zoo.endswith(".py") else _named(f"mmpose-{zoo}")
    if listed is None:
        raise CallError(f"Give mmpose:MODEL, mmpose:MODEL,CHECKPOINT or mmpose:CONFIG.py,CHECKPOINT, not {source}.")
    if not checkpoint:
        return listed
    file = Path(checkpoint.strip()).expanduser().absolute()
    return _remember(listed.name, listed, [file], f"mmpose:{zoo},{file}")


def _remember(stem: str, named: Choice, files: list[Path], text: str) -> Choice:
    """Name the user's files by their content, and note where they are for `recall`."""
    for file in files:
        if not file.is_file():
            raise CallError(f"{file} is not a file, and {named.model.family} needs it.")
    name = f"{stem}-own-{fingerprint(files)[:8]}"
    write(_record(name), json.dumps({"version": _VERSION, "pose": text}).encode())
    return Choice(name, named.model, named.flip, tuple(files))


def fingerprint(files: list[Path]) -> str:
    """The SHA-256 of one file, or of several files' hashes."""
    hashes = [sha256(file) for file in files]
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def _record(name: str) -> Path:
    return cache_folder() / "own" / f"{name}.json"


def _unknown(text: str) -> CallError:
    near = difflib.get_close_matches(text.lower(), catalog.MODELS, 1, 0.75)
    return CallError(
        f"There is no pose estimator {text}. {f'Is it {near[0]}? ' if near else ''}Choose from: blazepose, yolo, "
        "vitpose, hrnet, openpose, mmpose:MODEL, or another name from `gaitpipe models list`."
    )
