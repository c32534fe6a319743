"""The shop's heterogeneous hypergraph (section 3.4), kept as capped lists of adjacent nodes."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import sparse

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.catalogue import Catalogue
from bipnet.bundle.price_levels import PriceLevels
from bipnet.ingest.sessions import Sessions
from bipnet.model.settings import TrainingSettings

Kind = Literal["item", "price", "category", "brand"]
KINDS: tuple[Kind, ...] = ("item", "price", "category", "brand")


class Neighbours(NamedTuple):
    nodes: Ints  # [node, slot]
    weights: Floats  # [node, slot], summing to 1; 0 marks an empty slot


@dataclass(frozen=True)
class Hypergraph:
    sizes: dict[Kind, int]  # only the kinds of node that this shop has
    features: dict[Kind, Ints]  # the feature hyperedges: each item's node of every other kind
    adjacent: dict[tuple[Kind, Kind], Neighbours]  # (target, source); equal kinds co-occur
    events: Ints  # per item

    @classmethod
    def build(
        cls, catalogue: Catalogue, price_levels: PriceLevels, sessions: Sessions, settings: TrainingSettings
    ) -> Self:
        sizes, features = feature_hyperedges(catalogue, price_levels)
        nodes: dict[Kind, Ints] = {"item": np.arange(len(catalogue)), **features}
        events = np.bincount(sessions.items, minlength=len(catalogue))
        adjacent = {}
        for target in sizes:
            for source in sizes:
                if source == target:
                    strengths = _co_occurrence(nodes[target], sizes[target], sessions, settings.window)
                elif target == "item":
                    continue  # its one feature hyperedge says it all
                else:
                    shape = (sizes[target], sizes[source])
                    strengths = sparse.csr_array((events + 1.0, (nodes[target], nodes[source])), shape)
                adjacent[target, source] = _strongest(strengths, settings)
        return cls(sizes, features, adjacent, events)


def feature_hyperedges(
    catalogue: Catalogue, price_levels: PriceLevels
) -> tuple[dict[Kind, int], dict[Kind, Ints]]:
    """How many nodes there are of each kind, and each item's. Node 0 of a feature stands for none."""
    sizes: dict[Kind, int] = {"item": len(catalogue), "price": price_levels.count}
    features: dict[Kind, Ints] = {"price": price_levels.levels(catalogue.prices, catalogue.categories.codes)}
    for kind, labels in zip(KINDS[2:], (catalogue.categories, catalogue.brands), strict=True):
        if len(labels.names) > 1:
            sizes[kind], features[kind] = len(labels.names), labels.codes
    return sizes, features


def _co_occurrence(node_of_item: Ints, size: int, sessions: Sessions, window: int) -> sparse.csr_array:
    """How strongly nodes share session and price hyperedges; the window keeps huge sessions linear."""
    nodes = node_of_item[sessions.items]
    counts = sparse.csr_array((size, size), dtype=np.float32)
    for distance in range(1, min(window, int(sessions.lengths.max()) - 1) + 1):
        later = np.flatnonzero(sessions.earlier >= distance)
        later = later[nodes[later] != nodes[later - distance]]
        weights = np.full(len(later), distance**-0.5, dtype=np.float32)
        counts += sparse.csr_array((weights, (nodes[later - distance], nodes[later])), counts.shape)
    counts += counts.T
    # Without this, the best sellers would be everything's strongest neighbours.
    return counts @ sparse.diags_array(np.maximum(counts.sum(axis=0), 1) ** -0.5)


def _strongest(strengths: sparse.csr_array, settings: TrainingSettings) -> Neighbours:
    degrees = np.diff(strengths.indptr)
    targets = np.arange(len(degrees)).repeat(degrees)
    order = np.lexsort((strengths.indices, -strengths.data, targets))
    slots = np.arange(len(order)) - strengths.indptr[targets]
    kept = slots < settings.neighbours
    order, places = order[kept], (targets[kept], slots[kept])

    shape = (len(degrees), min(settings.neighbours, max(int(degrees.max()), 1)))
    nodes, weights = np.zeros(shape, dtype=np.int32), np.zeros(shape, dtype=np.float32)
    nodes[places] = strengths.indices[order]
    weights[places] = strengths.data[order] if settings.uses("weighted-neighbours") else 1
    return Neighbours(nodes, weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12))
