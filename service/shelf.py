"""The catalogue as it stands now: the bundle's, with the live changes laid over it."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.catalogue import NO_LABEL, Catalogue
from bipnet.bundle.contents import Bundle
from bipnet.service.answers import ItemState
from bipnet.service.embeddings import Embeddings
from bipnet.service.label_lists import LabelLists
from bipnet.service.ledger import ADDED, DELETED, Record
from bipnet.service.precedence import prevailing

NEW_ITEM = -1
ITEMS_PER_STEP = 500
PREPARED_ITEMS = 50_000

Listing = tuple[str, float | None, str | None, str | None, str | None]  # ID, price, category, brand, title
UNLISTED: Listing = "", None, None, None, None
Made = TypeVar("Made")


class Event(NamedTuple):
    """An item's feature hyperedge, and its price."""

    id: str
    row: int
    level: int
    category: int
    brand: int
    price: float

    @property
    def hyperedge(self) -> tuple[int, int, int, int]:
        return self[1:5]


class Update(NamedTuple):
    event: Event  # its row is NEW_ITEM if the shelf has yet to gain it
    title: str | None
    available: bool | None
    moves: bool  # whether it needs another embedding


class Prepared(Generic[Made]):
    """Something for each row: at hand for the popular and the changed items, and else made when asked for."""

    def __init__(self, make: Callable[[int], Made], count: int, rows: list[int]) -> None:
        self._make = make
        self._held: list[Made | None] = [None] * count  # a dict would miss the CPU's cache thrice as often
        for row in rows:
            self._held[row] = make(row)

    def __getitem__(self, row: int) -> Made:
        return self._held[row] or self._make(row)

    def __setitem__(self, row: int, value: Made) -> None:
        self._held[row] = value

    def some(self, rows: Ints) -> list[Made]:
        held, make = self._held, self._make
        return [held[row] or make(row) for row in rows.tolist()]

    def grow(self, count: int) -> None:
        self._held += [None] * count


def _event(catalogue: Catalogue, levels: Ints, row: int) -> Event:
    """Of an exported item that has not changed."""
    category, brand = catalogue.categories.codes.item(row), catalogue.brands.codes.item(row)
    return Event(catalogue.ids[row], row, levels.item(row), category, brand, catalogue.prices.item(row))


def _listing(catalogue: Catalogue, row: int) -> Listing:
    price, categories, brands = catalogue.prices.item(row), catalogue.categories, catalogue.brands
    category, brand = categories.names[categories.codes.item(row)], brands.names[brands.codes.item(row)]
    return catalogue.ids[row], None if math.isnan(price) else price, category, brand, catalogue.titles[row]


class Shelf:
    """Rows are only ever added, so an item keeps its row for as long as the version is served."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self.embeddings = bundle, Embeddings(bundle)
        catalogue = self.catalogue = bundle.catalogue.copy()
        self.revision = 0
        self.deleted: set[str] = set()
        self.reworded: set[int] = set()  # rows whose texts have changed, until the search takes them
        # Live additions have no sessions yet, so they come last.
        self.by_popularity: Ints = np.argsort(-catalogue.popularity, kind="stable")
        self.label_lists = [LabelLists(labels) for labels in catalogue.labels.values()]
        levels = bundle.price_levels.levels(catalogue.prices, catalogue.categories.codes)
        popular = self.by_popularity[:PREPARED_ITEMS].tolist()
        self.events = Prepared(partial(_event, catalogue, levels), len(catalogue), popular)
        self.listings = Prepared(partial(_listing, catalogue), len(catalogue), popular)

    def level(self, price: float, category: int) -> int:
        """A category that the model has not met takes the shop-wide table."""
        tables = self._bundle.price_levels
        return tables.level(price, category if category < len(tables.floors) else NO_LABEL)

    def is_exported(self, item: str) -> bool:
        return 0 <= self.catalogue.row_of.get(item, NEW_ITEM) < len(self._bundle.catalogue)

    def state(self, item: str) -> ItemState:
        event, _, available = self._current(item)
        _, price, category, brand, title = self.listings[event.row] if event.row != NEW_ITEM else UNLISTED
        return {
            "id": item,
            "price": price,
            "category": category,
            "brand": brand,
            "title": title,
            "available": bool(available),
            "price_level": event.level or None,
        }

    def steps(self, records: Mapping[str, Record]) -> Iterator[tuple[list[Update], list[Event]]]:
        """Updates, some at a time, with the items to embed. No answer shows one until `commit`."""
        items = list(records)
        for start in range(0, len(items), ITEMS_PER_STEP):
            updates = self._plan({item: records[item] for item in items[start : start + ITEMS_PER_STEP]})
            yield updates, [update.event for update in updates if update.moves]

    def _plan(self, records: Mapping[str, Record]) -> list[Update]:
        freshness, updates = self._bundle.freshness, []
        for item, record in records.items():
            row = self.catalogue.row_of[item] if self.is_exported(item) else None
            if row is None and ADDED not in record:
                continue
            values = prevailing(record, freshness.of(item, row))
            before, title, available = self._current(item)
            price, category, brand = before.price, before.category, before.brand
            if "price" in values:
                price = values["price"] or math.nan
            if "category" in values:
                category = self.catalogue.categories.add(values["category"])
            if "brand" in values:
                brand = self.catalogue.brands.add(values["brand"])
            event = Event(item, before.row, self.level(price, category), category, brand, price)
            moves = before.row == NEW_ITEM or event.hyperedge != before.hyperedge
            updates.append(
                Update(event, values.get("title", title), values.get("available", available), moves)
            )
        return updates

    def commit(self, updates: list[Update], embeddings: Floats) -> None:
        """`embeddings` are those of the updates that move, in order."""
        catalogue = self.catalogue
        if added := [update.event.id for update in updates if update.event.row == NEW_ITEM]:
            catalogue.extend(added)
            for prepared in (self.events, self.listings):
                prepared.grow(len(added))
            self.by_popularity = np.append(self.by_popularity, np.arange(-len(added), 0) + len(catalogue))
        for planned, title, available, _ in updates:
            item, _, *features = planned
            row = catalogue.row_of[item]
            event = self.events[row] = Event._make((item, row, *features))
            texts = self.listings[row][2:]
            for lists, code in zip(self.label_lists, (event.category, event.brand), strict=True):
                lists.relabel(row, code)
            catalogue.prices[row], catalogue.titles[row] = event.price, title
            catalogue.available[row] = bool(available)
            listing = self.listings[row] = _listing(catalogue, row)
            if planned.row == NEW_ITEM or listing[2:] != texts:
                self.reworded.add(row)
            (self.deleted.add if available is DELETED else self.deleted.discard)(item)
        if moved := [catalogue.row_of[update.event.id] for update in updates if update.moves]:
            self.embeddings.put(np.array(moved), embeddings)
        self.revision += 1

    def _current(self, item: str) -> tuple[Event, str | None, bool | None]:
        if (row := self.catalogue.row_of.get(item)) is None:
            return Event(item, NEW_ITEM, 0, NO_LABEL, NO_LABEL, math.nan), None, False
        available = DELETED if item in self.deleted else bool(self.catalogue.available[row])
        return self.events[row], self.catalogue.titles[row], available
