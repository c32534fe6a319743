"""Runs the bundle's two encoders."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.contents import ITEM_ENCODER, SESSION_ENCODER, Bundle
from bipnet.bundle.hypergraph import Hyperedges
from bipnet.service.runtime import Graph
from bipnet.service.session import NEW_ITEM, Event, Session


class Encoded(NamedTuple):
    queries: Floats  # [session, columns of the item embeddings]
    repeats: list[list[float]]  # for each session, one number an event


class Encoder:
    def __init__(self, bundle: Bundle, catalogued: list[Event]) -> None:
        self._sessions = Graph(bundle.folder / SESSION_ENCODER)
        self._items = Graph(bundle.folder / ITEM_ENCODER)
        self._vectors = bundle.embeddings[:, : bundle.manifest.dimension]
        self._terms, self._catalogued = bundle.terms, catalogued

    def encode(self, sessions: list[Session]) -> Encoded:
        events = [event for session in sessions for event in session.events]
        _, rows, levels, _, _ = zip(*events, strict=True)
        vectors = self._vectors[np.array(rows)]
        if altered := [at for at, event in enumerate(events) if event != self._catalogued[event.row]]:
            vectors[altered] = self.item_vectors(np.array([events[at][1:] for at in altered]))

        edges = Hyperedges.of_lengths(np.array([len(session.events) for session in sessions]))
        queries, repeats = self._sessions(
            vectors=vectors,
            levels=np.array(levels),
            owners=edges.owners,
            positions=edges.positions,
            latest=edges.latest,
        )
        each, ends = repeats.tolist(), edges.latest.tolist()
        return Encoded(queries, [each[start + 1 : end + 1] for start, end in pairwise([-1, *ends])])

    def item_vectors(self, items: Ints) -> Floats:
        """Convolves items over their feature hyperedges, given as [item, (row, level, category, brand)]."""
        rows = items[:, 0]
        terms = self._terms.take(rows, axis=0)
        terms[rows == NEW_ITEM] = 0
        return self._items(terms=terms, features=items[:, 1:])[0]


def repeat_bonuses(session: Session, repeats: list[float]) -> dict[int, float]:
    """What each of the session's own items gains: the log-sum-exp over its events."""
    bonuses: dict[int, float] = {}
    for event, bonus in zip(session.events, repeats, strict=True):
        if event.row != NEW_ITEM:
            so_far = bonuses.get(event.row, -math.inf)
            bonuses[event.row] = max(so_far, bonus) + math.log1p(math.exp(-abs(so_far - bonus)))
    return bonuses
