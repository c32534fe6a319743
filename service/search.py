"""Finds items by words of their ID, title, category or brand."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, compress, repeat
from operator import contains
from threading import Lock

import numpy as np

from bipnet.service.shelf import Shelf

BETWEEN_WORDS = re.compile(r"[\W_]+")
ACCENTS = re.compile("[\u0300-\u036f]")


class Search:
    """It costs nothing until the first search."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self._lock = shelf, Lock()
        self._revision: int | None = None
        self._listings: list[object] = []
        self._rows: list[int] = []  # the most popular first
        self._texts: list[str] = []  # of those rows

    def find(self, query: str, k: int) -> list[str]:
        """The item with that ID, then items whose words begin with the query's, then any that hold them."""
        with self._lock:
            self._refresh()
        catalogue, words = self._shelf.catalogue, set(_folded(query).split())
        exact = [query.strip()] if query.strip() in catalogue.row_of else []
        rows = chain(self._holding({f" {word}" for word in words}), self._holding(words))
        found: dict[str, None] = {}
        for item in chain(exact, map(catalogue.ids.__getitem__, rows) if words or not query.strip() else ()):
            if item not in self._shelf.deleted:
                found[item] = None
            if len(found) == k:
                break
        return list(found)

    def _holding(self, words: set[str]) -> Iterator[int]:
        longest, *others = sorted(words, key=len, reverse=True) or [""]
        holders = compress(
            zip(self._rows, self._texts, strict=False), map(contains, self._texts, repeat(longest))
        )
        return (row for row, text in holders if all(word in text for word in others))

    def _refresh(self) -> None:
        if (revision := self._shelf.revision) == self._revision:
            return
        listings, before = list(self._shelf.listings), self._listings
        rows = np.argsort(-self._shelf.catalogue.popularity[: len(listings)], kind="stable").tolist()
        # Live additions have no sessions, so they come last and every other item keeps its place.
        self._texts = [
            text if text and before[row] is listings[row] else _words_of(*listings[row])
            for row, text in zip(rows, chain(self._texts, repeat("")), strict=False)
        ]
        self._rows, self._listings, self._revision = rows, list(listings), revision


def _words_of(item: str, _price: float | None, *texts: str | None) -> str:
    return " " + _folded(" ".join([item, *filter(None, texts)]))


def _folded(text: str) -> str:
    return BETWEEN_WORDS.sub(" ", ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold())
