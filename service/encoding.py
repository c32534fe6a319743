"""Runs the bundle's two encoders."""

from typing import Any, NamedTuple

import numpy as np

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.contents import ITEM_ENCODER, SESSION_ENCODER, Bundle
from bipnet.bundle.hypergraph import Hyperedges
from bipnet.service.runtime import Graph
from bipnet.service.session import NEW_ITEM, Event, Session


class Encoded(NamedTuple):
    columns: list[tuple[Any, ...]]  # the events of all the sessions, one field at a time
    edges: Hyperedges
    vectors: Floats  # [event, d]
    repeats: Floats  # [event]
    queries: Floats  # [session, columns of the item embeddings]


class Encoder:
    def __init__(self, bundle: Bundle, catalogued: list[Event]) -> None:
        self._sessions = Graph(bundle.folder / SESSION_ENCODER)
        self._items = Graph(bundle.folder / ITEM_ENCODER)
        self._vectors = bundle.embeddings[:, : bundle.manifest.dimension]
        self._terms, self._catalogued = bundle.terms, catalogued

    def encode(self, sessions: list[Session]) -> Encoded:
        events = [event for session in sessions for event in session.events]
        columns = _, rows, levels, _, _, _ = list(zip(*events, strict=True))
        vectors = self._vectors[np.array(rows)]
        if altered := [
            at
            for at, event in enumerate(events)
            if event is not (usual := self._catalogued[event.row]) and event[1:5] != usual[1:5]
        ]:
            vectors[altered] = self.item_vectors(np.array([events[at][1:5] for at in altered]))

        edges = Hyperedges.of_lengths(np.array([len(session.events) for session in sessions]))
        queries, repeats = self._sessions(
            vectors=vectors,
            levels=np.array(levels),
            owners=edges.owners,
            positions=edges.positions,
            latest=edges.latest,
        )
        return Encoded(columns, edges, vectors, repeats, queries)

    def item_vectors(self, items: Ints) -> Floats:
        """Convolves items over their feature hyperedges, given as [item, (row, level, category, brand)]."""
        rows = items[:, 0]
        terms = self._terms.take(rows, axis=0)
        terms[rows == NEW_ITEM] = 0
        return self._items(terms=terms, features=items[:, 1:])[0]
