"""A recipe says how to train an encoder. `configs/default.yaml` explains each key."""

from dataclasses import dataclass, field
from typing import Literal

from gaitmodels.data.augment import Augmentation
from gaitmodels.encoders.spec import EncoderSpec
from gaitmodels.simulate.clips import Simulation

MAX_CLIPS = 16_384  # in a step


@dataclass(frozen=True)
class Batching:
    people: int = 4  # real ones, per step
    walks: int = 4  # of each
    views: int = 1  # of each walk, augmented apart
    balanced: bool = True  # otherwise people * walks walks are drawn, whoever's they are
    oversample: dict[str, int] = field(default_factory=dict)  # how often walks count, by the start of their condition
    simulated: int = 8  # new people, per step
    repeats: int = 1  # how often each batch is trained on, since simulating one takes half as long as learning it

    def __post_init__(self) -> None:
        if 1 in (self.people, self.simulated) or not self.people + self.simulated:
            raise ValueError("people and simulated must each be 0, or 2 or more, and not both 0")
        if min(self.walks, self.views) < 1 or self.views * (self.walks if self.balanced else 1) < 2:
            raise ValueError("each person needs two clips: give 2 or more walks when balanced, or 2 or more views")
        if self.repeats < 1:
            raise ValueError("repeats must be 1 or more")
        if not all(1 <= times <= 100 for times in self.oversample.values()):
            raise ValueError("oversample's values must be between 1 and 100")


@dataclass(frozen=True)
class Loss:
    kind: Literal["supcon", "triplet"] = "supcon"
    temperature: float = 0.07
    margin: float = 0.02
    projection: int = 0  # the width of a head that only the loss sees; 0 for none
    projection_gelu: bool = False
    traits: float = 60.0  # the weight of reading simulated people's true traits from their embedding

    def __post_init__(self) -> None:
        if not self.temperature:
            raise ValueError("temperature must be above 0")


@dataclass(frozen=True)
class Optimiser:
    kind: Literal["muon", "adamw", "adam"] = "muon"
    learning_rate: float = 1e-3  # its peak
    weight_decay: float = 0.05
    clip: float = 1.0  # the gradients' largest norm; 0 for any
    mixed_precision: bool = True  # bf16, where the device has it


@dataclass(frozen=True)
class Schedule:
    """The length is `steps`, or else `epochs`, or else `minutes`. Given both, an epoch is steps / epochs."""

    steps: int = 0
    epochs: int = 0
    minutes: float = 5.0
    shape: Literal["cosine", "cyclic"] = "cosine"
    warmup: float = 0.05  # cosine: the share of the steps over which the rate rises
    floor: float = 0.0  # the lowest rate, as a share of the peak
    half_cycle: float = 10.0  # cyclic: epochs from the floor to the peak
    decay: float = 1.0  # cyclic: what the peak's height is multiplied by in an epoch
    per_epoch: bool = False  # cyclic: change the rate once an epoch

    def __post_init__(self) -> None:
        if not (self.steps or self.epochs or self.minutes):
            raise ValueError("give steps, epochs or minutes")
        if self.shape == "cyclic" and not (self.epochs and self.half_cycle):
            raise ValueError("a cyclic schedule needs epochs and half_cycle")
        if max(self.warmup, self.floor, self.decay) > 1:
            raise ValueError("warmup, floor and decay must be between 0 and 1")


@dataclass(frozen=True)
class Tuning:
    """What changes when training starts from `init`."""

    rate: float = 0.1  # times the learning rate
    layer_decay: float = 0.9  # and times this again for each block back from the output
    length: float = 1.0  # times the steps and epochs


@dataclass(frozen=True)
class Validation:
    people: float = 0.2  # the share that is never trained on, and sets the threshold for a name
    walks: float = 0.25  # the share of each person's files that is left out, and scored
    checks: int = 4  # how often to score during training, for the plot

    def __post_init__(self) -> None:
        if max(self.people, self.walks) > 0.5:
            raise ValueError("people and walks must be between 0 and 0.5")


@dataclass(frozen=True)
class TrialSize:
    """The trial on simulated people after training, which sets the threshold for a name."""

    cameras: int = 20
    people: int = 20  # at each
    likeness: float = 0.5  # how far they are moved toward their mean: the people of one place resemble each other
    margin: float = 0.19  # for how much more alike strangers are in pictures; see `Calibration.stricter`
    whiten: bool = True  # first fit the whitening, on as many others
    poses: tuple[str, ...] = ("simulated",)  # the estimators that this trial alone is known to speak for

    def __post_init__(self) -> None:
        if self.cameras < 1 or self.people < 2 or self.likeness >= 1:
            raise ValueError("it needs a camera, two people, and a likeness below 1")


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    init: str = ""  # the run whose weights to start from, or "shipped"
    labelled: bool = True  # otherwise each track is a person of its own
    encoder: EncoderSpec = field(default_factory=EncoderSpec)
    batch: Batching = field(default_factory=Batching)
    augmentation: Augmentation = field(default_factory=Augmentation)
    simulation: Simulation = field(default_factory=Simulation)
    loss: Loss = field(default_factory=Loss)
    optimiser: Optimiser = field(default_factory=Optimiser)
    schedule: Schedule = field(default_factory=Schedule)
    tuning: Tuning = field(default_factory=Tuning)
    validation: Validation = field(default_factory=Validation)
    trial: TrialSize = field(default_factory=TrialSize)

    def __post_init__(self) -> None:
        batch, walks = self.batch, self.simulation.days * self.simulation.passes
        if (clips := batch.people * batch.walks * batch.views + batch.simulated * walks) > MAX_CLIPS:
            raise ValueError(f"a step would have {clips:,} clips, and the limit is {MAX_CLIPS:,}")
        if self.schedule.epochs and not (batch.people or self.schedule.steps):
            raise ValueError("simulated people never repeat, so without real ones the schedule needs steps or minutes")
        if self.seed >= 2**63:
            raise ValueError("seed must be below 2**63")
