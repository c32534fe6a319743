"""Cuts out the part of the hypergraph that one step needs, at a cost set by the step alone."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bipnet.bundle.arrays import Floats, Ints
from bipnet.model.graph import Hypergraph, Kind


class Read(NamedTuple):
    """All that a layer takes from the nodes of one kind, as weighted sums of their states.

    One read, and not one for each use, because each costs a gradient as large as the states.
    """

    nodes: Tensor
    offsets: Tensor  # where each sum begins
    weights: Tensor
    uses: dict[str, int]  # how many sums in a row go to "own", to "company" and to each other kind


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
    def __init__(self, graph: Hypergraph, layers: int, device: torch.device) -> None:
        self.graph, self.layers, self.device = graph, layers, device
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
        sums: dict[str, tuple[Ints, Ints, Floats]] = {}
        for target, nodes in wanted.items():
            if (target, source) not in self.graph.adjacent:
                continue
            adjacent = self.graph.adjacent[target, source]
            neighbours, weights = adjacent.nodes[nodes], adjacent.weights[nodes]
            present = weights > 0
            if target == source:
                sums["own"] = _one_each(nodes)
                sums["company"] = neighbours[present], present.sum(axis=1), weights[present]
            else:
                sums[target] = _one_each(neighbours.ravel())
                layer.present[target, source] = self._tensor(present)

        sources, sizes, shares = (np.concatenate(part) for part in zip(*sums.values(), strict=True))
        features = sources[:0] if source == "item" else self.graph.features[source][wanted["item"]]
        involved, (sources, features) = self.renumber(sources, features)
        layer.features[source] = self._tensor(features)
        layer.reads[source] = Read(
            nodes=self._tensor(sources),
            offsets=self._tensor(sizes.cumsum() - sizes),
            weights=self._tensor(shares),
            uses={use: len(counts) for use, (_, counts, _) in sums.items()},
        )
        return involved

    def _tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(values).to(self.device)


def _one_each(nodes: Ints) -> tuple[Ints, Ints, Floats]:
    return nodes, np.ones(len(nodes), dtype=np.int64), np.ones(len(nodes), dtype=np.float32)
