"""Figures for when a probe may be a stranger's. Each probe is also tried with its own person taken out."""

import numpy as np

from gaitmodels.evaluation.calibration import FALSE_MATCH_RATE, Calibration
from gaitmodels.evaluation.matching import Matcher, unit
from gaitmodels.evaluation.ranking import Matches
from gaitmodels.evaluation.rehearsal import ROUNDS, Answers, as_enrolled, as_strangers, from_other_clips
from gaitmodels.evaluation.resampling import Resampling, ratio

THRESHOLDS = 200  # tried at most
LARGE, FEW_ROUNDS = 1000, 4  # a gallery of so many people changes little when a quarter of them are held back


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
    embeddings: np.ndarray,
    owners: np.ndarray,
    seconds: np.ndarray,
    probes: np.ndarray,
    gallery: np.ndarray,
    calibration: Calibration,
) -> np.ndarray:
    """(probes, 3) whether `identify` would name each rightly, wrongly, and when its person is not enrolled.

    `probes` and `gallery` are rows of the rest, and the gallery's are sorted. Either every probe is in it, or none.
    """
    matcher = Matcher(unit(embeddings[gallery]), owners[gallery], seconds[gallery])
    if np.isin(probes, gallery).any():
        rounds = from_other_clips(matcher, gallery, gallery.searchsorted(probes))
    else:
        rounds = as_enrolled(matcher, len(probes))
    walks, people = unit(embeddings[probes]), owners[probes]
    without = as_strangers(matcher, people, FEW_ROUNDS if len(matcher) > LARGE else ROUNDS)
    own, stranger = (Answers.of(walks, some, calibration) for some in (rounds, without))
    right = own.right(people)
    return np.column_stack([own.named & right, own.named & ~right, stranger.named])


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
