"""Finds items by words of their ID, title, category or brand."""

import unicodedata
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from threading import Lock

import numpy as np

from bipnet.bundle.arrays import Ints
from bipnet.service.shelf import Shelf

PAGE = 512  # items


class Search:
    """Items' words lie in pages, a line an item, most popular first. A page is made when it is first read."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self._lock = shelf, Lock()
        self._pages: dict[int, str] = {}

    def find(self, query: str, k: int) -> list[str]:
        """The item with that ID, then items whose words begin with the query's, then any that hold them."""
        catalogue, words = self._shelf.catalogue, set(_folded(query).split())
        exact = [query.strip()] if query.strip() in catalogue.row_of else []
        rows = self._matches(words) if words or not query.strip() else iter(())
        found: dict[str, None] = {}
        with self._lock:
            self._follow_changes()
            for item in chain(exact, map(catalogue.ids.__getitem__, rows)):
                if item not in self._shelf.deleted:
                    found[item] = None
                if len(found) == k:
                    break
        return list(found)

    def _matches(self, words: set[str]) -> Iterator[int]:
        longest_first, order = sorted(words, key=len, reverse=True) or [""], self._shelf.by_popularity
        beginnings, lesser = [f" {word}" for word in longest_first], []
        for number, start in enumerate(range(0, len(order), PAGE)):
            rows = order[start : start + PAGE]
            page = self._page(number, rows)
            if not all(word in page for word in longest_first):
                continue
            for row, line in zip(rows.tolist(), page.split("\n"), strict=False):
                if longest_first[0] in line and all(word in line for word in longest_first):
                    if all(word in line for word in beginnings):
                        yield row
                    else:
                        lesser.append(row)
        yield from lesser

    def _page(self, number: int, rows: Ints) -> str:
        if number not in self._pages:
            self._pages[number] = self._lines(rows)
        return self._pages[number]

    def _lines(self, rows: Ints) -> str:
        listings = self._shelf.listings.some(rows)
        lines = [
            f" {item} {kind or ''} {brand or ''} {title or ''}" for item, _, kind, brand, title in listings
        ]
        return _folded("\n".join([line.replace("\n", " ") for line in lines]))

    def _follow_changes(self) -> None:
        while self._shelf.reworded:  # one at a time, since another thread adds to it
            row = self._shelf.reworded.pop()
            if row >= len(self._shelf.embeddings.exported):  # its page may have no line for it yet
                self._pages.pop(row // PAGE, None)
                continue
            number, place = divmod(self._places[row], PAGE)
            if number in self._pages:
                lines = self._pages[number].split("\n")
                lines[place] = self._lines(np.array([row]))
                self._pages[number] = "\n".join(lines)

    @cached_property
    def _places(self) -> Ints:
        places = np.empty_like(order := self._shelf.by_popularity)
        places[order] = np.arange(len(order))
        return places


class _Folding(dict[int, str | None]):
    """Drops accents, and turns all but letters, digits and line breaks into spaces."""

    def __missing__(self, code: int) -> str | None:
        kept = (character := chr(code)).isalnum() or character == "\n"
        self[code] = None if "\u0300" <= character <= "\u036f" else character if kept else " "
        return self[code]


FOLDING = _Folding()


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKD", text).casefold().translate(FOLDING)
