"""Counts over sessions, as sparse matrices."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bipnet.bundle.arrays import Floats, Ints
from bipnet.ingest.sessions import Sessions

LARGEST_HYPEREDGE = 50  # events; its pairs grow with the square


class Neighbours(NamedTuple):
    nodes: Ints  # [node, slot], strongest first
    weights: Floats  # [node, slot]; 0 marks an empty slot

    def as_shares(self) -> "Neighbours":
        return Neighbours(
            self.nodes, self.weights / np.maximum(self.weights.sum(axis=1, keepdims=True), 1e-12)
        )


def follows(nodes: Ints, size: int, sessions: Sessions, window: int, decay: float) -> sparse.csr_array:
    """[earlier, later]: how often one node follows another. The window keeps huge sessions linear."""
    counts = sparse.csr_array((size, size), dtype=np.float32)
    for distance in range(1, min(window, int(sessions.lengths.max()) - 1) + 1):
        later = np.flatnonzero(sessions.earlier >= distance)
        later = later[nodes[later] != nodes[later - distance]]
        weights = np.full(len(later), distance**-decay, dtype=np.float32)
        counts += sparse.csr_array((weights, (nodes[later - distance], nodes[later])), counts.shape)
    return counts


def incidence(sessions: Sessions, items: int) -> sparse.csr_array:
    """[hyperedge, item]: 1 where a session holds an item. A long session makes several hyperedges."""
    owners = (sessions.earlier % LARGEST_HYPEREDGE == 0).cumsum() - 1
    holds = sparse.csr_array(
        (np.ones(len(owners), np.float32), (owners, sessions.items)), (owners[-1] + 1, items)
    )
    holds.data[:] = 1
    return holds


def strongest(strengths: sparse.sparray, count: int) -> Neighbours:
    strengths = sparse.csr_array(strengths)
    strengths.eliminate_zeros()
    degrees = np.diff(strengths.indptr)
    targets = np.arange(len(degrees)).repeat(degrees)
    order = np.lexsort((strengths.indices, -strengths.data, targets))
    slots = np.arange(len(order)) - strengths.indptr[targets]
    kept = slots < count
    order, places = order[kept], (targets[kept], slots[kept])

    shape = (len(degrees), min(count, max(int(degrees.max()), 1)))
    nodes, weights = np.zeros(shape, dtype=np.int32), np.zeros(shape, dtype=np.float32)
    nodes[places], weights[places] = strengths.indices[order], strengths.data[order]
    return Neighbours(nodes, weights)
