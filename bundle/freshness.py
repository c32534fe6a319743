"""When an export's data was true, which decides between it and a live change."""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np
import orjson

from bipnet.bundle.arrays import Floats, Mask, mapped
from bipnet.bundle.catalogue import NO_LABEL, Catalogue

FIELDS = ("price", "category", "brand", "title", "available")
AVAILABLE = FIELDS.index("available")
TIMES = "catalogue_times.npy"
RETIRED = "retired.json"


@dataclass(frozen=True)
class Freshness:
    """Times are seconds since 1970."""

    times: Floats  # [item, FIELDS]; 0 where the export says nothing
    retired: dict[str, float] = field(default_factory=dict)  # items that an item file has stopped listing

    @property
    def listed_at(self) -> float:
        """The time of the item file; 0 without one."""
        return float(self.times[:, AVAILABLE].max())

    def listed(self, catalogue: Catalogue) -> Mask:
        """The items that the export has a word on: all but those that only the log knows of."""
        return catalogue.available | (self.times[:, AVAILABLE] > 0)

    def of(self, item: str, row: int | None) -> list[float]:
        """When each of an item's fields was true."""
        times: list[float] = [0] * len(FIELDS) if row is None else self.times[row].tolist()
        times[AVAILABLE] = max(times[AVAILABLE], self.retired.get(item, 0))
        return times

    def after(self, catalogue: Catalogue, earlier: "Freshness", earlier_catalogue: Catalogue) -> "Freshness":
        """Remembers what an earlier export listed and this one does not, or a price could bring it back."""
        was_listed = (
            compress(earlier_catalogue.ids, earlier.listed(earlier_catalogue)) if self.listed_at else ()
        )
        gone = dict.fromkeys(was_listed, self.listed_at) | earlier.retired
        listed = set(compress(catalogue.ids, self.listed(catalogue)))
        return Freshness(self.times, {item: at for item, at in gone.items() if item not in listed})

    def save(self, folder: Path) -> None:
        np.save(folder / TIMES, self.times)
        (folder / RETIRED).write_bytes(orjson.dumps(self.retired))

    @classmethod
    def load(cls, folder: Path, catalogue: Catalogue, created: datetime) -> Self:
        if (folder / TIMES).exists():
            return cls(mapped(folder / TIMES), orjson.loads((folder / RETIRED).read_bytes()))
        # Formats 1 and 2 say only when they were made.
        stated = [
            ~np.isnan(catalogue.prices),
            catalogue.categories.codes != NO_LABEL,
            catalogue.brands.codes != NO_LABEL,
            np.array([title is not None for title in catalogue.titles]),
            ~catalogue.available,
        ]
        return cls(np.stack(stated, axis=1) * created.timestamp())
