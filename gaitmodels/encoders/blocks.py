"""Layers that encoders share. B clips, T tokens, D width."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from gaitmodels import ranks

FEW = 20  # tokens
WHOLE, PIECE = 128, 16  # clips
CUDA_GRID = 65_535  # the largest batch that a fused attention kernel takes


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


class Standardise(nn.Module):
    """Gives each channel zero mean and unit variance, by statistics that are measured once, before training.

    People differ by hundredths of their height. Without this, bf16 would round those differences away.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("deviation", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) / self.deviation).clamp(-8, 8)

    def fit(self, x: Tensor) -> None:
        """From (..., channels) values."""
        self.mean.copy_(x.flatten(0, -2).mean(0))
        self.deviation.copy_(x.flatten(0, -2).std(0).clamp(min=1e-4))


class BatchNorm(nn.BatchNorm1d):
    """Of (N, channels) rows. Processes that train together share its statistics, on a CPU too."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and ranks.joined()):
            return super().forward(input)
        x = input.float()
        sums = ranks.summed(torch.cat([x.sum(0), x.new_full((1,), len(x))]))
        count = sums[-1].detach()
        mean = sums[:-1] / count
        variance = ranks.summed((x - mean).square().sum(0)) / count
        with torch.no_grad():
            cast(Tensor, self.running_mean).lerp_(mean, cast(float, self.momentum))
            cast(Tensor, self.running_var).lerp_(variance * count / (count - 1), cast(float, self.momentum))
        return (x - mean) * (variance + self.eps).rsqrt() * self.weight + self.bias


def split_heads(x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
    """(B, T, parts * heads * d) -> that many parts, each (B, heads, T, d)."""
    return x.unflatten(-1, (parts, heads, -1)).permute(2, 0, 3, 1, 4).unbind(0)


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """Each (B, heads, T, d) -> (B, T, heads * d). Fused kernels waste most of their tile on a few tokens."""
    tokens, width = key.shape[-2:]
    if query.is_cuda and tokens > FEW and len(query) <= CUDA_GRID:
        mask = None if bias is None else bias.to(query.dtype)
        return F.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)
    product = broadcast_product if torch.compiler.is_compiling() and max(tokens, width) <= FEW else torch.matmul
    # Keys go down and queries across, since a softmax along so short a last axis is slow on a CPU.
    scores = product(key, query.transpose(-1, -2) * width**-0.5)
    weights = (scores if bias is None else scores + bias.transpose(-1, -2).to(scores.dtype)).softmax(-2)
    return product(value.transpose(-1, -2), weights.to(value.dtype)).flatten(1, 2).transpose(1, 2).contiguous()


def broadcast_product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, in a form that the compiler fuses with its neighbours."""
    return (left[..., None] * right[..., None, :, :]).sum(-2)


class Attention(nn.Module):
    """Self-attention. Heads share the width, unless `head_width` gives them their own."""

    def __init__(
        self, width: int, heads: int, head_width: int = 0, *, qkv_bias: bool = True, out_bias: bool = True
    ) -> None:
        super().__init__()
        if min(width, heads) < 1 or (not head_width and width % heads):
            raise ValueError(f"a width of {width} does not divide into {heads} heads")
        inner = heads * head_width or width
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * inner, qkv_bias)
        self.out: nn.Module = nn.Linear(inner, width, out_bias)

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """(B, T, D) -> (B, T, D). `bias` is added to the (B, heads, T, T) scores."""
        query, key, value = split_heads(self.qkv(x), 3, self.heads)
        return self.out(attend(query, key, value, bias))


class Dropout(nn.Dropout):
    """On a CPU, drawing the mask is most of the cost. This takes four draws from each random number."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        draws = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        kept = draws[: input.numel()].view(input.shape) >= int(self.p * 2**16) - 2**15
        return input * kept.to(input.dtype).div_(1 - self.p)


class Block(nn.Module):
    """A pre-norm transformer block. Dropout acts on its two branches, and `scale` starts their LayerScale."""

    def __init__(self, width: int, attention: nn.Module, hidden: int, dropout: float = 0, scale: float = 0) -> None:
        super().__init__()
        if hidden < 1 or dropout >= 1:
            raise ValueError("the feed-forward width must be 1 or more, and dropout below 1")
        self.attention_norm, self.attention = nn.LayerNorm(width), attention
        self.mlp_norm, self.mlp = nn.LayerNorm(width), mlp(width, hidden, width)
        self.dropout = Dropout(dropout)
        self.scales = nn.Parameter(torch.full((2, width), scale)) if scale else None

    def forward(self, x: Tensor, *context: Tensor) -> Tensor:
        x = x + self._branch(self.attention(self.attention_norm(x), *context), 0)
        return x + self._branch(self.mlp(self.mlp_norm(x)), 1)

    def _branch(self, x: Tensor, number: int) -> Tensor:
        return self.dropout(x if self.scales is None else x * self.scales[number])


def transformer(width: int, depth: int, attention: Callable[[], nn.Module], hidden: int, dropout: float) -> nn.Module:
    """Blocks, each with weights of its own, and a last LayerNorm."""
    return nn.Sequential(*(Block(width, attention(), hidden, dropout) for _ in range(depth)), nn.LayerNorm(width))


def with_class_token(x: Tensor, token: Tensor) -> Tensor:
    """(B, T, D) and (D,) -> (B, 1 + T, D)"""
    return torch.cat([token.expand_as(x[:, :1]), x], 1)


def in_pieces(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`function(x)`, for one that treats each row alone. A paper's batch would take over 10 GB of a CPU's memory.

    So there, each piece of a large one is computed again when its gradient is needed.
    """
    if not (x.is_cpu and torch.is_grad_enabled() and len(x) > WHOLE):
        return function(x)
    return torch.cat([checkpoint(function, piece, use_reentrant=False) for piece in x.split(PIECE)])


def in_f32(layer: nn.Module, x: Tensor) -> Tensor:
    """For a first layer under mixed precision, which would round a place in the picture to a few pixels."""
    with torch.autocast(x.device.type, enabled=False):
        return layer(x)
