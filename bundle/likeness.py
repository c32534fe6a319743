"""How each candidate compares with its session: by the network's vectors, by labels and by price.

Stored rankers were fitted to these numbers. Changing one takes a new bundle format.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Rows
from bipnet.bundle.catalogue import NO_LABEL
from bipnet.bundle.cells import sums
from bipnet.bundle.hypergraph import Hyperedges

Features = dict[str, Floats]
PROBES = "interest score", "price score", "bias", "like the last", "like the one before", "like the session"


class Comparison(NamedTuple):
    edges: Hyperedges
    weights: Floats  # [event] more for later events; a session's add up to 1
    owners: Ints  # [candidate]
    ends: list[int]  # [session] where its candidates end

    def by_network(self, embeddings: Rows, rows: Ints, vectors: Floats, queries: Floats) -> Features:
        edges, dimension = self.edges, vectors.shape[1]
        latest, firsts = edges.latest, edges.firsts
        probes = np.zeros((len(queries), queries.shape[1], len(PROBES)), dtype=np.float32)
        probes[:, : dimension + 1, 0] = queries[:, : dimension + 1]
        probes[:, dimension + 1 :, 1] = queries[:, dimension + 1 :]
        probes[:, dimension, 2] = 1
        probes[:, :dimension, 3] = vectors.take(latest, axis=0)
        probes[:, :dimension, 4] = vectors.take(np.maximum(latest - 1, firsts), axis=0)
        probes[:, :dimension, 5] = np.add.reduceat(vectors * self.weights.astype(np.float32)[:, None], firsts)
        products, nearest = [], []
        for probe, (start, end), first, last in zip(
            probes, pairwise([0, *self.ends]), firsts.tolist(), latest.tolist(), strict=True
        ):
            theirs = embeddings.take(rows[start:end], axis=0)
            products.append(theirs.dot(probe))
            nearest.append((vectors[first : last + 1] @ theirs[:, :dimension].T).max(axis=0))
        features = dict(zip(PROBES, np.concatenate(products).T, strict=True))
        return features | {"like the nearest": np.concatenate(nearest)}

    def by_label(self, kind: str, own: Ints, theirs: Ints, count: int) -> Features:
        cells = self.edges.owners * count + own
        shares = sums(cells, self.weights * (own != NO_LABEL), len(self.ends) * count)
        same = (theirs == own.take(self.edges.latest).take(self.owners)) & (theirs != NO_LABEL)
        return {
            f"{kind} of the last": same,
            f"share of its {kind}": shares.take(self.owners * count + theirs),
        }

    def by_price(self, own_prices: Floats, their_prices: Floats) -> Features:
        """Distances are ratios, so the currency does not matter. An unknown one counts as none."""
        edges, own, priced = self.edges, np.log(own_prices), ~np.isnan(own_prices)
        share = sums(edges.owners, self.weights * priced)
        usual = sums(edges.owners, np.where(priced, self.weights * own, 0)) / np.where(share, share, np.nan)
        above = np.log(their_prices) - np.array([own.take(edges.latest), usual]).take(self.owners, axis=1)
        unknown = np.isnan(above)
        above[unknown] = 0
        return {
            "price above the last": above[0],
            "price above the session": above[1],
            "price distance from the last": abs(above[0]),
            "price distance from the session": abs(above[1]),
            "price of the last": (abs(above[0]) < 1e-9) & ~unknown[0],
            "price unknown": unknown[1],
        }
