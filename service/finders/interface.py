"""What a finder must offer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.contents import Bundle
from bipnet.service.eligibility import Eligible
from bipnet.service.embeddings import Embeddings
from bipnet.service.shelf import Shelf

MOST_BARRED = 500  # that a finder looks past; more are ruled out beforehand


class Sought(NamedTuple):
    eligible: Eligible
    k: int

    def with_few_barred(self) -> "Sought":
        return self if len(self.eligible.barred) <= MOST_BARRED else Sought(self.eligible.merged(), self.k)

    def kept(self, rows: Ints, embeddings: Embeddings) -> Ints:
        """Those of some exported rows that belong on a shortlist."""
        rows = rows[self.eligible.passes(rows) & embeddings.is_settled(rows)]
        rows.sort()
        return rows


class Finder(Protocol):
    @property
    def device(self) -> str: ...

    @property
    def method(self) -> str: ...

    def shortlists(self, queries: Floats, sought: Sequence[Sought]) -> list[Ints]:
        """For each query, eligible and settled rows in order, which hold the k best of their kind."""

    def renewed(self) -> "Finder":
        """One that knows the exported rows as they stand."""


MakeFinder = Callable[[Bundle, Shelf], Finder]
