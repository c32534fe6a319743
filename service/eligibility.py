"""The one place that decides which items a request may get."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from bipnet.bundle.arrays import Ints, Mask
from bipnet.bundle.catalogue import NO_LABEL, Catalogue
from bipnet.service.label_lists import LabelLists
from bipnet.service.requests import Constraints
from bipnet.service.shelf import Shelf

FEW = 64  # barred items that are quicker to compare than to mark in a mask
REMEMBERED_FILTERS = 16
NARROW_SHARE = 64  # up to one item in so many, it is quicker to score them all than to search


@dataclass(frozen=True, eq=False)
class Allowed:
    """The items on sale that meet some conditions. It holds until the shelf changes."""

    catalogue: Catalogue
    labels: Sequence[tuple[LabelLists, list[int]]] = ()
    min_price: float | None = None
    max_price: float | None = None
    candidates: Ints | None = None
    barred: Sequence[int] = ()

    def among(self, rows: Ints | slice) -> Mask:
        """At a cost set by the rows, not by the catalogue."""
        allowed: Mask = self.catalogue.available[rows]
        for codes, wanted in self._wanted_labels:
            allowed = allowed & wanted.take(codes[rows])
        if self.min_price is not None:
            allowed = allowed & (self.catalogue.prices[rows] >= self.min_price)
        if self.max_price is not None:
            allowed = allowed & (self.catalogue.prices[rows] <= self.max_price)
        if self.candidates is not None:
            allowed = allowed & self._candidate_marks[rows]
        if self.barred:
            allowed = allowed & ~self._barred_marks[rows]
        return allowed

    @cached_property
    def mask(self) -> Mask:
        return self.among(slice(None))

    @cached_property
    def narrow(self) -> Ints | None:
        """All of them in order, if they are few and can be listed without reading the catalogue."""
        most = len(self.catalogue) // NARROW_SHARE
        if self.candidates is not None and len(self.candidates) <= most:
            rows = self.candidates
        elif short := [(lists, codes) for lists, codes in self.labels if lists.count(codes) <= most]:
            rows = LabelLists.rows(*short[0])
        else:
            return None
        rows = np.sort(rows[self.among(rows)])
        return rows[np.diff(rows, prepend=-1) > 0]

    @cached_property
    def _wanted_labels(self) -> list[tuple[Ints, Mask]]:
        return [(lists.labels.codes, _marks(len(lists.labels.names), codes)) for lists, codes in self.labels]

    @cached_property
    def _candidate_marks(self) -> Mask:
        assert self.candidates is not None
        return _marks(len(self.catalogue), self.candidates)

    @cached_property
    def _barred_marks(self) -> Mask:
        return _marks(len(self.catalogue), self.barred)


class Eligible(NamedTuple):
    """The allowed items less the barred ones, kept apart so that most requests share the first."""

    allowed: Allowed
    barred: list[int]

    def passes(self, rows: Ints) -> Mask:
        passes = self.allowed.among(rows)
        if len(self.barred) > FEW:
            passes &= ~_marks(len(self.allowed.catalogue), self.barred).take(rows)
        elif self.barred:
            passes &= (np.array(self.barred)[:, None] != rows).all(axis=0)
        return passes

    def merged(self) -> "Eligible":
        """The same items, with none apart."""
        return Eligible(replace(self.allowed, barred=[*self.allowed.barred, *self.barred]), [])


class Eligibility:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._filtered = lru_cache(REMEMBERED_FILTERS)(partial(_filtered, shelf))

    def __call__(self, constraints: Constraints, seen: list[int]) -> Eligible:
        if wanted := constraints.filter:
            labels = (None if names is None else tuple(names) for names in (wanted.categories, wanted.brands))
            allowed = self._filtered(self._shelf.revision, *labels, wanted.min_price, wanted.max_price)
        else:
            allowed = self._filtered(self._shelf.revision)
        if constraints.candidates is not None:
            allowed = replace(allowed, candidates=np.array(self._rows(constraints.candidates), np.int64))
        return Eligible(allowed, seen + self._rows(constraints.exclude) if constraints.exclude else seen)

    def _rows(self, ids: Iterable[str]) -> list[int]:
        return [row for row in map(self._shelf.catalogue.row_of.get, ids) if row is not None]


def _filtered(
    shelf: Shelf,
    _revision: int,
    categories: Sequence[str] | None = None,
    brands: Sequence[str] | None = None,
    min_price: float | None = None,
    max_price: float | None = None,
) -> Allowed:
    labels = [
        (lists, list(set(map(lists.labels.find, names)) - {NO_LABEL}))
        for lists, names in zip(shelf.label_lists, (categories, brands), strict=True)
        if names is not None
    ]
    return Allowed(shelf.catalogue, labels, min_price, max_price)


def _marks(size: int, places: Ints | Sequence[int]) -> Mask:
    marks = np.zeros(size, dtype=np.bool_)
    marks[places] = True
    return marks
