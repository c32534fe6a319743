"""Runs the bundle's item encoder, for items that are new or have other features than at the export."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.catalogue import NO_LABEL
from bipnet.bundle.contents import ITEM_ENCODER, Bundle
from bipnet.bundle.price_levels import NO_PRICE
from bipnet.service.runtime import Graph
from bipnet.service.shelf import NEW_ITEM, Event

NONE = np.array([NEW_ITEM, NO_PRICE, NO_LABEL, NO_LABEL])


class ItemEncoder:
    """It reads only the bundle, so any thread may call it."""

    def __init__(self, bundle: Bundle) -> None:
        self._graph, self._bundle = Graph(bundle.folder / ITEM_ENCODER), bundle
        catalogue = bundle.catalogue
        self._biases = bundle.embeddings[:, bundle.manifest.dimension]
        self._sizes = np.array(
            [
                len(catalogue),
                bundle.price_levels.count,
                *(len(each.names) for each in catalogue.labels.values()),
            ]
        )

    def vectors(self, items: Sequence[Event]) -> Floats:
        return self._run(self.hyperedges(items))[1][0]

    def embeddings(self, items: Sequence[Event]) -> Floats:
        """Whole rows of the table: vector, bias and price level."""
        edges = self.hyperedges(items)
        terms, (vectors, *learned) = self._run(edges)
        biases = self._biases[edges[:, 0]]
        if learned:
            biases = np.where(terms.any(axis=(1, 2)), biases, learned[0][:, 0])
        elif (new := edges[:, 0] == NEW_ITEM).any():  # the encoders of formats 1 and 2 give no bias
            biases[new] = self._usual_bias
        levels = np.eye(self._bundle.price_levels.count, dtype=np.float32)[edges[:, 1]]
        return np.concatenate([vectors, biases[:, None], levels], axis=1)

    def hyperedges(self, items: Sequence[Event]) -> Ints:
        """[item, (row, level, category, brand)] as the network reads them: what it has not met is none."""
        edges = np.array([item.hyperedge for item in items])
        return np.where(edges < self._sizes, edges, NONE)

    @cached_property
    def _usual_bias(self) -> float:
        """Only when it is needed, since it reads every page of the table."""
        return float(self._biases[self._bundle.catalogue.popularity > 0].mean())

    def _run(self, edges: Ints) -> tuple[Floats, list[Floats]]:
        terms = self._bundle.terms.take(edges[:, 0], axis=0)
        terms[edges[:, 0] == NEW_ITEM] = 0
        return terms, self._graph(terms=terms, features=edges[:, 1:])
