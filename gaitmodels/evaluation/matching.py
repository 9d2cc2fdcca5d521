"""From walks' embeddings to scores, and from scores to "good enough to be a name"."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gaitmodels.evaluation.calibration import FALSE_MATCH_RATE, Calibration, Tail, fit_tail, reach

MARGIN = 0.05  # two scores closer than this do not settle which is right
SHARED = 0.4  # the cosine that strangers before one camera commonly have
DOUBT = 0.75  # the sum of squares along a direction at which damping sets in
CHANCE_DIRECTIONS = 20  # among many people, one in so many shares any direction by chance
TELLING = 20  # people: from so many, a gallery's own scores say how alike its strangers are
SAMPLE = 1000  # of its walks, and of its people


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def pool(embeddings: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, D) -> (G, D): the weighted mean of each run of equal `groups`, at unit length."""
    return unit(_sums(embeddings, groups, weights))


def _sums(embeddings: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    starts = np.flatnonzero(np.append(True, groups[1:] != groups[:-1])[: len(groups)])
    return np.add.reduceat(embeddings * weights[:, None].astype(np.float32), starts)


def earns_a_name(scores: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    """(..., people) -> (...): whether the best score reaches the threshold, and no other comes close to it."""
    best = scores.max(-1)
    return (best >= threshold) & ((scores > best[..., None] - MARGIN).sum(-1) == 1)


def calibration_of(cosines: np.ndarray, scores: np.ndarray) -> Calibration:
    """From strangers' cosines to people, and their scores in a gallery of those."""
    return Calibration(fit_tail(alone(cosines)), fit_tail(scores))


def alone(cosines: np.ndarray) -> np.ndarray:
    """The scores of walks with these cosines to the only walk of a gallery."""
    return _beyond(cosines, SHARED)


def _beyond(cosines: np.ndarray, shared: np.ndarray | float) -> np.ndarray:
    return ((cosines - shared) / (1 - shared)).clip(-1, 1)


class Walks(NamedTuple):
    embeddings: np.ndarray  # (W, D) of unit length
    owners: np.ndarray  # (W,) a number for each person
    seconds: np.ndarray  # (W,)

    def only(self, kept: np.ndarray) -> "Walks":
        return Walks(*(column[kept] for column in self))


@dataclass(frozen=True, eq=False)
class Summary:
    """All that scores need of a gallery's walks. Each person adds a part that depends on their own walks alone."""

    people: np.ndarray  # (N,) the owners, sorted
    templates: np.ndarray  # (N, D) each one's mean walk, at unit length
    scatter: np.ndarray  # (D, D) of the walks about their owners' means; float64, so that parts can be taken out

    @classmethod
    def of(cls, walks: Walks) -> Self:
        people, places = np.unique(walks.owners, return_inverse=True)
        # The square root: a long walk says more than a short one, but it is still one day in one outfit.
        order, weights = np.argsort(places, kind="stable"), np.sqrt(walks.seconds)
        means = _sums(walks.embeddings[order], places[order], (weights / np.bincount(places, weights)[places])[order])
        deviations = walks.embeddings - means[places]
        return cls(people, unit(means), (deviations.T @ deviations).astype(float))

    def without(self, walks: Walks, kept: np.ndarray) -> "Summary":
        """`walks` are all those of some of its people, of which only the `kept` stay."""
        old, new = Summary.of(walks), Summary.of(walks.only(kept))
        stay = ~np.isin(self.people, np.setdiff1d(old.people, new.people))
        people, templates = self.people[stay], self.templates[stay]
        templates[people.searchsorted(new.people)] = new.templates
        return Summary(people, templates, self.scatter + (new.scatter - old.scatter))


class Scorer:
    """Scores walks against enrolled people, by the cosine to each person's mean walk.

    First it damps what the gallery shows to say little of who walks: the directions that several people share, which
    are the camera's doing and the estimator's, and those in which one person's own walks differ. Where nobody shares
    a person's footage, the gallery cannot show that, and the usual share is taken off their scores.
    """

    def __init__(self, summary: Summary, walks_of: Callable[[np.ndarray], Walks]) -> None:
        """`walks_of` gives some people's walks. Only the threshold asks it, once, for the `sample` of the people."""
        self.summary, self.people, self.templates, self._walks_of = summary, summary.people, summary.templates, walks_of

    def __len__(self) -> int:
        return len(self.people)

    def __call__(self, probes: np.ndarray) -> np.ndarray:
        """(..., D) -> (..., people), from -1 to 1."""
        mapping, templates, unseen = self._space
        return _beyond(unit(probes @ mapping) @ templates.T, unseen)

    def threshold(self, calibration: Calibration, rate: float = FALSE_MATCH_RATE) -> float:
        """The score that a name needs: the encoder's, or more where the gallery's own people are more alike."""
        needed = calibration.threshold(len(self), rate)
        if len(self) < TELLING:
            return needed
        return max(needed, reach(self._tail, rate / 2 / len(self)))  # half, since a gallery is a small sample

    def suffices(self, scores: np.ndarray, calibration: Calibration, rate: float = FALSE_MATCH_RATE) -> np.ndarray:
        """Which scores reach the threshold. Those under the encoder's own part of it are settled at no cost."""
        reached = scores >= calibration.threshold(len(self), rate)
        return scores >= self.threshold(calibration, rate) if reached.any() else reached

    @cached_property
    def _space(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The (D, D) map that damps, the templates through it at unit length, and the share to take off for each."""
        common, directions = np.linalg.eigh(self.templates.T @ self.templates)  # 1 is a single person's
        damping = directions / (1 + (common - 1).clip(0) / (DOUBT + len(self) / CHANCE_DIRECTIONS))
        scatter, directions = np.linalg.eigh((damping.T @ self.summary.scatter @ damping).astype(damping.dtype))
        damping, scales = damping @ directions, 1 / np.sqrt(1 + scatter / (DOUBT + 2 * scatter.mean()))
        # In place from here, since it may be large. The turn into the scatter's directions changes no length.
        mapped = self.templates @ damping
        unseen = 1 - (1 - SHARED) / np.vecdot(mapped, mapped).clip(1 - SHARED)
        mapped *= scales
        mapped /= np.sqrt(np.vecdot(mapped, mapped)).clip(1e-12)[:, None]
        return damping * scales, mapped, unseen

    @cached_property
    def _tail(self) -> Tail:
        # Each half meets a gallery of the other, since damping makes a gallery's own people seem far apart.
        walks = self._walks_of(people := sample(self.people))
        halves = [walks.only(np.isin(walks.owners, people[turn::2])) for turn in (0, 1)]
        scores = np.concatenate([Matcher(*a)(sample(b.embeddings)).ravel() for a, b in (halves, halves[::-1])])
        return fit_tail(scores, doubtful=0.5 / len(people))  # some people may be enrolled under two names


class Matcher(Scorer):
    """A scorer that has all its walks at hand."""

    def __init__(self, walks: np.ndarray, owners: np.ndarray, seconds: np.ndarray) -> None:
        """(W, D) unit embeddings, at least one, with whose each is and how long."""
        self.walks, self.owners, self.seconds = own = Walks(walks, owners, seconds)
        super().__init__(Summary.of(own), lambda people: own.only(np.isin(owners, people)))

    def of(self, kept: np.ndarray) -> "Matcher":
        """The matcher of only these walks."""
        return Matcher(self.walks[kept], self.owners[kept], self.seconds[kept])


def sample(items: np.ndarray) -> np.ndarray:
    return items[:: math.ceil(len(items) / SAMPLE)]
