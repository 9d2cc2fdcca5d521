"""Runs an encoder through the CPU runtime, so that torch loads only the first time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gaitmodels.data.clean import Walk, clean
from gaitmodels.encoders.bundle import Bundle
from gaitmodels.encoders.embed import embed
from gaitmodels.formats.native import Skeletons
from gaitmodels.skeleton import JOINTS
from pipeline import runtime


class Embedder:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._network = runtime.Network(f"encoder-{bundle.sha256[:16]}", self._convert)

    def clean(self, skeletons: Skeletons) -> list[Walk]:
        """A walk for each track."""
        return [clean(track, skeletons.size, self.bundle.spec.cleaning) for track in skeletons.tracks]

    def __call__(self, walks: Sequence[Walk]) -> list[np.ndarray]:
        """A unit embedding for each walk. Each must have a stretch."""
        return list(embed(walks, self.bundle.spec, self._run)) if walks else []

    def _run(self, clips: np.ndarray) -> np.ndarray:
        return np.concatenate([outputs[0] for outputs in self._network(clips[:, None])])

    def _convert(self) -> Any:
        example = np.ones((1, self.bundle.spec.frames, len(JOINTS), 3), np.float32)
        return runtime.from_torch(self.bundle.module(), [example], [example.shape])
