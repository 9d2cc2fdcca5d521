"""What exports keep beside the joints, so that importing them gives the same tracks."""

from typing import Any

import numpy as np

from gaitmodels.formats.native import Skeletons
from gaitmodels.skeleton import Track

#: Exports keep what their format has no place for under this key, with this version.
NOTE, NOTE_VERSION = "gaitpipe", 1


def decimals(array: np.ndarray) -> Any:
    """As nested lists of the shortest decimals that give the same float32 back. What is not a number becomes 0."""
    return np.where(np.isfinite(array), array, 0).astype(np.float32).astype(str).astype(float).tolist()


def note(skeletons: Skeletons, track: Track) -> dict[str, Any]:
    """What an export keeps beside a track's joints. `time`, `box` and `outfit` have an item per row."""
    rows = {"time": track.times.tolist(), "box": decimals(track.boxes), "outfit": [track.outfit] * len(track.times)}
    return {"version": NOTE_VERSION, "pose": skeletons.pose, "size": skeletons.size, **rows}


def row_notes(skeletons: Skeletons, track: Track) -> list[dict[str, Any]]:
    """`note`, row by row."""
    own = note(skeletons, track)
    rows = zip(own["time"], own["box"], own["outfit"], strict=True)
    return [own | {"time": time, "box": box, "outfit": outfit} for time, box, outfit in rows]
