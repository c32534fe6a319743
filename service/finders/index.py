"""Scores only the clusters of a large catalogue that lie nearest to a query, from a FAISS index."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, Self

import faiss
import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Mask
from bipnet.bundle.contents import INDEX, Bundle
from bipnet.bundle.evidence import FROM_NETWORK
from bipnet.service.eligibility import REMEMBERED_FILTERS, Allowed
from bipnet.service.embeddings import Embeddings
from bipnet.service.finders.clusters import aligned, clustered
from bipnet.service.finders.interface import Sought
from bipnet.service.shelf import Shelf

SAMPLED = 16  # items of each cluster, which tell about how many of its items a filter allows
FEW = 2048  # allowed items, which are all scored exactly; no search reads fewer
ROWS_A_SCORE = 20  # that a search passes over in the time of one exact score
MOST_WIDENING = 16


class Sieve(NamedTuple):
    """What a search needs to know of the allowed items."""

    few: Ints | None
    counts: Floats  # [cluster], estimated
    selector: faiss.IDSelector | None  # None if all are allowed


class IndexFinder:
    """Items that have moved get clusters of their own: among the bundle's, many would be missed."""

    device, method = "cpu", "index"

    def __init__(
        self, bundle: Bundle, shelf: Shelf, index: faiss.IndexIVF, moved: Mask | None = None
    ) -> None:
        self._bundle, self._shelf, self._index = bundle, shelf, index
        embeddings, enough = shelf.embeddings, max(index.nprobe * index.ntotal / index.nlist, FEW)
        self._searches = [Search(index, enough, embeddings, None if moved is None else ~moved)]
        if moved is not None and len(rows := moved.nonzero()[0]):
            own = clustered(embeddings.exported[rows], rows, bundle.manifest.dimension)
            self._searches.append(Search(own, enough, embeddings, moved))

    @classmethod
    def open(cls, bundle: Bundle, shelf: Shelf) -> Self:
        """The file is mapped, so workers share it."""
        return cls(bundle, shelf, faiss.read_index(str(bundle.folder / INDEX), faiss.IO_FLAG_MMAP_IFC))

    def shortlists(self, queries: Floats, sought: Sequence[Sought]) -> list[Ints]:
        faiss.omp_set_num_threads(1)  # it holds for the calling thread alone
        queries, sought = aligned(queries), [each.with_few_barred() for each in sought]
        found = zip(*(search(queries, sought) for search in self._searches), strict=True)
        return [
            each.kept(np.concatenate(rows), self._shelf.embeddings)
            for each, rows in zip(sought, found, strict=True)
        ]

    def renewed(self) -> "IndexFinder":
        faiss.omp_set_num_threads(1)
        return IndexFinder(self._bundle, self._shelf, self._index, self._shelf.embeddings.overwritten.copy())


class Search:
    """Goes on through the clusters until it has met enough allowed items, however narrow the filter."""

    def __init__(
        self, index: faiss.IndexIVF, enough: float, embeddings: Embeddings, own: Mask | None
    ) -> None:
        """`own` marks the rows that it answers for, if not all."""
        self._index, self._enough = index, enough
        self._centres = index.quantizer.reconstruct_n().T.copy()
        samples, self._sizes = _samples(index)
        self._sieve = lru_cache(REMEMBERED_FILTERS)(partial(_sieve, embeddings, own, samples, self._sizes))

    def __call__(self, queries: Floats, sought: Sequence[Sought]) -> Iterator[Ints]:
        return map(self._best, queries, queries @ self._centres, sought)

    def _best(self, query: Floats, nearness: Floats, sought: Sought) -> Ints:
        (allowed, barred), k = sought
        few, counts, selector = self._sieve(allowed)
        if few is not None:
            return few
        depth = k + k // 4 + 16 + len(barred)  # with a margin for the rounding
        clusters = self._to_read((-nearness).argsort(), counts, k + len(barred))
        search, nearness, at = faiss.SearchParametersIVF(), nearness.take(clusters), faiss.swig_ptr
        search.nprobe, search.sel = len(clusters), selector
        scores, rows = np.empty(depth, dtype=np.float32), np.empty(depth, dtype=np.int64)
        # The plain Python call takes no selector.
        self._index.search_preassigned_c(
            1, at(query), depth, at(clusters), at(nearness), at(scores), at(rows), False, search
        )
        return rows[rows >= 0]

    def _to_read(self, nearest_first: Ints, counts: Floats, wanted: int) -> Ints:
        enough = self._enough * max(wanted / FROM_NETWORK, 1)
        met = self._sizes.take(nearest_first).cumsum()
        last = met[:-1].searchsorted(enough)
        if counts is not self._sizes:
            # Where the query's own neighbourhood is ruled out, the best of the rest lie far apart.
            near, met = met.item(last), counts.take(nearest_first).cumsum()
            last = met.searchsorted(enough * min((near / max(met.item(last), 1)) ** 2, MOST_WIDENING))
        return nearest_first[: last + 1]


def _samples(index: faiss.IndexIVF) -> tuple[Ints, Floats]:
    """Rows spread over each cluster, and its size."""
    samples, sizes = np.zeros((SAMPLED, index.nlist), dtype=np.int64), np.zeros(index.nlist, dtype=np.float32)
    for cluster in range(index.nlist):
        if size := index.invlists.list_size(cluster):
            rows = faiss.rev_swig_ptr(index.invlists.get_ids(cluster), size)
            samples[:, cluster], sizes[cluster] = rows[np.arange(SAMPLED) * size // SAMPLED], size
    return samples, sizes


def _sieve(embeddings: Embeddings, own: Mask | None, samples: Ints, sizes: Floats, allowed: Allowed) -> Sieve:
    findable = embeddings.settled_part(allowed.mask)
    if own is not None:
        findable = findable & own
    if (count := np.count_nonzero(findable)) <= max(FEW, sizes.sum() / ROWS_A_SCORE):
        return Sieve(findable.nonzero()[0], sizes, None)
    if count == len(findable):
        return Sieve(None, sizes, None)
    counts = findable.take(samples).mean(axis=0, dtype=np.float32) * sizes
    return Sieve(None, counts, faiss.IDSelectorBitmap(np.packbits(findable, bitorder="little")))
