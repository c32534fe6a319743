"""Builds a request's own hypergraph from its items."""

import math
from dataclasses import dataclass, field
from itertools import compress
from typing import Literal

from bipnet.bundle.catalogue import FEATURES, NO_LABEL
from bipnet.bundle.contents import Bundle
from bipnet.bundle.price_levels import NO_PRICE
from bipnet.service.requests import SessionItem
from bipnet.service.shelf import NEW_ITEM, Event, Shelf

Entries = list[str | SessionItem]


@dataclass(slots=True)
class Session:
    events: list[Event] = field(default_factory=list)  # the latest, which the network reads; oldest first
    seen: list[int] = field(default_factory=list)  # every catalogue item of the session
    unknown: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)  # not in the catalogue, but understood by their features
    described: bool = False  # whether any item came with features of its own

    @property
    def strategy(self) -> Literal["model", "popular"]:
        return "model" if self.events else "popular"


class SessionReader:
    def __init__(self, bundle: Bundle, shelf: Shelf) -> None:
        self._shelf, self._catalogue, self._max_length = shelf, shelf.catalogue, bundle.manifest.max_length
        self._reads = [feature in bundle.manifest.network_features for feature in FEATURES]

    def read(self, entries: Entries) -> Session:
        session, row_of = Session(), self._catalogue.row_of
        for entry in entries:
            item_id = entry if isinstance(entry, str) else entry.id
            row = row_of.get(item_id, NEW_ITEM)
            event = None
            if row != NEW_ITEM:
                event = self._shelf.events[row]
                session.seen.append(row)
            if not isinstance(entry, str):
                event, session.described = self._as_described(entry, event), True
                if event and row == NEW_ITEM:
                    session.new.append(item_id)
            if event:
                session.events.append(event)
            else:
                session.unknown.append(item_id)
        del session.events[: -self._max_length]
        return session

    def _as_described(self, item: SessionItem, known: Event | None) -> Event | None:
        """None for a new item of which the network recognises nothing."""
        _, row, _, category, brand, price = known or (None, NEW_ITEM, NO_PRICE, NO_LABEL, NO_LABEL, math.nan)
        if item.category is not None:
            category = self._catalogue.categories.find(item.category)
        if item.brand is not None:
            brand = self._catalogue.brands.find(item.brand)
        price = item.price or price
        level = self._shelf.level(price, category)
        if not known and not any(compress((level, category, brand), self._reads)):
            return None
        return Event(item.id, row, level, category, brand, price)
