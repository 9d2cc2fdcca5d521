"""Processes that train one encoder together, as `torchrun` starts them. One alone needs none of this."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor
from torch import distributed as dist
from torch.nn import functional as F

#: The first process packs the data before it joins the others.
PATIENCE = timedelta(hours=12)


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if count() > 1 else 0


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def joined() -> bool:
    return dist.is_available() and dist.is_initialized()


@contextmanager
def together(device: torch.device, message: bytes) -> Iterator[bytes]:
    """Wait for the others, and yield the first one's message."""
    if count() == 1:
        yield message
        return
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    torch.compiler.reset()  # what was compiled alone has no exchanges in it
    try:
        dist.broadcast(size := torch.tensor(len(message), device=device), 0)
        dist.broadcast(data := torch.tensor(list(message.ljust(int(size))), dtype=torch.uint8, device=device), 0)
        yield bytes(data.tolist())
        dist.barrier()
    finally:
        dist.destroy_process_group()


def own_rows(total: int) -> slice:
    return slice(total * rank() // count(), total * (rank() + 1) // count())


def gathered(rows: Tensor, total: int) -> Tensor:
    """This process's `own_rows` -> everyone's (total, D). Gradients flow back to where each row came from."""
    own = own_rows(total)
    return summed(F.pad(rows, (0, 0, own.start, total - own.stop)))


def summed(x: Tensor) -> Tensor:
    return _Sum.apply(x) if joined() else x


def average_gradients(parameters: Sequence[Tensor]) -> None:
    if joined():
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        flat = summed(torch.cat([gradient.flatten() for gradient in gradients])) / count()
        for gradient, mean in zip(gradients, flat.split([gradient.numel() for gradient in gradients]), strict=True):
            gradient.copy_(mean.view_as(gradient))


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        dist.all_reduce(total := x.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _Sum.forward(ctx, gradient)
