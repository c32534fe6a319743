"""Sessions as catalogue rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bipnet.bundle.arrays import Ints, Mask
from bipnet.bundle.hypergraph import Hyperedges

SESSIONS_AT_A_TIME = 2**18  # keeps the work on a large log out of much memory


@dataclass(frozen=True)
class Sessions:
    """Sessions end to end, oldest first. A case is an event together with those before it in its session."""

    items: Ints  # [events] catalogue rows
    lengths: Ints  # [sessions]

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def earlier(self) -> Ints:
        """For each event, how many come before it in its session."""
        starts: Ints = self.lengths.cumsum() - self.lengths
        return np.arange(len(self.items)) - starts.repeat(self.lengths)

    @cached_property
    def cases(self) -> Ints:
        """The events that can be predicted: all but each session's first."""
        return np.flatnonzero(self.earlier)

    @cached_property
    def owners(self) -> Ints:
        """For each event, its session."""
        return np.arange(len(self)).repeat(self.lengths)

    @cached_property
    def repeats(self) -> Mask:
        """For each event, whether its session already held the item."""
        repeats = np.ones(len(self.items), dtype=np.bool_)
        repeats[self._firsts[1]] = False
        return repeats

    @cached_property
    def _firsts(self) -> tuple[Ints, Ints]:
        """Each pair of a session and an item of it, sorted, and the event that brought it."""
        return np.unique(self.owners << 32 | self.items, return_index=True)

    def held_before(self, events: Ints, items: Ints) -> Mask:
        """Whether each item came before the event beside it, in that event's session."""
        (pairs, firsts), asked = self._firsts, self.owners[events] << 32 | items
        places = pairs.searchsorted(asked).clip(max=len(pairs) - 1)
        held: Mask = (pairs[places] == asked) & (firsts[places] < events)
        return held

    def holding(self, items: int) -> Ints:
        """For each item, how many sessions hold it."""
        counts, start = np.zeros(items, dtype=np.int64), 0
        for first in range(0, len(self), SESSIONS_AT_A_TIME):
            lengths = self.lengths[first : first + SESSIONS_AT_A_TIME]
            pairs = np.arange(len(lengths)).repeat(lengths) << 32
            pairs |= self.items[start : (start := start + len(pairs))]
            pairs.sort()
            counts += np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] & 0xFFFFFFFF, minlength=items)
        return counts

    def with_cases(self) -> "Sessions":
        """Without the sessions of one event, which teach nothing."""
        kept = self.lengths > 1
        return Sessions(self.items[kept.repeat(self.lengths)], self.lengths[kept])

    def prefixes(self, cases: Ints, max_length: int) -> tuple[Ints, Hyperedges]:
        """The latest items before each case."""
        edges = Hyperedges.of_lengths(np.minimum(self.earlier[cases], max_length))
        return self.items[cases[edges.owners] - 1 - edges.positions], edges

    def split(self, newest: int) -> tuple["Sessions", "Sessions"]:
        """The older sessions, and the given number of newest ones."""
        older = len(self) - newest
        events = int(self.lengths[:older].sum())
        return (
            Sessions(self.items[:events], self.lengths[:older]),
            Sessions(self.items[events:], self.lengths[older:]),
        )
