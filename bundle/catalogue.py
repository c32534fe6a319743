"""The items that a model knows, one row each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import orjson

from bipnet.bundle.arrays import Floats, Ints, Mask

Feature = Literal["price", "category", "brand"]
FEATURES: tuple[Feature, ...] = ("price", "category", "brand")
NO_LABEL = 0
MAX_TEXT_LENGTH = 1024  # of an item ID, category or brand
MAX_PRICE = 1e15
MAX_SESSION_ITEMS = 10_000


@dataclass
class Labels:
    """The category or brand of each item, as codes into `names`. Code 0 stands for none."""

    names: list[str | None]
    codes: Ints

    @classmethod
    def encode(cls, values: Sequence[str | None]) -> Self:
        names = [None, *sorted({value for value in values if value is not None})]
        code_of = {name: code for code, name in enumerate(names)}
        return cls(names, np.array([code_of[value] for value in values], dtype=np.int64))

    @cached_property
    def code_of(self) -> dict[str | None, int]:
        return {name: code for code, name in enumerate(self.names)}

    def find(self, name: str) -> int:
        """A name's code, or NO_LABEL. No-break spaces count as plain ones, as they do in a shop's files."""
        return self.code_of.get(name.replace("\xa0", " "), NO_LABEL)

    def add(self, name: str | None) -> int:
        """A name's code, which is a new one if need be."""
        if name not in self.code_of:
            self.code_of[name] = len(self.names)
            self.names.append(name)
        return self.code_of[name]

    @cached_property
    def values(self) -> list[str | None]:
        return [self.names[code] for code in self.codes.tolist()]


@dataclass
class Catalogue:
    ids: list[str]
    titles: list[str | None]
    prices: Floats  # NaN where unknown
    categories: Labels
    brands: Labels
    available: Mask
    popularity: Ints  # sessions that hold the item

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {item_id: row for row, item_id in enumerate(self.ids)}

    @property
    def labels(self) -> dict[Feature, Labels]:
        return {"category": self.categories, "brand": self.brands}

    def copy(self) -> "Catalogue":
        categories, brands = (Labels(list(each.names), each.codes.copy()) for each in self.labels.values())
        ids, titles, prices = list(self.ids), list(self.titles), self.prices.copy()
        return Catalogue(ids, titles, prices, categories, brands, self.available.copy(), self.popularity)

    def extend(self, ids: list[str]) -> None:
        """Adds items that have no features and are not on sale."""
        self.row_of.update({item_id: row for row, item_id in enumerate(ids, len(self))})
        self.ids += ids
        self.titles += [None] * len(ids)
        zeros = np.zeros(len(ids), dtype=np.int64)
        self.prices, self.popularity = (
            np.append(self.prices, zeros * np.nan),
            np.append(self.popularity, zeros),
        )
        self.available = np.append(self.available, zeros > 0)
        for labels in self.labels.values():
            labels.codes = np.append(labels.codes, zeros)

    def save(self, path: Path) -> None:
        columns = {
            "id": self.ids,
            "title": self.titles,
            "price": self.prices.tolist(),
            "category": self.categories.values,
            "brand": self.brands.values,
            "available": self.available.tolist(),
            "popularity": self.popularity.tolist(),
        }
        path.write_bytes(orjson.dumps(columns))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.from_columns(orjson.loads(path.read_bytes()))

    @classmethod
    def from_columns(cls, columns: dict[str, list[Any]]) -> Self:
        return cls(
            ids=columns["id"],
            titles=columns["title"],
            prices=np.array(columns["price"], dtype=np.float64),
            categories=Labels.encode(columns["category"]),
            brands=Labels.encode(columns["brand"]),
            available=np.array(columns["available"], dtype=np.bool_),
            popularity=np.array(columns["popularity"], dtype=np.int64),
        )
