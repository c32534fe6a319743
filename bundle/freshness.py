"""When an export's data was true, which decides between it and a live change."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Self

import numpy as np
import orjson

from bipnet.bundle.arrays import Floats, mapped
from bipnet.bundle.catalogue import NO_LABEL, Catalogue

FIELDS = ("price", "category", "brand", "title", "available")
TIMES = "catalogue_times.npy"
RETIRED = "retired.json"


@dataclass(frozen=True)
class Freshness:
    """Times are seconds since 1970."""

    times: Floats  # [item, FIELDS]; 0 where the export says nothing
    retired: dict[str, float] = field(default_factory=dict)  # items that an item file has stopped listing

    def after(self, catalogue: Catalogue, earlier: Catalogue, retired: dict[str, float]) -> "Freshness":
        """Remembers what an earlier export had and this one lacks, or a live addition would bring it back."""
        listed_at = float(self.times[:, FIELDS.index("available")].max())
        gone = (dict.fromkeys(earlier.ids, listed_at) if listed_at else {}) | retired
        return Freshness(self.times, {item: at for item, at in gone.items() if item not in catalogue.row_of})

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
