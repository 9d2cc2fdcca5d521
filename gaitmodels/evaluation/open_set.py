"""Figures for when a probe may be a stranger's. Each probe is also tried with its own person taken out."""

import numpy as np

from gaitmodels.evaluation.matching import FALSE_MATCH_RATE, Calibration, earns_a_name, pool
from gaitmodels.evaluation.ranking import NOBODY, Matches, blocks
from gaitmodels.evaluation.resampling import Resampling, ratio

THRESHOLDS = 200  # tried at most


def equal_error_rate(matches: Matches, people: Resampling) -> np.ndarray:
    """For each draw, where as many pairs of one person are refused as pairs of two are accepted."""
    scores = [own[np.isfinite(own)] for own in (matches.genuine, matches.impostor)]
    thresholds = np.unique(np.concatenate([[-np.inf], *(_thresholds(own, 0) for own in scores)]))
    kept, accepted = (_above(own, thresholds, people) for own in (matches.genuine, matches.impostor))
    gap = accepted - (1 - kept)  # falls from 1 to -1
    draws, after = np.arange(len(gap)), (gap <= 0).argmax(1)
    share = ratio(gap[draws, after - 1], gap[draws, after - 1] - gap[draws, after])
    return accepted[draws, after - 1] * (1 - share) + accepted[draws, after] * share


def identification_rate(matches: Matches, people: Resampling) -> np.ndarray:
    """For each draw, the probes that are right at rank 1 and pass the lowest threshold that 1% of strangers pass."""
    rivals = matches.rival[np.isfinite(matches.rival)]
    exact = np.quantile(rivals, 1 - FALSE_MATCH_RATE, method="inverted_cdf")
    thresholds = np.union1d(_thresholds(rivals, 0.8), exact)
    strangers = _above(matches.rival[:, None], thresholds, people)
    right = _above(np.where(matches.ranks == 1, matches.best, thresholds[0])[:, None], thresholds, people)
    return right[np.arange(len(right)), (strangers <= FALSE_MATCH_RATE + 1e-9).argmax(1)]


def names(
    probes: np.ndarray,
    gallery: np.ndarray,
    probe_people: np.ndarray,
    gallery_people: np.ndarray,
    weights: np.ndarray,
    itself: np.ndarray,
    calibration: Calibration,
) -> np.ndarray:
    """(N, 3) whether `identify` would name each probe rightly, wrongly, and when its person is not enrolled.

    The gallery's rows have unit length and `weights`. `itself` is the row that each probe is, or `NOBODY`.
    """
    order = np.argsort(gallery_people, kind="stable")
    people, starts, counts = np.unique(gallery_people[order], return_index=True, return_counts=True)
    templates = pool(gallery[order], gallery_people[order], weights[order])
    places = people.searchsorted(probe_people).clip(max=len(people) - 1)
    enrolled = (people[places] == probe_people) & (counts[places] > (itself != NOBODY))
    own = np.einsum("ij,ij->i", probes, templates[places])
    if len(inside := np.flatnonzero(itself != NOBODY)):  # its person is enrolled from their other rows
        weighted = gallery * weights[:, None].astype(np.float32)
        rest = np.add.reduceat(weighted[order], starts)[places[inside]] - weighted[itself[inside]]
        own[inside] = (probes[inside] * pool(rest, inside, np.ones(len(inside)))).sum(1)
    with_them, without = (calibration.threshold(max(len(people) - gone, 1)) for gone in (0, 1))
    results = np.zeros((len(probes), 3), bool)
    for rows, scores in blocks(probes, templates):
        listed = np.flatnonzero(people[places[rows]] == probe_people[rows])
        theirs = listed, places[rows][listed]
        scores[theirs] = -np.inf
        results[rows, 2] = earns_a_name(scores, without)
        scores[theirs] = np.where(enrolled[rows], own[rows], -np.inf)[listed]
        named, right = earns_a_name(scores, with_them), enrolled[rows] & (scores.argmax(1) == places[rows])
        results[rows, 0], results[rows, 1] = named & right, named & ~right
    return results


def _thresholds(scores: np.ndarray, lowest: float) -> np.ndarray:
    """All the scores or, of many, evenly spaced ones from the quantile `lowest` up."""
    if len(scores) <= THRESHOLDS:
        return np.unique(scores)
    return np.unique(np.sort(scores)[(np.linspace(lowest, 1, THRESHOLDS) * (len(scores) - 1)).round().astype(int)])


def _above(scores: np.ndarray, thresholds: np.ndarray, people: Resampling) -> np.ndarray:
    """(draws, thresholds) the share of the probes' (N, S) finite scores that is higher than each."""
    finite = np.isfinite(scores)
    counts = people.sums(None, thresholds.searchsorted(scores[finite]), len(thresholds) + 1, finite.nonzero()[0])
    tails = counts[:, ::-1].cumsum(1)[:, ::-1]
    return ratio(tails[:, 1:], tails[:, :1])
