"""Tells which of a log's sessions came after everything that an earlier model saw."""

import zlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Mask
from bipnet.ingest.sessions import Sessions

SEEN = "seen.npz"
NEWEST = 1_000_000  # sessions that are kept track of
RUN = 16  # sessions in a row, which do not begin with the same items again by chance


class Seen(NamedTuple):
    """How far the log of a model reached. It holds no session's ID or time."""

    marks: Ints
    until: float  # seconds since 1970; NaN if the log has no clock times

    def save(self, folder: Path) -> None:
        np.savez(folder / SEEN, marks=self.marks, until=self.until)

    @classmethod
    def load(cls, folder: Path, created: datetime) -> Self:
        if not (folder / SEEN).exists():  # formats 1 and 2
            return cls(np.arange(0), created.timestamp())
        with np.load(folder / SEEN) as stored:
            return cls(stored["marks"], float(stored["until"]))


@dataclass(frozen=True)
class Timeline:
    """A log's newest sessions, oldest first."""

    # A hash of the first items of a session and of those just before it. It finds a place again in a log
    # without times, though that log may number its sessions anew and have added to the last ones.
    marks: Ints
    starts: Floats  # NaN without clock times
    have_cases: Mask
    until: float

    @classmethod
    def of(cls, sessions: Sessions, ids: list[str], starts: Floats, until: float) -> Self:
        hashes = np.array([zlib.crc32(item.encode()) for item in ids])
        firsts = (sessions.lengths.cumsum() - sessions.lengths)[-NEWEST - RUN :]
        padded = np.append(np.zeros(RUN, dtype=np.int64), hashes[sessions.items[firsts]])
        marks = np.zeros(len(firsts), dtype=np.int64)
        for back in range(RUN):
            marks = marks * 0x100000001B3 + padded[RUN - back : len(padded) - back]
        return cls(marks[-NEWEST:], starts[-NEWEST:], sessions.lengths[-NEWEST:] > 1, until)

    @property
    def seen(self) -> Seen:
        return Seen(self.marks, self.until)

    def newer_than(self, seen: Seen) -> int:
        """How many of the last sessions with cases are new. One in doubt counts as seen."""
        if not len(seen.marks) and np.isnan(self.starts).all():
            return 0
        first_new = int(np.flatnonzero(self.starts <= seen.until).max(initial=-1)) + 1
        if len(found := np.flatnonzero(np.isin(self.marks, seen.marks))):
            # What came after this place in the earlier log may follow here too, though changed.
            followed = len(seen.marks) - int(np.flatnonzero(seen.marks == self.marks[found[-1]])[-1])
            first_new = max(first_new, int(found[-1]) + followed)
        return int(self.have_cases[first_new:].sum())
