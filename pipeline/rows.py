"""Gathers what is seen frame by frame, and makes finished tracks of it."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from gaitmodels.skeleton import Track
from pipeline.appearance import outfits
from pipeline.rejoin import chains
from pipeline.split import cuts, sure_rows

MIN_FRAMES = 3  # anything briefer is a false alarm
STEADY = 0.12  # seconds: the deviation of the window over which a box is steadied

#: One person in one frame. `trail` is the tracker's id for them.
ROW = np.dtype(
    [
        ("trail", "<i8"),
        ("frames", "<i8"),
        ("times", "<f8"),
        ("keypoints", "<f4", (17, 3)),
        ("boxes", "<f4", 5),
        ("colours", "<f2", (3, 3)),
    ]
)


class Rows:
    """Each trail's rows. They are packed, as an hour of video has millions."""

    def __init__(self) -> None:
        self._packed: dict[int, bytearray] = defaultdict(bytearray)

    def add(self, rows: np.ndarray) -> None:
        for trail in np.unique(rows["trail"]).tolist():
            self._packed[trail] += rows[rows["trail"] == trail].tobytes()

    def finish(self, size: tuple[int, int]) -> tuple[Track, ...]:
        """Numbered from 1 in order of appearance. The rows are given up."""
        parts = [part for packed in self._packed.values() for part in pieces(np.frombuffer(packed, ROW), size)]
        self._packed.clear()
        parts.sort(key=lambda rows: rows["times"][0])
        people, unused = chains(parts), dict(enumerate(parts))
        del parts  # so that each trail is freed once its tracks are made
        joined = [np.concatenate([unused.pop(part) for part in chain]) for chain in people]
        sure = sure_rows([(rows["times"], rows["boxes"][:, :4]) for rows in joined])
        tracks, clothes = list[Track](), []
        joined.reverse()
        for span in sure:
            if len(rows := joined.pop()[span]) >= MIN_FRAMES:
                tracks.append(as_track(rows, size, len(tracks) + 1))
                clothes.append(np.median(rows["colours"], 0))
        return tuple(replace(own, outfit=outfit) for own, outfit in zip(tracks, outfits(clothes), strict=True))


def pieces(rows: np.ndarray, size: tuple[int, int]) -> list[np.ndarray]:
    """One trail's rows, cut where someone else seems to take over. Their boxes are clipped to the picture."""
    rows["boxes"][:, :4] = rows["boxes"][:, :4].clip(0, size * 2)
    places = cuts(rows["times"], rows["boxes"][:, :4], rows["colours"])
    return [piece for piece in np.split(rows, places) if len(piece) >= MIN_FRAMES]


def as_track(rows: np.ndarray, size: tuple[int, int], number: int) -> Track:
    boxes = rows["boxes"].copy()
    boxes[:, :3] = _steadied(rows["times"], boxes[:, :3], size)
    return Track(number, rows["frames"].copy(), rows["times"].copy(), rows["keypoints"].copy(), boxes)


def _steadied(times: np.ndarray, sides: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(T, 3) left, top and right, each on a line through its neighbours in time.

    Cleaning goes by each frame's own bottom, and by whether a side touches the picture's edge. So those stay.
    """
    reach = int(np.clip(3 * STEADY / np.median(np.diff(times)), 1, 30))
    sums, moments = np.zeros((3, len(times), 1)), np.zeros((2, *sides.shape))
    for shift in range(-reach, reach + 1):
        own = slice(max(-shift, 0), max(len(times) - max(shift, 0), 0))
        other = slice(max(shift, 0), max(len(times) + min(shift, 0), 0))
        apart = (times[other] - times[own])[:, None] / STEADY
        weights = np.exp(-(apart**2) / 2) * apart ** np.arange(3)[:, None, None]
        sums[:, own] += weights
        moments[:, own] += weights[:2] * sides[other]
    spread = sums[2] + 1e-6
    fitted = (spread * moments[0] - sums[1] * moments[1]) / (spread * sums[0] - sums[1] ** 2)
    edges = np.array([0, 0, size[0]])
    return np.where(np.abs(sides - edges) < 1, sides, fitted.clip(1, np.array([*size, size[0]]) - 1))
