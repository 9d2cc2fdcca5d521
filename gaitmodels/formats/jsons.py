"""Reads the JSON of pose estimators, and tells whose it is."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

_PACKED = ("keypoints", "keypoint_scores", "pose_keypoints_2d")


def load(path: Path, wanted: tuple[str, ...]) -> Any:
    """Refuses what is plainly another format than the `wanted` ones."""
    try:
        data = json.loads(path.read_bytes(), object_hook=_pack)
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON, or is cut short: {error}") from None
    if isinstance(data, dict) and "annotations" in data:
        raise ValueError("it holds annotations, and no estimator's results")
    if (maker := _maker(data)) and maker not in wanted:
        raise ValueError(f"it looks like a file for `gaitpipe import {maker}`")
    return data


def listed(value: Any, what: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError(f"it has no list of {what}")
    return value


def dump(data: Any) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()


def _pack(entry: dict[str, Any]) -> dict[str, Any]:
    """Python's numbers take eight times the memory of an array, so each person is packed as soon as they are read."""
    for key in _PACKED:
        if key in entry:
            with suppress(ValueError, TypeError):
                entry[key] = np.array(entry[key], np.float32)
    return entry


def _maker(data: Any) -> str | None:
    if isinstance(data, dict) and data.keys() & {"people", "bodies", "instance_info"}:
        return "mmpose" if "instance_info" in data else "openpose"
    first = next(iter(data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()), None)
    if not isinstance(first, dict):
        return None
    if first.keys() & {"people", "bodies", "idx"}:
        return "alphapose"
    return "coco" if "image_id" in first else "mmpose" if first.keys() & {"instances", "keypoint_scores"} else None
