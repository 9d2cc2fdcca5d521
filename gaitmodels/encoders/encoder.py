"""A whole encoder: normalising, a network, optionally the measured features beside it, and whitening."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gaitmodels.data.normalise import Normalise
from gaitmodels.encoders.features import Features
from gaitmodels.encoders.networks import make_network
from gaitmodels.encoders.spec import EncoderSpec
from gaitmodels.encoders.whiten import Whiten


class Encoder(nn.Module):
    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.spec = spec
        self.normalise = Normalise(spec.normalising)
        self.network = make_network(spec)
        self.features = Features(spec.cleaning.fps)
        size = (spec.features < 1) * self.network.embedding + (spec.features > 0) * self.features.embedding
        self.whiten = Whiten(size)

    def forward(self, clips: Tensor) -> Tensor:
        """(B, T, 17, 3) cleaned clips -> (B, D) of unit length."""
        return F.normalize(self.whiten(self.join(clips)))

    def join(self, clips: Tensor) -> Tensor:
        poses, present = self.normalise(clips)
        # With these weights, the cosine of two embeddings is the weighted mean of their parts' cosines.
        parts = ((self.network, 1 - self.spec.features), (self.features, self.spec.features))
        return torch.cat([share**0.5 * F.normalize(part(poses, present)) for part, share in parts if share], 1)

    def with_features(self, share: float) -> "Encoder":
        """The same parts, joined in another proportion. Its whitening has yet to be fitted."""
        other = Encoder(replace(self.spec, features=share))
        other.network, other.features = self.network, self.features
        return other.train(self.training)

    @torch.no_grad()
    def run(self, clips: np.ndarray, *, whitened: bool = True) -> np.ndarray:
        """`forward`, or else `join`, for any number of clips in NumPy."""
        device = self.features.mean.device
        batches = torch.from_numpy(clips).split(256 if device.type == "cuda" else 16)  # small ones stay in the cache
        return torch.cat([(self if whitened else self.join)(batch.to(device)).cpu() for batch in batches]).numpy()
