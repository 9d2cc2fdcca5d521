"""Makes tracks of an imported sequence: by its own ids where it has them, and else by linking its poses."""

import numpy as np

from gaitmodels.errors import GaitpipeError
from gaitmodels.formats.poses import Poses
from gaitmodels.skeleton import Track, bounding_boxes
from pipeline.link import link
from pipeline.people import People
from pipeline.rows import MIN_FRAMES


def assemble(poses: Poses, times: np.ndarray, size: tuple[int, int] | None) -> tuple[tuple[Track, ...], int]:
    """The tracks, and how many stray poses are in none. `times` has each row's seconds."""
    tracked = poses.tracked
    seen = poses.keypoints[..., 2] > 0
    # A row without joints is a gap, unless a tracker's box shows that the person was there.
    rows = np.flatnonzero(seen.any(1) | (tracked and poses.boxes is not None))
    rows = rows[np.argsort(poses.frames[rows], kind="stable")]
    frames, times, keypoints = poses.frames[rows], times[rows], poses.keypoints[rows]
    boxes = _boxes(keypoints) if poses.boxes is None else poses.boxes[rows].astype(np.float32)
    if size:
        _check_fit(keypoints[seen[rows]], size)
        boxes[:, :4] = boxes[:, :4].clip(0, size * 2)
    outfits = None
    if tracked and poses.ids is not None:
        ids = poses.ids[rows]
        order = np.argsort(ids, kind="stable")
        numbers, starts = np.unique(ids[order], return_index=True)
        members = dict(zip(numbers.tolist(), np.split(order, starts)[1:], strict=True))
        outfits = None if poses.outfits is None else poses.outfits[rows]
    else:
        pieces = link(times, People(boxes[:, :4], boxes[:, 4], keypoints), size and size[0])
        members = dict(enumerate([piece for piece in pieces if len(piece) >= MIN_FRAMES] or pieces, 1))
    # Clothes that nobody saw count as unlike, or two people who pass in turn would be taken for one on little proof.
    worn = range(len(members)) if outfits is None else [int(outfits[own[0]]) for own in members.values()]
    tracks = tuple(
        Track(number, frames[own], times[own], keypoints[own], boxes[own], outfit)
        for (number, own), outfit in zip(members.items(), worn, strict=True)
    )
    return tracks, len(rows) - sum(map(len, members.values()))


def _boxes(keypoints: np.ndarray) -> np.ndarray:
    """(R, 17, 3), each with a joint -> (R, 5) boxes around the joints that are not missing."""
    seen = keypoints[..., 2:] > 0
    means = (keypoints * seen).sum(1) / seen.sum(1)
    corners = bounding_boxes(np.where(seen, keypoints[..., :2], means[:, None, :2]))
    return np.column_stack([corners, means[:, 2].clip(max=1)]).astype(np.float32)


def _check_fit(points: np.ndarray, size: tuple[int, int]) -> None:
    """Cleaning would take a walker beyond a wrong size for one who is cut off."""
    if 2 * np.count_nonzero((points[:, :2] > size).any(1)) > len(points):
        right, bottom = points[:, :2].max(0)
        raise GaitpipeError(
            f"its joints reach x={right:.0f} and y={bottom:.0f}, and most lie outside {size[0]}x{size[1]}. "
            "Give --size as the width, then the height."
        )
