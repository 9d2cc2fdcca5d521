"""From walks' embeddings to scores, and from scores to "good enough to be a name"."""

import math

import numpy as np

from gaitmodels.evaluation.calibration import FALSE_MATCH_RATE, Calibration, fit_tail, reach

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
    return unit(_sums(embeddings, groups, weights)) if len(groups) else embeddings


def _sums(embeddings: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    starts = np.flatnonzero(np.append(True, groups[1:] != groups[:-1]))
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


class Matcher:
    """Scores walks against enrolled people, by the cosine to each person's mean walk.

    First it damps what the gallery shows to say little of who walks: the directions that several people share, which
    are the camera's doing and the estimator's, and those in which one person's own walks differ. Where nobody shares
    a person's footage, the gallery cannot show that, and the usual share is taken off their scores.
    """

    def __init__(self, walks: np.ndarray, owners: np.ndarray, seconds: np.ndarray) -> None:
        """(W, D) unit embeddings, at least one, with whose each is and how long. `people` are the owners, sorted."""
        self.walks, self.owners, self.seconds = walks, owners, seconds
        self.people, places = np.unique(owners, return_inverse=True)
        # The square root: a long walk says more than a short one, but it is still one day in one outfit.
        order, weights = np.argsort(places, kind="stable"), np.sqrt(seconds)
        means = _sums(walks[order], places[order], (weights / np.bincount(places, weights)[places])[order])
        self.templates = unit(means)

        common, directions = np.linalg.eigh(self.templates.T @ self.templates)  # 1 is a single person's
        damping = directions / (1 + (common - 1).clip(0) / (DOUBT + len(self) / CHANCE_DIRECTIONS))
        left = np.square(self.templates @ damping).sum(1)
        self._unseen = 1 - (1 - SHARED) / left.clip(1 - SHARED)

        deviations = (walks - means[places]) @ damping
        scatter, directions = np.linalg.eigh(deviations.T @ deviations)
        self._map = damping @ directions / np.sqrt(1 + scatter / (DOUBT + 2 * scatter.mean()))
        self._mapped = unit(self.templates @ self._map)

    def __len__(self) -> int:
        return len(self.people)

    def __call__(self, probes: np.ndarray) -> np.ndarray:
        """(..., D) -> (..., people), from -1 to 1."""
        return _beyond(unit(probes @ self._map) @ self._mapped.T, self._unseen)

    def of(self, kept: np.ndarray) -> "Matcher":
        """The matcher of only these walks."""
        return Matcher(self.walks[kept], self.owners[kept], self.seconds[kept])

    def threshold(self, calibration: Calibration, rate: float = FALSE_MATCH_RATE) -> float:
        """The score that a name needs: the encoder's, or more where the gallery's own people are more alike."""
        needed = calibration.threshold(len(self), rate)
        if len(self) < TELLING:
            return needed
        # Each half meets a gallery of the other, since damping makes a gallery's own people seem far apart.
        sample = _some(self.people)
        halves = [np.flatnonzero(np.isin(self.owners, sample[turn::2])) for turn in (0, 1)]
        scores = np.concatenate([self.of(a)(self.walks[_some(b)]).ravel() for a, b in (halves, halves[::-1])])
        tail = fit_tail(scores, doubtful=0.5 / len(sample))  # some people may be enrolled under two names
        return max(needed, reach(tail, rate / 2 / len(self)))  # half, since a gallery is a small sample


def _some(items: np.ndarray) -> np.ndarray:
    return items[:: math.ceil(len(items) / SAMPLE)]
