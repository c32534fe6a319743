"""Per-category tables that turn any price into a level."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from bipnet.bundle.arrays import Floats, Ints

NO_PRICE = 0


@dataclass(frozen=True)
class PriceLevels:
    """Levels run from 1, the cheapest, upward. Level 0 is that of a missing price."""

    # [category code, level - 1]: the price at which each level begins. Row 0 is the shop-wide table.
    # A shop without prices has only infinite floors, so that any price counts as missing.
    floors: Floats

    @property
    def count(self) -> int:
        """How many levels there are, level 0 included."""
        return int(self.floors.shape[1]) + 1

    @cached_property
    def _tables(self) -> list[list[float]]:
        tables: list[list[float]] = self.floors.tolist()
        return tables

    def level(self, price: float, category: int) -> int:
        return NO_PRICE if math.isnan(price) else bisect_right(self._tables[category], price)

    def levels(self, prices: Floats, categories: Ints) -> Ints:
        levels = np.zeros(len(prices), dtype=np.int64)
        for floors in self.floors.T:
            levels += floors[categories] <= prices
        return levels

    def save(self, path: Path) -> None:
        np.save(path, self.floors)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(np.load(path))
