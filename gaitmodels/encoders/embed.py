"""One embedding per walk, whatever runs the encoder."""

from collections.abc import Callable, Sequence

import numpy as np

from gaitmodels.data.clean import Walk, present
from gaitmodels.data.windows import windows
from gaitmodels.encoders.spec import EncoderSpec
from gaitmodels.evaluation.matching import pool

#: (B, T, 17, 3) clips -> (B, D)
Run = Callable[[np.ndarray], np.ndarray]


def embed(walks: Sequence[Walk], spec: EncoderSpec, run: Run) -> np.ndarray:
    """(N, D) of unit length. There must be a walk, and each must have a stretch."""
    clips = [windows(walk.stretches, spec.frames, spec.cutting) for walk in walks]
    owners = np.repeat(np.arange(len(walks)), [len(own) for own in clips])
    stacked = np.concatenate(clips)
    return pool(run(stacked), owners, present(stacked).sum(1))
