"""Counts from the training sessions, which the ranker and the baselines read."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, mapped
from bipnet.bundle.cells import Ragged, Scored, add_up

# What is counted of each item, and what the ranker adds to it before taking the log.
ITEM_COUNTS = {
    "sessions": 1,
    "recent sessions": 1,
    "very recent sessions": 1,
    "repeat rate": 1,
    "last seen": 0.001,  # how long ago, as a share of the log
    "first seen": 0.3,
    "opening rate": 0.1,
    "closing rate": 0.1,
    "session size": 1,
}


@dataclass(frozen=True)
class History:
    """Past sessions are kept as sets of items, oldest first: no ID, no time and no order within them."""

    item_counts: Floats  # [item, ITEM_COUNTS]
    covisit_starts: Ints
    covisit_items: Ints  # for each item, those seen near it or akin to it, strongest first
    covisit_strengths: Floats  # [(after it, before it, right after it, akin to it), co-visit]
    session_starts: Ints
    session_items: Ints  # for each session, its items
    holder_starts: Ints
    holders: Ints  # for each item, the latest sessions that held it, newest first

    def __len__(self) -> int:
        return len(self.item_counts)

    @cached_property
    def covisits(self) -> Ragged:
        return Ragged(self.covisit_starts, self.covisit_items)

    @property
    def session_count(self) -> int:
        return len(self.session_starts) - 1

    def item_count(self, name: str, rows: Ints) -> Floats:
        return self.item_counts[:, list(ITEM_COUNTS).index(name)][rows]

    def overlaps(self, own: Scored, most_holders: int | None = None) -> Scored:
        """For each past session that shares items with an owner, the sum of those items' scores."""
        places, sizes = Ragged(self.holder_starts, self.holders).places(own.columns, most_holders)
        return add_up(
            own.owners.repeat(sizes), self.holders.take(places), own.scores.repeat(sizes), self.session_count
        )

    def sizes_of(self, sessions: Ints) -> Ints:
        return self.session_starts[1:].take(sessions) - self.session_starts.take(sessions)

    def items_of(self, sessions: Ints) -> tuple[Ints, Ints]:
        """The sessions' items end to end, and how many each has."""
        places, sizes = Ragged(self.session_starts, self.session_items).places(sessions)
        return self.session_items.take(places), sizes

    def save(self, folder: Path) -> None:
        for field in fields(self):
            np.save(folder / f"history_{field.name}.npy", getattr(self, field.name))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None for a folder of format 1, which has no history."""
        paths = [folder / f"history_{field.name}.npy" for field in fields(cls)]
        return cls(*map(mapped, paths)) if paths[0].exists() else None
