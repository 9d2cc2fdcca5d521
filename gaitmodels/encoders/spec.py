"""Everything about an encoder but its weights."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gaitmodels.data.clean import Cleaning
from gaitmodels.data.windows import Cutting


@dataclass(frozen=True)
class Normalising:
    """`by` says how to centre and scale.

    body       on the middle of the trunk, to a height that may grow or shrink steadily through the clip
    path       the same, but on the trunk's steady path, which keeps how it rises, sways and surges with each step
    torso      on the pelvis, to each frame's distance from there to the neck
    shoulders  on the pelvis; x to each frame's shoulder width, and y to its torso's height
    """

    centre: bool = True
    scale: bool = True
    face_right: bool = True  # mirror those who walk to the left
    by: Literal["body", "path", "torso", "shoulders"] = "body"
    confidence: bool = False  # pass the estimator's confidences on; otherwise each is 1
    standardise: bool = True  # each coordinate, by statistics measured before training; strider always does


@dataclass(frozen=True)
class EncoderSpec:
    model: str = "strider"
    options: dict[str, Any] = field(default_factory=dict)  # the model's keyword arguments
    frames: int = 64  # per clip
    cutting: Cutting = "overlapping"  # of a walk into clips, outside training
    features: float = 0.3  # the measured features' share of each score; the network has the rest
    cleaning: Cleaning = field(default_factory=Cleaning)
    normalising: Normalising = field(default_factory=Normalising)

    def __post_init__(self) -> None:
        if self.features > 1:
            raise ValueError("features must be between 0 and 1")
        if self.frames % 2 or not 8 <= self.frames <= 1024:
            raise ValueError("frames must be even, and between 8 and 1024")
