"""MOTChallenge text, which tracking scorers read."""

import io

import numpy as np

from gaitmodels.formats.native import Skeletons


def rows(skeletons: Skeletons) -> np.ndarray:
    """(N, 7) frame, id, left, top, width, height, confidence, by frame. Frames and pixels count from 1."""
    parts = [np.empty((0, 7))]
    for track in skeletons.tracks:
        corner, far, confidence = track.boxes[:, :2], track.boxes[:, 2:4], track.boxes[:, 4]
        ids = np.full(len(track.frames), track.id)
        parts.append(np.column_stack([track.frames + 1, ids, corner + 1, far - corner, confidence]))
    table = np.concatenate(parts)
    return table[np.lexsort((table[:, 1], table[:, 0]))]


def write(skeletons: Skeletons) -> bytes:
    np.savetxt(file := io.BytesIO(), rows(skeletons), fmt="%d,%d,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1")
    return file.getvalue()
