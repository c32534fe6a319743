"""Preference mining and the bi-preference gates (sections 4.3 and 4.4)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Edges(NamedTuple):
    """`bipnet.bundle.hypergraph.Hyperedges`, as tensors."""

    owners: Tensor
    positions: Tensor
    latest: Tensor

    def sum(self, values: Tensor) -> Tensor:
        """[event, n] to [session, n]"""
        totals = values.new_zeros(self.latest.shape[0], values.shape[1])
        return totals.index_add(0, self.owners, values)

    def spread(self, values: Tensor) -> Tensor:
        """[session, n] to [event, n]"""
        return values.index_select(0, self.owners)


class Positioned(nn.Module):
    """The W[h; pos] + b of Eq. 17 and 22, split so that each half is projected once."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.node = nn.Linear(dimension, dimension, bias=False)
        self.position = nn.Linear(dimension, dimension)


class PricePreference(nn.Module):
    """Eq. 17-21: multi-head self-attention over the price hyperedge, read at its latest node."""

    def __init__(self, dimension: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.positioned = Positioned(dimension)
        self.query, self.key, self.value = (nn.Linear(dimension, dimension, bias=False) for _ in range(3))

    def forward(self, level_states: Tensor, position_states: Tensor, levels: Tensor, edges: Edges) -> Tensor:
        # There are few (level, position) pairs, so all of them are worked out once and then looked up.
        count, length, dimension = len(level_states), *position_states.shape
        pairs = torch.tanh(
            self.positioned.node(level_states)[:, None] + self.positioned.position(position_states)
        )  # Eq. 17: [level, position, d]
        queries = self.query(pairs[:, 0]).view(count, self.heads, -1)
        keys = self.key(pairs).view(count * length, self.heads, -1)
        logits = torch.einsum("qhe,khe->qkh", queries, keys) * (dimension // self.heads) ** -0.5
        # Every session holds its own latest node, so shifting by that logit keeps the softmax's sum over 1.
        own = (queries * keys[::length]).sum(-1) * (dimension // self.heads) ** -0.5
        weights = (logits - own[:, None]).clamp(max=60).exp().flatten(0, 1)  # [latest level * pair, head]

        pair = levels * length + edges.positions
        latest_level = edges.spread(levels.index_select(0, edges.latest))
        weight = weights.index_select(0, latest_level * (count * length) + pair)
        attention = weight / edges.spread(edges.sum(weight))  # [event, head]
        values = self.value(pairs).view(count * length, self.heads, -1).index_select(0, pair)
        return edges.sum((attention[..., None] * values).flatten(1))  # Eq. 19-21


class InterestPreference(nn.Module):
    """Eq. 22-24: soft attention over the session hyperedge."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.positioned = Positioned(dimension)
        self.each = nn.Linear(dimension, dimension, bias=False)  # A_1
        self.mean = nn.Linear(dimension, dimension)  # A_2 and b
        self.weigh = nn.Linear(dimension, 1, bias=False)  # z
        nn.init.constant_(self.weigh.weight, 1 / dimension)

    def forward(self, items: Tensor, position_states: Tensor, edges: Edges) -> tuple[Tensor, Tensor]:
        """Returns the preference [session, d] and the attention's hidden layer [event, d]."""
        positions = self.positioned.position(position_states).index_select(0, edges.positions)
        placed = torch.tanh(self.positioned.node(items) + positions)  # Eq. 22
        context = self.mean(edges.sum(placed) / edges.sum(torch.ones_like(placed[:, :1])))
        hidden = torch.sigmoid(self.each(placed) + edges.spread(context))
        return edges.sum(self.weigh(hidden) * items), hidden  # Eq. 23-24


class BiPreferenceGates(nn.Module):
    """Eq. 25-29: each preference takes in some of the other."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.merge = nn.Linear(2 * dimension, dimension)
        self.keep_price = nn.Linear(2 * dimension, dimension, bias=False)
        self.keep_interest = nn.Linear(2 * dimension, dimension, bias=False)

    def forward(self, price: Tensor, interest: Tensor) -> tuple[Tensor, Tensor]:
        merged = torch.tanh(self.merge(torch.cat([price, interest], 1)))  # Eq. 29
        keep_price = torch.sigmoid(self.keep_price(torch.cat([price, merged], 1)))  # Eq. 27
        keep_interest = torch.sigmoid(self.keep_interest(torch.cat([interest, merged], 1)))  # Eq. 28
        gap = price - interest
        return interest + keep_price * gap, price - keep_interest * gap  # Eq. 25-26
