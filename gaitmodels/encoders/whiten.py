"""An encoder's last layer, which is fitted after training."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Whiten(nn.Module):
    """Centres embeddings, and damps the directions in which one person's own walks differ, or whole cameras.

    Poor footage pulls everybody the same way. Without this, strangers' scores depend far more on the camera,
    and no one threshold suits them all.
    """

    mean: Tensor
    matrix: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("matrix", torch.eye(size))

    def forward(self, embeddings: Tensor) -> Tensor:
        return (embeddings - self.mean) @ self.matrix

    @torch.no_grad()
    def fit(self, cameras: Sequence[Tensor]) -> None:
        """From each camera's (people, walks, D) embeddings. It goes half way, so quiet directions are not blown up."""
        people, centres = torch.cat(list(cameras)), torch.stack([own.mean((0, 1)) for own in cameras])
        parts = (people - people.mean(1, keepdim=True)).flatten(0, 1), centres - centres.mean(0)
        within, between = (part.double().T @ part.double() / len(part) for part in parts)
        values, vectors = torch.linalg.eigh(within + between)
        self.mean.copy_(people.mean((0, 1)))
        self.matrix.copy_(vectors / (1 + values / within.diagonal().mean()).sqrt())
