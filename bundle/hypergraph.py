"""Sessions' own hypergraphs, in the layout that the session encoder reads."""

from typing import NamedTuple, Self

import numpy as np

from bipnet.bundle.arrays import Ints


class Hyperedges(NamedTuple):
    """Lays the events of several sessions end to end, so that no session is padded to another's length.

    A session's run of events is its session hyperedge when read as items, and its price hyperedge
    when read as price levels.
    """

    owners: Ints  # [events] the session that each event belongs to
    positions: Ints  # [events] counted back from the session's latest event, which is 0
    latest: Ints  # [sessions] each session's latest event

    @property
    def firsts(self) -> Ints:
        """[sessions] each session's first event"""
        return np.concatenate([[0], self.latest[:-1] + 1])

    @classmethod
    def of_lengths(cls, lengths: Ints) -> Self:
        owners = np.arange(len(lengths)).repeat(lengths)
        latest = lengths.cumsum() - 1
        return cls(owners, latest[owners] - np.arange(len(owners)), latest)
