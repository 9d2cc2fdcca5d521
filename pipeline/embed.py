"""Runs an encoder through the CPU runtime, so that torch loads only the first time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gaitmodels.data.clean import Cleaning, Walk, clean
from gaitmodels.encoders.bundle import Bundle
from gaitmodels.encoders.embed import embed
from gaitmodels.formats.native import Skeletons
from gaitmodels.skeleton import JOINTS, Track
from pipeline import runtime


class Embedder:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._network = runtime.Network(f"encoder-{bundle.sha256[:16]}", self._convert)

    def clean(self, skeletons: Skeletons) -> list[Walk]:
        """A walk for each track."""
        return [own.walk for own in self.passes(skeletons)]

    def passes(self, skeletons: Skeletons) -> list["Pass"]:
        return [Pass(track, skeletons.size, self) for track in skeletons.tracks]

    def __call__(self, walks: Sequence[Walk]) -> list[np.ndarray]:
        """A unit embedding for each walk. Each must have a stretch."""
        return list(embed(walks, self.bundle.spec, self._run)) if walks else []

    def _run(self, clips: np.ndarray) -> np.ndarray:
        return np.concatenate([outputs[0] for outputs in self._network(clips[:, None])])

    def _convert(self) -> Any:
        example = np.ones((1, self.bundle.spec.frames, len(JOINTS), 3), np.float32)
        return runtime.from_torch(self.bundle.module(), [example], [example.shape])


@dataclass(frozen=True, eq=False)
class Pass:
    """A track as one encoder sees it. It is cleaned and embedded once, when that is first needed."""

    track: Track
    size: tuple[int, int] | None  # of its picture
    embedder: Embedder

    @cached_property
    def walk(self) -> Walk:
        return clean(self.track, self.size, self.embedder.bundle.spec.cleaning)

    @cached_property
    def embedding(self) -> np.ndarray:
        """Its walk must have a stretch."""
        return self.embedder([self.walk])[0]

    def cleaned(self, cleaning: Cleaning) -> Walk:
        return self.walk if cleaning == self.embedder.bundle.spec.cleaning else clean(self.track, self.size, cleaning)
