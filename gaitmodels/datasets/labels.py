"""Whose a walk is and how it was filmed, from a skeleton file's labels or else from its name."""

import re
import sys
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

TITLES = {
    "casia-b": "CASIA-B",
    "fvg": "FVG",
    "grew": "GREW",
    "gait3d": "Gait3D",
    "oumvlp": "OUMVLP-Pose",
    "densegait": "DenseGait",
}
#: How each names a walk, for messages.
EXAMPLES = {
    "casia-b": "001-nm-01-090.avi",
    "fvg": "session1/001_02/",
    "grew": "train/00001/4XPn5Z28/",
    "gait3d": "0000/camid0_videoid2/seq0/",
    "oumvlp": "00001/000_00/",
    "densegait": "those in annotations.csv",
}
CASIA_VIEWS = tuple(f"{view:03}" for view in range(0, 181, 18))
CASIA_WALKS = ("nm-01", "nm-02", "nm-03", "nm-04", "nm-05", "nm-06", "bg-01", "bg-02", "cl-01", "cl-02")
OUMVLP_VIEWS = tuple(f"{view:03}" for view in (*range(0, 91, 15), *range(180, 271, 15)))
#: GREW's walks whose people are withheld, and those of people who are nobody's match.
PROBE, DISTRACTOR = "probe", "distractor"
#: How an export begins the subject of a track that may be a bystander's. The rest names the clip.
UNNAMED = "unnamed-"

_CASIA = re.compile(r"(?<![0-9])([0-9]{3})[-/]((?:nm|bg|cl)-[0-9]{2})[-/]([0-9]{3})(?![0-9])", re.IGNORECASE)
#: FVG has folders of frames. A video of such a name, below a further folder, is that folder's person's.
_FVG = re.compile(r"(?:^|/(?!.*\.(?!npz$)[^/]*$))session[ _-]?([123])/([0-9]{3})_([0-9]{2})(?![0-9])", re.IGNORECASE)
_GREW_PROBE = re.compile(rf"{PROBE}-([0-9A-Za-z]+)\.npz")  # as a tree's are imported
#: subject/condition/view, as OpenGait's trees have them.
_TREES = {
    "oumvlp": re.compile(rf"[0-9]{{5}}/0[01]/(?:{'|'.join(OUMVLP_VIEWS)})"),
    "grew": re.compile(r"[0-9]{5}(?:train/00|/0[12])/[0-9A-Za-z]{8}"),
    "gait3d": re.compile(r"[0-9]{4}/camid[0-9]+_videoid[0-9]+/seq[0-9]+"),
}


@dataclass(frozen=True, slots=True)
class Label:
    """Each field is empty where it is not known."""

    name: str  # the same for one walk, whichever estimator saw it
    dataset: str = ""  # a key of `TITLES`; empty in a plain folder
    subject: str = ""
    condition: str = ""
    view: str = ""
    split: str = ""  # where the data set states it
    simulation: str = ""  # its seed

    @property
    def identity(self) -> str:
        """Tells people apart across data sets, which use the same numbers. A plain folder's begin with the slash."""
        world = f"simulation-{self.simulation}-{self.dataset}".rstrip("-") if self.simulation else self.dataset
        name = " ".join((self.subject or self.split).split())
        return f"{world}/{unicodedata.normalize('NFKC', name).casefold()}"


def label(file: PurePath, labels: Mapping[str, str] | None = None, made: Mapping[str, Any] | None = None) -> Label:
    """`file` is a skeleton file, video or folder of frames, below its data set's folder."""
    path = file.as_posix()
    own = {key: str(value) for key, value in (labels or {}).items()}
    dataset = own.get("dataset", "")
    subject, condition, view, split = (own.get(key, "") for key in ("subject", "condition", "view", "split"))
    sequence, tree = own.get("sequence", ""), f"{subject}/{condition}/{view}"
    if dataset in TITLES or subject.startswith(UNNAMED):
        pass
    elif match := _CASIA.fullmatch(tree) or _CASIA.search(path):
        dataset, subject, condition, view = "casia-b", match[1], match[2].lower(), match[3]
    elif match := _FVG.search(path):
        dataset, subject, condition, view = "fvg", match[2], fvg_condition(int(match[1]), int(match[3])), ""
    elif split == PROBE and (match := _GREW_PROBE.fullmatch(file.name)):
        dataset, sequence = "grew", match[1]
    else:
        dataset = next((name for name, pattern in _TREES.items() if pattern.fullmatch(tree)), "")
        if dataset in ("grew", "gait3d"):  # their third level names the sequence
            sequence, view = view, ""
        if dataset == "grew":
            condition, split = "", "train" if subject.endswith("train") else "test"
    name = "/".join(filter(None, (subject or split, condition, view, sequence)))
    if not dataset:
        name, subject = path.removesuffix(".npz"), file.parts[0] if len(file.parts) > 1 else ""
        condition = unicodedata.normalize("NFC", condition or "/".join(file.parts[1:-1]))
    seed = str(made.get("seed", "?")) if made and made.get("pose") == "simulated" else ""
    return Label(name, *map(sys.intern, (dataset, subject, condition, view, split, seed)))


def fvg_condition(session: int, video: int) -> str:
    return f"session{session}-{video:02}"
