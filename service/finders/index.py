"""Scores only the clusters of a large catalogue that lie nearest to a query, from a FAISS index."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple, Self

import faiss
import numpy as np

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.contents import INDEX, Bundle
from bipnet.bundle.evidence import FROM_NETWORK
from bipnet.service.eligibility import REMEMBERED_FILTERS, Allowed
from bipnet.service.embeddings import Embeddings
from bipnet.service.finders.interface import Sought
from bipnet.service.shelf import Shelf

SAMPLED = 16  # items of each cluster, which tell about how many of its items a filter allows
FEW = 2048  # allowed items, which are all scored exactly


class Sieve(NamedTuple):
    """What a search needs to know of the allowed items."""

    few: Ints | None
    counts: Floats  # [cluster], estimated
    search: faiss.SearchParametersIVF


class IndexFinder:
    """Goes on through the clusters until it has met enough allowed items, however narrow the filter."""

    device, method = "cpu", "index"

    def __init__(self, bundle: Bundle, shelf: Shelf, index: faiss.IndexIVF) -> None:
        self._bundle, self._shelf, self._index = bundle, shelf, index
        self._centres = index.quantizer.reconstruct_n().T.copy()
        self._enough = index.nprobe * index.ntotal / index.nlist
        self._sieve = lru_cache(REMEMBERED_FILTERS)(partial(_sieve, shelf.embeddings, *_samples(index)))

    @classmethod
    def open(cls, bundle: Bundle, shelf: Shelf) -> Self:
        """The file is mapped, so workers share it."""
        return cls(bundle, shelf, faiss.read_index(str(bundle.folder / INDEX), faiss.IO_FLAG_MMAP_IFC))

    def shortlists(self, queries: Floats, sought: Sequence[Sought]) -> list[Ints]:
        faiss.omp_set_num_threads(1)  # it holds for the calling thread alone
        return list(map(self._shortlist, queries, queries @ self._centres, sought))

    def renewed(self) -> "IndexFinder":
        faiss.omp_set_num_threads(1)
        index, embeddings = faiss.read_index(str(self._bundle.folder / INDEX)), self._shelf.embeddings
        moved = embeddings.overwritten.nonzero()[0]
        index.remove_ids(moved)
        index.add_with_ids(embeddings.exported[moved], moved)
        return IndexFinder(self._bundle, self._shelf, index)

    def _shortlist(self, query: Floats, nearness: Floats, sought: Sought) -> Ints:
        (allowed, barred), k = sought = sought.with_few_barred()
        rows, counts, search = self._sieve(allowed)
        if rows is None:
            depth = k + k // 4 + 16 + len(barred)  # with a margin for the rounding
            enough = max(self._enough * math.sqrt(max(k / FROM_NETWORK, 1)), 4 * depth)
            clusters = (-nearness).argsort()
            clusters = clusters[: counts.take(clusters).cumsum().searchsorted(enough) + 1]
            rows = self._best_in(clusters, query, nearness.take(clusters), depth, search)
        return sought.kept(rows, self._shelf.embeddings)

    def _best_in(
        self, clusters: Ints, query: Floats, nearness: Floats, depth: int, search: faiss.SearchParametersIVF
    ) -> Ints:
        scores, rows = np.empty(depth, dtype=np.float32), np.empty(depth, dtype=np.int64)
        own = faiss.SearchParametersIVF()
        own.nprobe, own.sel = len(clusters), search.sel
        at = faiss.swig_ptr
        self._index.search_preassigned_c(
            1, at(query), depth, at(clusters), at(nearness), at(scores), at(rows), False, own
        )
        return rows[rows >= 0]


def _samples(index: faiss.IndexIVF) -> tuple[Ints, Floats]:
    """Rows spread over each cluster, and how many items each of those stands for."""
    samples, sizes = np.zeros((SAMPLED, index.nlist), dtype=np.int64), np.zeros(index.nlist, dtype=np.float32)
    for cluster in range(index.nlist):
        if size := index.invlists.list_size(cluster):
            rows = faiss.rev_swig_ptr(index.invlists.get_ids(cluster), size)
            samples[:, cluster], sizes[cluster] = rows[np.arange(SAMPLED) * size // SAMPLED], size
    return samples, sizes / SAMPLED


def _sieve(embeddings: Embeddings, samples: Ints, weights: Floats, allowed: Allowed) -> Sieve:
    findable = embeddings.settled_part(allowed.mask)
    count, search = np.count_nonzero(findable), faiss.SearchParametersIVF()
    if count < len(findable):
        search = faiss.SearchParametersIVF(
            sel=faiss.IDSelectorBitmap(np.packbits(findable, bitorder="little"))
        )
    counts = findable.take(samples).sum(axis=0, dtype=np.float32) * weights
    return Sieve(findable.nonzero()[0] if count <= FEW else None, counts, search)
