"""What a network must offer. Training, export and the service ask for nothing more."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bipnet.bundle.arrays import Arrays, Ints
from bipnet.bundle.catalogue import FEATURES, Feature
from bipnet.ingest.sessions import Sessions
from bipnet.model.encoder import SHORTEST, Intent
from bipnet.model.loss import Cases
from bipnet.model.nodes import Nodes
from bipnet.model.settings import TrainingSettings

BIAS_PACE = 5  # a bias has further to go than one value of a vector of length 1

# Gives some distinct rows of a table, and has the step update them. One call a table in a step.
ReadRows = Callable[[str, Tensor], Tensor]


class Convolved(NamedTuple):
    items: Tensor  # [item, d]
    levels: Tensor  # [price level, any]; handed to the encoder
    for_loss: tuple[Tensor, ...] = ()  # handed to `Network.loss`


class Settled(NamedTuple):
    """The whole catalogue, convolved once and for all."""

    convolved: Convolved
    terms: Tensor  # [item, any, d]: what an item keeps when its features change; zeros for a new item
    item_encoder: nn.Module  # (terms, [item, (level, category, brand)]) to [item, d]


class Newcomers(nn.Module):
    """What each price level, category and brand adds to the vector and the bias of an item without events."""

    def __init__(self, sizes: dict[Feature, int], dimension: int) -> None:
        super().__init__()
        self.shifts = nn.ParameterDict(
            {kind: torch.zeros(size, dimension + 1) for kind, size in sizes.items()}
        )
        self.usual_bias = nn.Parameter(torch.zeros(1))

    def forward(self, vectors: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        biases = self.usual_bias + torch.zeros_like(vectors[:, :1])
        for kind, table in self.shifts.items():
            shifts = table.index_select(0, features[:, FEATURES.index(kind)])
            vectors, biases = vectors + shifts[:, :-1], biases + BIAS_PACE * shifts[:, -1:]
        return vectors, biases


class Network(nn.Module, ABC):
    """The embedding tables are buffers, not parameters: training updates only the rows that a step reads."""

    FEATURES: ClassVar[tuple[Feature, ...]]  # those by which it can understand a new item
    encoder: nn.Module  # called as `SessionEncoder` is

    def __init__(self, nodes: Nodes, hypergraph: Arrays, settings: TrainingSettings) -> None:
        super().__init__()
        self.nodes, self.hypergraph, self.settings = nodes, hypergraph, settings
        self.table_names: list[str] = []
        self.newcomers: Newcomers | None = None  # fitted last; runs of formats 1 and 2 have none
        self.add_table("bias", torch.zeros(nodes.sizes["item"], 1))

    @staticmethod
    @abstractmethod
    def build_hypergraph(nodes: Nodes, sessions: Sessions, settings: TrainingSettings) -> Arrays:
        """All that the network keeps of the sessions, besides its weights."""

    @abstractmethod
    def convolve(self, items: Ints, read: ReadRows) -> Convolved:
        """The states of a step's items, at a cost set by their number alone."""

    @abstractmethod
    def loss(self, convolved: Convolved, intent: Intent, cases: Cases) -> Tensor:
        """A step's mean loss."""

    @abstractmethod
    def settle(self) -> Settled: ...

    def add_table(self, name: str, rows: Tensor) -> None:
        """Every network adds one called "item"."""
        self.register_buffer(f"{name}_table", rows)
        self.table_names.append(name)

    def table(self, name: str) -> Tensor:
        return self.get_buffer(f"{name}_table")

    def tensor(self, values: object) -> Tensor:
        return torch.as_tensor(values, device=self.table("bias").device)

    def item_vectors(self, states: Tensor) -> Tensor:
        return functional.normalize(states, eps=SHORTEST) if self.settings.uses("cosine") else states

    @property
    def features_read(self) -> tuple[Feature, ...]:
        return tuple(filter(self.settings.uses, self.FEATURES))

    def add_newcomers(self) -> Newcomers:
        sizes = {kind: self.nodes.sizes[kind] for kind in self.features_read if kind in self.nodes.sizes}
        self.newcomers = Newcomers(sizes, self.settings.dimension).to(self.table("bias").device)
        return self.newcomers

    def embed_newcomers(self, states: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors and biases of items without events, given what the item encoder made of them."""
        assert self.newcomers is not None
        vectors, biases = self.newcomers(self.item_vectors(states), features)
        return self.item_vectors(vectors), biases * self.settings.uses("item-bias")

    def item_embeddings(self, vectors: Tensor, biases: Tensor, levels: Tensor) -> Tensor:
        """[item, d + 1 + levels]: with the price level one-hot, one product gives a whole score."""
        one_hot = functional.one_hot(levels, self.nodes.sizes["price"]).to(vectors.dtype)
        return torch.cat([vectors, biases * self.settings.uses("item-bias"), one_hot], 1)


def network_class(settings: TrainingSettings) -> type[Network]:
    chosen: type[Network] = import_module(f"bipnet.model.networks.{settings.model}").NETWORK
    return chosen
