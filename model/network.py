"""BiPNet, assembled."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bipnet.model.convolution import Convolution, States
from bipnet.model.graph import Kind
from bipnet.model.preferences import BiPreferenceGates, Edges, InterestPreference, PricePreference
from bipnet.model.settings import TrainingSettings
from bipnet.model.subgraph import Subgraph

COSINE_SCALE = 11.0
# Price levels start small: their logits are not normalised, and large ones swamp the first epochs.
FIRST_SPREAD = {"item": 0.02, "price": 0.04, "category": 0.1, "brand": 0.1}
SHORTEST = 1e-2  # scaling a shorter vector to length 1 would blow up its noise and its gradient


class Intent(NamedTuple):
    """What sessions want. An item scores `interest . vector + bias + levels[its level]` (Eq. 35)."""

    interest: Tensor  # [session, d]
    levels: Tensor  # [session, level], the logits of Eq. 32
    repeats: Tensor  # [event]; an item of the session gains the log-sum-exp over its events

    @property
    def queries(self) -> Tensor:
        """A row of this times a row of `BiPNet.item_embeddings` is a score."""
        return torch.cat([self.interest, torch.ones_like(self.levels[:, :1]), self.levels.log_softmax(1)], 1)


class SessionEncoder(nn.Module):
    def __init__(self, settings: TrainingSettings) -> None:
        super().__init__()
        self.settings = settings
        dimension = settings.dimension
        self.positions = nn.Parameter(torch.randn(settings.max_length, dimension) * 0.5)
        self.price = PricePreference(dimension, settings.heads)
        self.interest = InterestPreference(dimension)
        self.gates = BiPreferenceGates(dimension)
        self.last_item = nn.Linear(dimension, dimension, bias=False)
        self.repeat = nn.Linear(dimension, 1)
        nn.init.zeros_(self.last_item.weight)

    def forward(self, items: Tensor, levels: Tensor, level_states: Tensor, edges: Edges) -> Intent:
        """`items` [event, d] are item vectors, `levels` [event] their price levels."""
        if self.settings.uses("cosine"):
            items = items * self.settings.dimension**0.5  # values near 1 suit the layers
        if self.training:  # dropout, which this way is several times faster on a CPU
            items = items * (torch.rand_like(items) > self.settings.dropout) / (1 - self.settings.dropout)
        price = self.price(level_states, self.positions, levels, edges)
        interest, hidden = self.interest(items, self.positions, edges)
        if self.settings.uses("last-item"):
            interest = interest + self.last_item(items.index_select(0, edges.latest))
        price, interest = self.gates(price, interest)
        if self.settings.uses("cosine"):
            interest = functional.normalize(interest, eps=SHORTEST) * COSINE_SCALE
        return Intent(interest, price @ level_states.T, self.repeat(hidden)[:, 0])


class BiPNet(nn.Module):
    """The embedding tables are buffers, not parameters: training updates only the rows that a step reads."""

    def __init__(self, sizes: dict[Kind, int], settings: TrainingSettings) -> None:
        super().__init__()
        self.settings = settings
        self.convolution = Convolution(settings.dimension, list(sizes))
        self.encoder = SessionEncoder(settings)
        for kind, size in sizes.items():
            table = torch.randn(size, settings.dimension) * FIRST_SPREAD[kind]
            if kind != "item":
                table[0] = 0  # "none" says nothing unless training finds that it does
            self.register_buffer(f"{kind}_table", table)
        self.register_buffer("bias_table", torch.zeros(sizes["item"], 1))

    def table(self, name: str) -> Tensor:
        return self.get_buffer(f"{name}_table")

    def convolve(self, embeddings: States, subgraph: Subgraph) -> list[States]:
        """The node states before the first layer and after each."""
        states = [embeddings]
        for layer in subgraph.layers:
            states.append(self.convolution(states[-1], layer))
        return states

    def item_vectors(self, states: Tensor) -> Tensor:
        return functional.normalize(states, eps=SHORTEST) if self.settings.uses("cosine") else states

    def item_embeddings(self, vectors: Tensor, biases: Tensor, levels: Tensor) -> Tensor:
        """[item, d + 1 + levels]: with the price level one-hot, one product gives a whole score."""
        one_hot = functional.one_hot(levels, len(self.table("price"))).to(vectors.dtype)
        return torch.cat([vectors, biases * self.settings.uses("item-bias"), one_hot], 1)
