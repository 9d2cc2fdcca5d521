"""Decides which tracks of an enrolment clip are its one clear walker."""

from collections.abc import Sequence
from functools import cache
from itertools import chain, combinations, pairwise

import numpy as np

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.errors import GaitpipeError
from gaitmodels.evaluation.matching import alone, unit
from gaitmodels.formats.native import Skeletons
from gaitmodels.skeleton import Track
from pipeline.embed import Embedder, Pass
from pipeline.people import centres, sizes

#: Heights in the picture, as shares of the walker's.
FAR_OFF = 0.6  # anyone smaller is a bystander
NEAR = 1.3  # anyone larger may be the subject, even if they only stand there
#: Passes are one person's if they would earn a name at these false match rates: in like clothes, and in unlike.
ALIKE, UNLIKE = 0.75, 0.03
LISTED = 12


class NoClearWalker(GaitpipeError):
    """The clip was read, but it does not show exactly one person walking."""


def clear_walker(passes: Sequence[Pass], pose: str) -> list[Pass]:
    """Of a clip's passes, which the estimator `pose` saw, those of its one walker. It raises rather than guess."""
    passes = sorted(passes, key=lambda own: own.track.start)
    if not (usable := [own for own in passes if own.walk.stretches]):
        raise NoClearWalker(str(max(passes, key=lambda own: len(own.track.times)).walk.reason))
    tallest = max(own.walk.height for own in usable)
    chosen = [own for own in usable if own.walk.height >= FAR_OFF * tallest]
    tracks = [own.track for own in chosen]

    def refuse(why: str) -> NoClearWalker:
        return NoClearWalker(f"{why}. Choose with `gaitpipe enroll --name NAME CLIP --track N`:\n{_listing(passes)}")

    if any(first.overlap(second) > 0 for first, second in pairwise(tracks)):
        raise refuse("several people walk in it")
    for other, walk in ((own.track, own.walk) for own in passes):
        if walk.reason and _is_rival(other, max(walk.height, _box_height(other)) / tallest, tracks):
            raise refuse(f"track {other.id} cannot be used, but may be the person you mean, and the walker a bystander")
    if len(chosen) > 1:
        calibration = chosen[0].embedder.bundle.calibration.for_pose(pose)
        embeddings = np.array([own.embedding for own in chosen])
        outfits = np.array([track.outfit for track in tracks])
        total = embeddings.sum(0)
        # Each outfit against the rest, and the earlier against the later, for tracks whose clothes are unknown.
        splits = (rows for outfit in np.unique(outfits) for rows in (outfits == outfit, outfits <= outfit))
        groups = [(rows, UNLIKE) for rows in splits if not rows.all()]
        for rows, rate in chain(groups, (([row], ALIKE) for row in range(len(chosen)))):
            part = embeddings[rows].sum(0)
            if alone(unit(part) @ unit(total - part)) < calibration.threshold(1, rate):
                raise refuse("its passes seem to be different people")
    return chosen


def numbered(passes: Sequence[Pass], numbers: Sequence[int]) -> list[Pass]:
    """The passes whose tracks a user has chosen, if they can be one person's."""
    usable = {own.track.id: own for own in passes if own.track.id in numbers and not own.walk.reason}
    if missing := set(numbers) - usable.keys():
        raise NoClearWalker(f"it has no usable track {min(missing)}:\n{_listing(passes)}")
    for first, second in combinations((own.track for own in usable.values()), 2):
        if first.overlap(second) > 0:
            raise NoClearWalker(f"tracks {first.id} and {second.id} are in view together, so they are two people")
    return list(usable.values())


def own_passes(skeletons: Skeletons, *, certain: bool = False) -> list[Pass]:
    """Whose a file is: its only track, or else its clear walker's, as the shipped encoder judges.

    Where it is `certain` to show its subject, the most prominent track settles any doubt.
    """
    if len(passes := _shipped().passes(skeletons)) < 2:
        return passes
    try:
        return clear_walker(passes, skeletons.pose)
    except NoClearWalker:
        if not certain:
            raise
        return [max(passes, key=lambda own: np.square(sizes(own.track.boxes[:, :4])[:, 1]).sum())]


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


def _listing(passes: Sequence[Pass]) -> str:
    """A line per track, with enough to tell who it is."""
    shown = sorted(sorted(passes, key=lambda own: -own.walk.seconds)[:LISTED], key=lambda own: own.track.id)
    lines = []
    for track, walk in ((own.track, own.walk) for own in shown):
        start, end = np.round(centres(track.boxes[[0, -1], :4])[:, 0])
        lines.append(
            f"  track {track.id}: {track.start:.1f}-{track.end:.1f} s, from x={start:.0f} to x={end:.0f}, "
            f"{walk.height:.0f} pixels tall, {walk.reason or f'{walk.seconds:.1f} s of walking'}"
        )
    return "\n".join(lines + [f"  and {len(passes) - LISTED} more"] * (len(passes) > LISTED))
