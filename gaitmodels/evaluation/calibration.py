"""How high two different people score by chance, and so what score a name needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from gaitmodels.errors import CallError

#: The share of strangers' tracks that may be given a name.
FALSE_MATCH_RATE = 0.01
RATES = (1e-6, 0.1)  # that a user may choose
#: The estimators that the simulator imitates well enough to set a threshold for them.
SIMULATED_POSES = ("blazepose", "yolo", "simulated")
#: How much more alike strangers are, on a tail's scale: in YOLO's poses than in BlazePose's, and in any untried.
YOLO, UNTRIED = 0.1, 0.18
FEW_SCORES = 1000

#: A centre and a spread, of sqrt(-log(1 - score ** 2)). For the cosines of random directions that is nearly normal.
Tail = Sequence[float]


def fit_tail(impostors: np.ndarray, doubtful: float = 0) -> Tail:
    """From the top scores, as far into the tail as there are ten of them; of few scores, from the top half.

    The `doubtful` share at the very top has no say.
    """
    values = np.sign(impostors) * np.sqrt(-np.log1p(-(impostors.astype(float).clip(-0.9999, 0.9999) ** 2)))
    if len(values) < FEW_SCORES and not doubtful:
        upper = values[values >= (middle := np.median(values))]
        return float(middle), float(np.sqrt(np.square(upper - middle).mean()))
    rates = np.geomspace(max(0.05, 10 * doubtful), max(10 / len(values), doubtful), 12)
    spread, centre = np.polyfit(list(map(_deviations, rates)), np.quantile(values, 1 - rates), 1)
    return float(centre), float(spread)


def reach(tail: Tail, rate: float) -> float:
    """The score that this share of pairs beats."""
    value = tail[0] + tail[1] * _deviations(rate)
    # The margin puts it out of reach for an encoder that gives everybody a score of 1.
    return math.copysign(math.sqrt(-math.expm1(-(value**2))), value) + 2e-4


@dataclass(frozen=True)
class Calibration:
    """A camera and an estimator make all their people alike. A large gallery shows in what, and a small one cannot."""

    alone: Tail = (0.0, 0.0)  # in a gallery of one
    crowd: Tail = (0.0, 0.0)  # in a large one
    poses: Sequence[str] = SIMULATED_POSES  # the estimators that it is known to suit

    def covering(self, other: "Calibration") -> "Calibration":
        """At least as strict as both, for galleries of 1 to 1,000 people."""
        return replace(self, alone=_covering(self.alone, other.alone), crowd=_covering(self.crowd, other.crowd))

    def stricter(self, margin: float) -> "Calibration":
        """A gallery of one needs twice the margin, since it shows nothing of its footage."""
        alone, crowd = (self.alone[0] + 2 * margin, self.alone[1]), (self.crowd[0] + margin, self.crowd[1])
        return replace(self, alone=alone, crowd=crowd)

    def for_pose(self, pose: str) -> "Calibration":
        return self.stricter(UNTRIED if pose not in self.poses else YOLO * (pose == "yolo"))

    def threshold(self, people: int, rate: float = FALSE_MATCH_RATE) -> float:
        """The score that a stranger beats with probability `rate`, given `people` chances."""
        unknown = (5 / (people + 4)) ** 2  # the share of what makes them alike that they do not show
        return reach([b + unknown * (a - b) for a, b in zip(self.alone, self.crowd, strict=True)], rate / people)


def check_rate(rate: float) -> float:
    if not RATES[0] <= rate <= RATES[1]:
        raise CallError(
            f"The false match rate is a share from {RATES[0]:f} to {RATES[1]:g}, such as 0.01 for 1%, and not {rate:g}."
        )
    return rate


def _deviations(rate: float) -> float:
    return -NormalDist().inv_cdf(rate)


def _covering(*tails: Tail) -> Tail:
    places = [_deviations(FALSE_MATCH_RATE / people) for people in (1, 1000)]
    low, high = (max(centre + spread * place for centre, spread in tails) for place in places)
    spread = (high - low) / (places[1] - places[0])
    return low - spread * places[0], spread
