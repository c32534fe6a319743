"""Cuts out the part of the hypergraph that one step needs, at a cost set by the step alone."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bipnet.bundle.arrays import Floats, Ints
from bipnet.model.graph import Hypergraph
from bipnet.model.nodes import Kind

Sums = tuple[Ints, Ints, Floats]  # the nodes of all the sums, how many each has, and their weights
ToTensor = Callable[[object], Tensor]


class Read(NamedTuple):
    """All that a layer takes from the nodes of one kind, as weighted sums of their states.

    One read, and not one for each use, because each costs a gradient as large as the states.
    """

    nodes: Tensor
    offsets: Tensor  # where each sum begins
    weights: Tensor
    uses: dict[str, int]  # how many sums in a row go to "own", to "company" and to each other kind

    @classmethod
    def of(cls, sums: dict[str, Sums], tensor: ToTensor) -> Self:
        nodes, sizes, weights = (np.concatenate(part) for part in zip(*sums.values(), strict=True))
        uses = {use: len(counts) for use, (_, counts, _) in sums.items()}
        return cls(tensor(nodes), tensor(sizes.cumsum() - sizes), tensor(weights), uses)

    @staticmethod
    def one_each(nodes: Ints) -> Sums:
        return nodes, np.ones(len(nodes), dtype=np.int64), np.ones(len(nodes), dtype=np.float32)


def gather(states: Tensor, read: Read) -> dict[str, Tensor]:
    """The rows that a layer needs. Under "company" are the means of the nodes' neighbours."""
    sums = functional.embedding_bag(
        read.nodes, states, read.offsets, per_sample_weights=read.weights, mode="sum"
    )
    return dict(zip(read.uses, torch.split(sums, list(read.uses.values())), strict=True))


@dataclass
class Layer:
    targets: list[Kind]
    reads: dict[Kind, Read] = field(default_factory=dict)
    features: dict[Kind, Tensor] = field(default_factory=dict)  # [item] its node among the states below
    present: dict[tuple[Kind, Kind], Tensor] = field(default_factory=dict)  # [target, slot]


class Subgraph(NamedTuple):
    rows: dict[Kind, Tensor]  # the embedding rows that the lowest layer reads
    layers: list[Layer]  # lowest first


class Renumbering:
    """Like `np.unique` with its inverse, but sorts only the distinct nodes."""

    def __init__(self, size: int) -> None:
        self._slots = np.empty(size, dtype=np.int64)

    def __call__(self, *groups: Ints) -> tuple[Ints, list[Ints]]:
        nodes = np.concatenate(groups)
        places = np.arange(len(nodes))
        self._slots[nodes] = places
        distinct = np.sort(nodes[self._slots[nodes] == places])
        self._slots[distinct] = places[: len(distinct)]
        return distinct, [self._slots[group] for group in groups]


class SubgraphCutter:
    def __init__(self, graph: Hypergraph, layers: int, tensor: ToTensor) -> None:
        self.graph, self.layers, self._tensor = graph, layers, tensor
        self.renumber = Renumbering(max(graph.sizes.values()))

    def around(self, items: Ints) -> Subgraph:
        """What it takes to convolve these items and all price levels."""
        return self._cut({"item": items, "price": np.arange(self.graph.sizes["price"])})

    def whole(self) -> Subgraph:
        return self._cut({kind: np.arange(size) for kind, size in self.graph.sizes.items()})

    def _cut(self, wanted: dict[Kind, Ints]) -> Subgraph:
        layers = []
        for _ in range(self.layers):
            layers.append(Layer(list(wanted)))
            wanted = {source: self._plan_read(source, wanted, layers[-1]) for source in self.graph.sizes}
        return Subgraph({kind: self._tensor(nodes) for kind, nodes in wanted.items()}, layers[::-1])

    def _plan_read(self, source: Kind, wanted: dict[Kind, Ints], layer: Layer) -> Ints:
        """Adds to the layer what it takes from one kind, and returns the nodes that this involves."""
        sums: dict[str, Sums] = {}
        for target, nodes in wanted.items():
            if (target, source) not in self.graph.adjacent:
                continue
            adjacent = self.graph.adjacent[target, source]
            neighbours, weights = adjacent.nodes[nodes], adjacent.weights[nodes]
            present = weights > 0
            if target == source:
                sums["own"] = Read.one_each(nodes)
                sums["company"] = neighbours[present], present.sum(axis=1), weights[present]
            else:
                sums[target] = Read.one_each(neighbours.ravel())
                layer.present[target, source] = self._tensor(present)

        features = np.arange(0) if source == "item" else self.graph.features[source][wanted["item"]]
        involved, (features, *sources) = self.renumber(features, *(nodes for nodes, _, _ in sums.values()))
        layer.features[source] = self._tensor(features)
        renumbered = {use: (nodes, *sums[use][1:]) for use, nodes in zip(sums, sources, strict=True)}
        layer.reads[source] = Read.of(renumbered, self._tensor)
        return involved
