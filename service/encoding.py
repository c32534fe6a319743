"""Runs the bundle's session encoder."""

from typing import Any, NamedTuple

import numpy as np

from bipnet.bundle.arrays import Floats
from bipnet.bundle.contents import SESSION_ENCODER, Bundle
from bipnet.bundle.hypergraph import Hyperedges
from bipnet.service.item_encoding import ItemEncoder
from bipnet.service.runtime import Graph
from bipnet.service.session import Session
from bipnet.service.shelf import NEW_ITEM, Shelf


class Encoded(NamedTuple):
    columns: list[tuple[Any, ...]]  # the events of all the sessions, one field at a time
    edges: Hyperedges
    vectors: Floats  # [event, d]
    repeats: Floats  # [event]
    queries: Floats  # [session, columns of the item embeddings]


class Encoder:
    def __init__(self, bundle: Bundle, shelf: Shelf) -> None:
        self._sessions, self.items = Graph(bundle.folder / SESSION_ENCODER), ItemEncoder(bundle)
        self._shelf, self._dimension = shelf, bundle.manifest.dimension

    def encode(self, sessions: list[Session]) -> Encoded:
        events = [event for session in sessions for event in session.events]
        columns = _, rows, levels, _, _, _ = list(zip(*events, strict=True))
        vectors = self._shelf.embeddings.take(np.array(rows))[:, : self._dimension].copy()
        shelved = self._shelf.events
        if any(session.described for session in sessions) and (
            altered := [
                at
                for at, event in enumerate(events)
                if event.row == NEW_ITEM or event.hyperedge != shelved[event.row].hyperedge
            ]
        ):
            vectors[altered] = self.items.vectors([events[at] for at in altered])

        edges = Hyperedges.of_lengths(np.array([len(session.events) for session in sessions]))
        queries, repeats = self._sessions(
            vectors=vectors,
            levels=np.array(levels),
            owners=edges.owners,
            positions=edges.positions,
            latest=edges.latest,
        )
        return Encoded(columns, edges, vectors, repeats, queries)
