"""The parts that the networks are built from. Sequences are (batch, tokens, features)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from forecast_pipeline.models.recipe import Structure


class Block(nn.Module):
    """Self-attention and a feed-forward layer, each with a residual connection and normalisation."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        # Each is (batch, heads, tokens, width / heads).
        query, key, value = self.project(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = self.attention_norm(tokens + self.merge(attended))
        return self.feed_norm(tokens + self.feed(tokens))


class Encoder(nn.Module):
    """Input projection, position encoding and blocks."""

    position: Tensor

    def __init__(self, features: int, structure: Structure) -> None:
        super().__init__()
        count, self.size = structure.token_count, structure.width
        self.embed = nn.Linear(features, self.size)
        self.channel = nn.Linear(1, self.size, bias=False) if structure.positions == "channel" else None
        if structure.positions == "learned":
            self.position = nn.Parameter(0.02 * torch.randn(count, self.size))
        elif structure.positions == "sinusoidal":
            self.register_buffer("position", sinusoids(count, self.size), persistent=False)
        else:
            self.register_buffer("position", torch.linspace(0, 1, count)[:, None], persistent=False)
        self.blocks = nn.Sequential(*(Block(self.size, structure.heads) for _ in range(structure.blocks)))

    def forward(self, tokens: Tensor) -> Tensor:
        # Projecting the position on its own equals projecting it as one more input.
        position = self.position if self.channel is None else self.channel(self.position)
        return self.blocks(self.embed(tokens) + position)


def sinusoids(count: int, width: int) -> Tensor:
    column = torch.arange(width)
    angles = torch.arange(count)[:, None] * torch.exp(-math.log(10_000) * (column - column % 2) / width)
    return torch.where(column % 2 == 0, angles.sin(), angles.cos())


class Recurrent(nn.Module):
    def __init__(self, features: int, structure: Structure, *, both_ways: bool) -> None:
        super().__init__()
        self.lstm = nn.LSTM(
            features, structure.hidden, structure.recurrent_layers, batch_first=True, bidirectional=both_ways
        )
        self.size = structure.hidden * (1 + both_ways)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.lstm(tokens)[0]


class Pool(nn.Module):
    """A sequence becomes one summary of the same width."""

    def __init__(self, size: int, structure: Structure, *, both_ways: bool = False) -> None:
        super().__init__()
        self.kind, self.both_ways = structure.pooling, both_ways
        self.score = nn.Linear(size, 1) if self.kind == "attention" else None

    def forward(self, sequence: Tensor) -> Tensor:
        if self.score is not None:
            return (self.score(sequence).softmax(dim=1) * sequence).sum(dim=1)
        if self.kind == "mean":
            return sequence.mean(dim=1)
        if not self.both_ways:
            return sequence[:, -1]
        # The backward direction has seen the whole window only at the first token.
        half = sequence.shape[2] // 2
        return torch.cat([sequence[:, -1, :half], sequence[:, 0, half:]], dim=1)


class SideBySide(nn.ModuleList):
    def forward(self, tokens: Tensor) -> Tensor:
        return torch.cat([branch(tokens) for branch in self], dim=1)


class Blind(nn.Module):
    """No summary at all, which shows what a body adds to its head."""

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.zeros_like(tokens[:, 0, :1])
