"""The one place that decides which items a request may get."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bipnet.bundle.arrays import Ints, Mask
from bipnet.bundle.catalogue import NO_LABEL, Catalogue, Labels
from bipnet.service.requests import Constraints, Filter

FEW = 64  # barred items that are quicker to compare than to mark in a mask


class Eligible(NamedTuple):
    """The allowed items less the barred ones, kept apart so that most requests share one mask."""

    allowed: Mask
    barred: list[int]

    def passes(self, rows: Ints) -> Mask:
        passes = self.allowed.take(rows)
        if len(self.barred) > FEW:
            passes &= self.mask().take(rows)
        elif self.barred:
            passes &= (np.array(self.barred)[:, None] != rows).all(axis=0)
        return passes

    def mask(self) -> Mask:
        mask = self.allowed.copy()
        mask[self.barred] = False
        return mask


def eligible_items(catalogue: Catalogue, constraints: Constraints, seen: list[int]) -> Eligible:
    allowed = catalogue.available
    if constraints.filter:
        allowed = _passing(catalogue, constraints.filter, allowed)
    if constraints.candidates is not None:
        listed = np.zeros_like(allowed)
        listed[_rows(catalogue, constraints.candidates)] = True
        allowed = allowed & listed
    return Eligible(allowed, seen + _rows(catalogue, constraints.exclude) if constraints.exclude else seen)


def _passing(catalogue: Catalogue, wanted: Filter, allowed: Mask) -> Mask:
    if wanted.categories is not None:
        allowed = allowed & _labelled(catalogue.categories, wanted.categories)
    if wanted.brands is not None:
        allowed = allowed & _labelled(catalogue.brands, wanted.brands)
    if wanted.min_price is not None:
        allowed = allowed & (catalogue.prices >= wanted.min_price)
    if wanted.max_price is not None:
        allowed = allowed & (catalogue.prices <= wanted.max_price)
    return allowed


def _labelled(labels: Labels, names: list[str]) -> Mask:
    wanted = np.zeros(len(labels.names), dtype=np.bool_)
    wanted[list(map(labels.find, names))] = True
    wanted[NO_LABEL] = False
    return wanted.take(labels.codes)


def _rows(catalogue: Catalogue, ids: Iterable[str]) -> list[int]:
    return [row for row in map(catalogue.row_of.get, ids) if row is not None]
