"""Scores only the clusters of a large catalogue that lie nearest to a query, from a FAISS index."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple, Self

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.contents import INDEX, Bundle
from bipnet.service.eligibility import REMEMBERED_FILTERS, Allowed
from bipnet.service.embeddings import Embeddings
from bipnet.service.finders.interface import Sought
from bipnet.service.finders.recall import TOP
from bipnet.service.shelf import Shelf

SAMPLED = 16  # items of each cluster, which tell about how many of its items a filter allows
FEW = 2048  # allowed items, which are all scored exactly; no search reads fewer
MOST_WIDENING = 16
LANES = 16


class Sieve(NamedTuple):
    """What a search needs to know of the allowed items."""

    few: Ints | None
    counts: Floats  # [cluster], estimated
    selector: faiss.IDSelector | None  # None if all are allowed


class IndexFinder:
    """Goes on through the clusters until it has met enough allowed items, however narrow the filter."""

    device, method = "cpu", "index"

    def __init__(self, bundle: Bundle, shelf: Shelf, index: faiss.IndexIVF) -> None:
        self._bundle, self._shelf, self._index = bundle, shelf, index
        self._centres = index.quantizer.reconstruct_n().T.copy()
        self._enough = max(index.nprobe * index.ntotal / index.nlist, FEW)
        samples, self._sizes = _samples(index)
        self._sieve = lru_cache(REMEMBERED_FILTERS)(partial(_sieve, shelf.embeddings, samples, self._sizes))

    @classmethod
    def open(cls, bundle: Bundle, shelf: Shelf) -> Self:
        """The file is mapped, so workers share it."""
        return cls(bundle, shelf, faiss.read_index(str(bundle.folder / INDEX), faiss.IO_FLAG_MMAP_IFC))

    def shortlists(self, queries: Floats, sought: Sequence[Sought]) -> list[Ints]:
        faiss.omp_set_num_threads(1)  # it holds for the calling thread alone
        queries = aligned(queries)
        return list(map(self._shortlist, queries, queries @ self._centres, sought))

    def renewed(self) -> "IndexFinder":
        faiss.omp_set_num_threads(1)
        index, embeddings = faiss.read_index(str(self._bundle.folder / INDEX)), self._shelf.embeddings
        moved = embeddings.overwritten.nonzero()[0]
        index.remove_ids(moved)
        changed, dimension = embeddings.exported[moved], self._bundle.manifest.dimension
        add_preassigned(
            index, aligned(changed), nearest_clusters(changed, self._centres.T[:, :dimension]), moved
        )
        return IndexFinder(self._bundle, self._shelf, index)

    def _shortlist(self, query: Floats, nearness: Floats, sought: Sought) -> Ints:
        (allowed, barred), k = sought = sought.with_few_barred()
        rows, counts, selector = self._sieve(allowed)
        if rows is None:
            depth = k + k // 4 + 16 + len(barred)  # with a margin for the rounding
            clusters = self._to_read((-nearness).argsort(), counts, k + len(barred))
            search, nearness, at = faiss.SearchParametersIVF(), nearness.take(clusters), faiss.swig_ptr
            search.nprobe, search.sel = len(clusters), selector
            scores, rows = np.empty(depth, dtype=np.float32), np.empty(depth, dtype=np.int64)
            # The plain Python call takes no selector.
            self._index.search_preassigned_c(
                1, at(query), depth, at(clusters), at(nearness), at(scores), at(rows), False, search
            )
            rows = rows[rows >= 0]
        return sought.kept(rows, self._shelf.embeddings)

    def _to_read(self, nearest_first: Ints, counts: Floats, wanted: int) -> Ints:
        enough = self._enough * max(wanted / TOP, 1)
        met = self._sizes.take(nearest_first).cumsum()
        last = met[:-1].searchsorted(enough)
        if counts is not self._sizes:
            # Where the query's own neighbourhood is ruled out, the best of the rest lie far apart.
            near, met = met.item(last), counts.take(nearest_first).cumsum()
            last = met.searchsorted(enough * min((near / max(met.item(last), 1)) ** 2, MOST_WIDENING))
        return nearest_first[: last + 1]


def aligned(values: Floats) -> Floats:
    """With columns of zeros added. FAISS is 16 times slower on a width that its registers do not divide."""
    rows, columns = values.shape
    padded = np.zeros((rows, columns + -columns % LANES), dtype=np.float32)
    padded[:, :columns] = values
    return padded


def nearest_clusters(embeddings: Floats, centres: Floats) -> Ints:
    """By the vectors alone. With bias and price level too, a search has to read five times as much."""
    clusters: Ints = faiss.knn(embeddings[:, : centres.shape[1]], centres, 1)[1].ravel()
    return clusters


def _samples(index: faiss.IndexIVF) -> tuple[Ints, Floats]:
    """Rows spread over each cluster, and its size."""
    samples, sizes = np.zeros((SAMPLED, index.nlist), dtype=np.int64), np.zeros(index.nlist, dtype=np.float32)
    for cluster in range(index.nlist):
        if size := index.invlists.list_size(cluster):
            rows = faiss.rev_swig_ptr(index.invlists.get_ids(cluster), size)
            samples[:, cluster], sizes[cluster] = rows[np.arange(SAMPLED) * size // SAMPLED], size
    return samples, sizes


def _sieve(embeddings: Embeddings, samples: Ints, sizes: Floats, allowed: Allowed) -> Sieve:
    findable = embeddings.settled_part(allowed.mask)
    if (count := np.count_nonzero(findable)) <= FEW:
        return Sieve(findable.nonzero()[0], sizes, None)
    if count == len(findable):
        return Sieve(None, sizes, None)
    counts = findable.take(samples).mean(axis=0, dtype=np.float32) * sizes
    return Sieve(None, counts, faiss.IDSelectorBitmap(np.packbits(findable, bitorder="little")))
