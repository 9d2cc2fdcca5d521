"""Decides which tracks of an enrolment clip are its one clear walker."""

from collections.abc import Sequence
from functools import cache
from itertools import chain, pairwise

import numpy as np

from gaitmodels.data.clean import Walk
from gaitmodels.encoders.bundle import Bundle
from gaitmodels.errors import GaitpipeError
from gaitmodels.evaluation.matching import alone, unit
from gaitmodels.formats.native import Skeletons
from gaitmodels.skeleton import Track
from pipeline.embed import Embedder
from pipeline.people import centres, sizes

#: Heights in the picture, as shares of the walker's.
FAR_OFF = 0.6  # anyone smaller is a bystander
NEAR = 1.3  # anyone larger may be the subject, even if they only stand there
#: Passes are one person's if they would earn a name at these false match rates: in like clothes, and in unlike.
ALIKE, UNLIKE = 0.75, 0.03
LISTED = 12


class NoClearWalker(GaitpipeError):
    """The clip was read, but it does not show exactly one person walking."""


def clear_walker(skeletons: Skeletons, walks: Sequence[Walk], embedder: Embedder) -> list[Track]:
    """Every pass of the clip's one walker. It raises rather than guess."""
    pairs = sorted(zip(skeletons.tracks, walks, strict=True), key=lambda pair: pair[0].start)
    if not (usable := [(track, walk) for track, walk in pairs if walk.stretches]):
        raise NoClearWalker(str(max(pairs, key=lambda pair: len(pair[0].times))[1].reason))
    tallest = max(walk.height for _, walk in usable)
    passes = [(track, walk) for track, walk in usable if walk.height >= FAR_OFF * tallest]

    def refuse(why: str) -> NoClearWalker:
        return NoClearWalker(f"{why}. Choose with `gaitpipe enroll --name NAME CLIP --track N`:\n{listing(pairs)}")

    if any(first.overlap(second) > 0 for (first, _), (second, _) in pairwise(passes)):
        raise refuse("several people walk in it")
    chosen = [track for track, _ in passes]
    for other, walk in pairs:
        if walk.reason and _is_rival(other, max(walk.height, _box_height(other)) / tallest, chosen):
            raise refuse(f"track {other.id} cannot be used, but may be the person you mean, and the walker a bystander")
    if len(chosen) > 1:
        calibration = embedder.bundle.calibration.for_pose(skeletons.pose)
        embeddings = np.array(embedder([walk for _, walk in passes]))
        outfits = np.array([track.outfit for track in chosen])
        total = embeddings.sum(0)
        groups = [(outfits == outfit, UNLIKE) for outfit in np.unique(outfits)[1:]]
        for rows, rate in chain(groups, (([row], ALIKE) for row in range(len(chosen)))):
            own = embeddings[rows].sum(0)
            if alone(unit(own) @ unit(total - own)) < calibration.threshold(1, rate):
                raise refuse("its passes seem to be different people")
    return chosen


def own_tracks(skeletons: Skeletons) -> Sequence[Track]:
    """Whose a file is: its only track, or else its clear walker's tracks, as the shipped encoder judges."""
    if len(skeletons.tracks) < 2:
        return skeletons.tracks
    return clear_walker(skeletons, _shipped().clean(skeletons), _shipped())


@cache
def _shipped() -> Embedder:
    return Embedder(Bundle.load())


def _is_rival(other: Track, size: float, passes: Sequence[Track]) -> bool:
    """Whether an unusable track is someone else who is prominent. `size` is their height over the walker's."""
    travel = np.ptp(centres(other.boxes[:, :4]), axis=0).max() / _box_height(other)
    if other.end - other.start < 1 or size < (FAR_OFF if travel > 0.7 else NEAR):
        return False
    return any(other.overlap(track) > 0 for track in passes) or other.outfit not in {track.outfit for track in passes}


def _box_height(track: Track) -> float:
    """Without the crown and the soles, to compare with `Walk.height`."""
    return max(0.9 * float(np.median(sizes(track.boxes[:, :4])[:, 1])), 1e-6)


def listing(pairs: Sequence[tuple[Track, Walk]]) -> str:
    """A line per track, with enough to tell who it is."""
    shown = sorted(sorted(pairs, key=lambda pair: -pair[1].seconds)[:LISTED], key=lambda pair: pair[0].id)
    lines = []
    for track, walk in shown:
        start, end = np.round(centres(track.boxes[[0, -1], :4])[:, 0])
        lines.append(
            f"  track {track.id}: {track.start:.1f}-{track.end:.1f} s, from x={start:.0f} to x={end:.0f}, "
            f"{walk.height:.0f} pixels tall, {walk.reason or f'{walk.seconds:.1f} s of walking'}"
        )
    return "\n".join(lines + [f"  and {len(pairs) - LISTED} more"] * (len(pairs) > LISTED))
