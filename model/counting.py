"""Counts over sessions, as sparse matrices."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bipnet.bundle.arrays import Floats, Ints
from bipnet.ingest.sessions import Sessions

LARGEST_HYPEREDGE = 50  # events; its pairs grow with the square
ROWS_PER_SORT = 512  # which then fits in the CPU's cache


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
    strengths.sort_indices()  # so that the lower node wins a tie
    degrees = np.diff(strengths.indptr)
    shape = (len(degrees), min(count, max(int(degrees.max()), 1)))
    nodes, weights = np.zeros(shape, dtype=np.int32), np.zeros(shape, dtype=np.float32)
    for start in range(0, len(degrees), ROWS_PER_SORT):
        part = strengths[start : start + ROWS_PER_SORT]
        targets = np.arange(part.shape[0], dtype=np.int16).repeat(np.diff(part.indptr))
        order = np.lexsort((-part.data, targets))
        slots = np.arange(len(order)) - part.indptr[targets]
        kept = slots < count
        order, places = order[kept], (targets[kept], slots[kept])
        nodes[start:][places], weights[start:][places] = part.indices[order], part.data[order]
    return Neighbours(nodes, weights)
