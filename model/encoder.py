"""Reads what sessions want from the vectors of their items."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bipnet.model.preferences import BiPreferenceGates, Edges, InterestPreference, PricePreference
from bipnet.model.settings import TrainingSettings

COSINE_SCALE = 11.0
SHORTEST = 1e-2  # scaling a shorter vector to length 1 would blow up its noise and its gradient


class Intent(NamedTuple):
    """An item scores `interest . vector + bias + levels[its level]` (BiPNet's Eq. 35)."""

    interest: Tensor  # [session, d]
    levels: Tensor  # [session, level], the logits of Eq. 32
    repeats: Tensor  # [event]; an item of the session gains the log-sum-exp over its events

    @property
    def queries(self) -> Tensor:
        """A row of this times a row of `Network.item_embeddings` is a score."""
        return torch.cat([self.interest, torch.ones_like(self.levels[:, :1]), self.levels.log_softmax(1)], 1)


class SessionEncoder(nn.Module):
    def __init__(self, settings: TrainingSettings, priced: bool) -> None:
        super().__init__()
        self.settings = settings
        dimension = settings.dimension
        self.positions = nn.Parameter(torch.randn(settings.max_length, dimension) * 0.5)
        self.price = PricePreference(dimension, settings.heads) if priced else None
        self.interest = InterestPreference(dimension)
        self.gates = BiPreferenceGates(dimension) if priced and settings.uses("gates") else None
        self.last_item = nn.Linear(dimension, dimension, bias=False)
        self.repeat = nn.Linear(dimension, 1)
        nn.init.zeros_(self.last_item.weight)

    def forward(self, items: Tensor, levels: Tensor, level_states: Tensor, edges: Edges) -> Intent:
        """`items` [event, d] are item vectors, `levels` [event] their price levels."""
        if self.settings.uses("cosine"):
            items = items * self.settings.dimension**0.5  # values near 1 suit the layers
        if self.training:  # dropout, which this way is several times faster on a CPU
            items = items * (torch.rand_like(items) > self.settings.dropout) / (1 - self.settings.dropout)
        if self.price is None:  # every level is then as likely as any other
            price = items.new_zeros(edges.latest.shape[0], level_states.shape[1])
        else:
            price = self.price(level_states, self.positions, levels, edges)
        interest, hidden = self.interest(items, self.positions, edges)
        if self.settings.uses("last-item"):
            interest = interest + self.last_item(items.index_select(0, edges.latest))
        if self.gates is not None:
            price, interest = self.gates(price, interest)
        if self.settings.uses("cosine"):
            interest = functional.normalize(interest, eps=SHORTEST) * COSINE_SCALE
        return Intent(interest, price @ level_states.T, self.repeat(hidden)[:, 0])
