"""From clip embeddings to scores, and from scores to "good enough to be a name"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

#: The share of strangers' tracks that may be given a name.
FALSE_MATCH_RATE = 0.01
#: The estimators that the simulator imitates well enough to set a threshold for them.
SIMULATED_POSES = ("blazepose", "simulated")
MARGIN = 0.03  # two scores closer than this do not settle which is right
FEW_SCORES = 1000


def pool(embeddings: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, D) -> (G, D): the weighted mean of each run of equal `groups`, at unit length."""
    if not len(groups):
        return embeddings
    starts = np.flatnonzero(np.append(True, groups[1:] != groups[:-1]))
    sums = np.add.reduceat(embeddings * weights[:, None].astype(np.float32), starts)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)


def earns_a_name(scores: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    """(..., people) -> (...): whether the best score reaches the threshold, and no other comes close to it."""
    best = scores.max(-1)
    return (best >= threshold) & ((scores > best[..., None] - MARGIN).sum(-1) == 1)


@dataclass(frozen=True)
class Calibration:
    """How high the score of two different people gets, by chance.

    The scores' inverse hyperbolic tangent has a nearly normal upper tail, which two numbers describe.
    """

    centre: float
    spread: float
    poses: Sequence[str] = SIMULATED_POSES  # the estimators that it is known to suit

    @classmethod
    def fit(cls, impostors: np.ndarray) -> "Calibration":
        """From the top 5% of the scores, as far into the tail as there are ten of them; of few scores, from all."""
        values = np.arctanh(impostors.astype(float).clip(-0.9999, 0.9999))
        if len(values) < FEW_SCORES:
            return cls(float(values.mean()), float(values.std()))
        rates = np.geomspace(0.05, 10 / len(values), 12)
        spread, centre = np.polyfit([-NormalDist().inv_cdf(rate) for rate in rates], np.quantile(values, 1 - rates), 1)
        return cls(float(centre), float(spread))

    def covering(self, other: "Calibration") -> "Calibration":
        """At least as strict as both, for galleries of 1 to 1,000 people."""
        places = [-NormalDist().inv_cdf(FALSE_MATCH_RATE / people) for people in (1, 1000)]
        low, high = (max(one.centre + one.spread * place for one in (self, other)) for place in places)
        spread = (high - low) / (places[1] - places[0])
        return replace(self, centre=low - spread * places[0], spread=spread)

    def for_pose(self, pose: str) -> "Calibration":
        """Stricter for poses that it is not known to suit. YOLO's make strangers more alike by about this much."""
        return self if pose in self.poses else replace(self, centre=self.centre + 0.4)

    def threshold(self, people: int, rate: float = FALSE_MATCH_RATE) -> float:
        """The score that a stranger beats with probability `rate`, given `people` chances."""
        # The margin puts it out of reach for an encoder that gives everybody a score of 1.
        return float(np.tanh(self.centre - self.spread * NormalDist().inv_cdf(rate / people))) + 2e-4
