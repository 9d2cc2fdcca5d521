"""A study file: what is varied, how often it is repeated, and what changes under a paper's protocol."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from gaitmodels.config import check_keys, parse
from gaitmodels.encoders.networks import check_model
from gaitmodels.errors import CallError
from gaitmodels.evaluation.protocols import PROTOCOLS, Protocol
from gaitmodels.training import cookbook
from pipeline.studies import published

#: Axes that the other keys and the command line make.
POSE, MODEL, START = "pose", "model", "start"
MAX_SEEDS, MAX_FOLDS = 100, 100
Start = Literal["shipped", "trained", "scratch", "zero-shot", "fine-tuned"]


@dataclass(frozen=True)
class Level:
    """One value of an axis."""

    options: dict[str, Any] = field(default_factory=dict)  # the model's
    changes: dict[str, Any] = field(default_factory=dict)  # to any keys of the recipe
    walks: int = 0  # to train on, per person and view; 0 for all
    fraction: float = 1.0  # of each person's walks

    def __post_init__(self) -> None:
        if not 0 < self.fraction <= 1:
            raise ValueError("fraction must be above 0, and at most 1")


@dataclass(frozen=True)
class Design:
    """docs/papers.md explains each key."""

    title: str = "Study"
    about: str = ""
    recipe: str = "default"
    changes: dict[str, Any] = field(default_factory=dict)
    steps: int = 1000  # where the recipe has only minutes, which would give cells unequal steps
    length: float = 1.0  # times the recipe's own steps and epochs
    models: tuple[str, ...] = ()
    starts: tuple[Start, ...] = ("trained",)
    pretraining: dict[str, str] = field(default_factory=dict)  # each set's recipe; the first serves any other set
    axes: dict[str, dict[str, Level]] = field(default_factory=dict)
    seeds: int = 1
    folds: int = 2
    compares: str = ""
    plot: Literal["bars", "lines", "heat-map"] = "bars"
    condition: str = ""
    shows_input: bool = False
    published: str = ""

    def __post_init__(self) -> None:
        if not (1 <= self.seeds <= MAX_SEEDS and 2 <= self.folds <= MAX_FOLDS):
            raise ValueError(f"seeds must be from 1 to {MAX_SEEDS}, and folds from 2 to {MAX_FOLDS}")
        if not (self.steps and self.length and self.starts):
            raise ValueError("steps and length must be above 0, and starts cannot be empty")
        for axis, levels in self.axes.items():
            if axis in (POSE, MODEL, START) or not levels:
                raise ValueError(f"the axis {axis} needs a level, and a name other than {POSE}, {MODEL} or {START}")
        if self.compares not in ("", *(axes := (POSE, MODEL, START, *self.axes))):
            raise ValueError(f"compares must be one of: {', '.join(axes)}")
        if len(self.axes) < {"bars": 0, "lines": 1, "heat-map": 2}[self.plot]:
            raise ValueError("a plot of lines needs an axis, and a heat map two")
        if self.published not in ("", *published.tables()):
            raise ValueError(f"published must be one of: {', '.join(published.tables())}")
        for model in self.models:
            check_model(model)


@dataclass(frozen=True)
class StudyFile:
    name: str
    plain: Design
    protocols: dict[str, Design]

    @classmethod
    def load(cls, name: str) -> "StudyFile":
        """Each key of a file replaces that of the study it `extends`, and so do the keys of a protocol's section."""
        values: dict[str, Any] = {}
        for folder, own in cookbook.chain(name, "study"):
            check_keys(own, ["extends", "protocols", *(key.name for key in fields(Design))], name)
            values |= _beside(folder, own)
        sections = values.pop("protocols", {})
        if not isinstance(sections, dict) or not all(isinstance(section, dict) for section in sections.values()):
            raise CallError(f"{name}: protocols must have a section of keys for each protocol.")
        check_keys(sections, list(PROTOCOLS), f"{name}: protocols")
        plain = parse(Design, values, name)
        protocols = {key: parse(Design, values | own, f"{name}, under {key}") for key, own in sections.items()}
        return cls(Path(name).stem, plain, protocols)

    def own_protocol(self, dataset: str) -> Protocol | None:
        """The one that this study has for a data set."""
        return next(
            (PROTOCOLS[name] for name in self.protocols if dataset and PROTOCOLS[name].dataset == dataset), None
        )

    def design(self, protocol: Protocol) -> Design:
        """Another protocol of the same data set gets a section's settings, but not its published figures."""
        if protocol.name in self.protocols:
            return self.protocols[protocol.name]
        own = self.own_protocol(protocol.dataset)
        return replace(self.protocols[own.name], published="") if own else self.plain


def _beside(folder: Path, values: Any, inside: str = "") -> Any:
    """The keys, with each recipe that is a file beside the study's given by its path."""
    if isinstance(values, dict) and inside not in ("changes", "axes"):
        return {key: _beside(folder, own, "recipe" if inside == "pretraining" else key) for key, own in values.items()}
    is_file = inside == "recipe" and isinstance(values, str) and (folder / values).is_file()
    return str(folder / values) if is_file else values
