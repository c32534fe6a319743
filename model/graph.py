"""BiPNet's heterogeneous hypergraph (section 3.4), kept as capped lists of adjacent nodes."""

from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from bipnet.bundle.arrays import Arrays, Ints
from bipnet.ingest.sessions import Sessions
from bipnet.model.counting import Neighbours, follows, strongest
from bipnet.model.nodes import Kind, Nodes
from bipnet.model.settings import TrainingSettings


class Hypergraph(NamedTuple):
    sizes: dict[Kind, int]
    features: dict[Kind, Ints]
    adjacent: dict[tuple[Kind, Kind], Neighbours]  # (target, source); equal kinds co-occur

    @classmethod
    def of(cls, nodes: Nodes, lists: Arrays) -> Self:
        adjacent = {
            (target, source): Neighbours(*(lists[f"{target}.{source}.{part}"] for part in Neighbours._fields))
            for target, source in _pairs(nodes)
        }
        return cls(*nodes, adjacent)


def adjacency(nodes: Nodes, sessions: Sessions, settings: TrainingSettings) -> Arrays:
    node_of: dict[Kind, Ints] = {"item": np.arange(nodes.sizes["item"]), **nodes.features}
    events = np.bincount(sessions.items, minlength=nodes.sizes["item"])
    lists = {}
    for target, source in _pairs(nodes):
        shape = (nodes.sizes[target], nodes.sizes[source])
        if source != target:
            strengths = sparse.csr_array((events + 1.0, (node_of[target], node_of[source])), shape)
        elif settings.uses("co-occurrence"):
            strengths = _co_occurrence(node_of[target][sessions.items], shape[0], sessions, settings.window)
        else:
            strengths = sparse.csr_array(shape)
        neighbours = strongest(strengths, settings.neighbours)
        if not settings.uses("weighted-neighbours"):
            neighbours = Neighbours(neighbours.nodes, np.sign(neighbours.weights))
        for part, values in neighbours.as_shares()._asdict().items():
            lists[f"{target}.{source}.{part}"] = values
    return lists


def _pairs(nodes: Nodes) -> list[tuple[Kind, Kind]]:
    """An item needs no lists of other kinds: its one feature hyperedge says it all."""
    pairs = product(nodes.sizes, nodes.sizes)
    return [(target, source) for target, source in pairs if target != "item" or source == "item"]


def _co_occurrence(nodes: Ints, size: int, sessions: Sessions, window: int) -> sparse.csr_array:
    """How strongly nodes share session and price hyperedges."""
    counts = follows(nodes, size, sessions, window, decay=0.5)
    counts += counts.T
    # Without this, the best sellers would be everything's strongest neighbours.
    return counts @ sparse.diags_array(np.maximum(counts.sum(axis=0), 1) ** -0.5)
