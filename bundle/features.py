"""The ranker's candidates and their features, the same in training as in serving.

Stored rankers were fitted to these numbers. Changing one takes a new bundle format.
"""

from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Rows
from bipnet.bundle.catalogue import Catalogue, Feature
from bipnet.bundle.cells import sums
from bipnet.bundle.contents import Bundle
from bipnet.bundle.evidence import gather_evidence, recency
from bipnet.bundle.habits import habits
from bipnet.bundle.history import ITEM_COUNTS, History
from bipnet.bundle.hypergraph import Hyperedges
from bipnet.bundle.likeness import Comparison, Features
from bipnet.bundle.standing import SEEN, TRIED, UNTRIED, fair_lifts


class Visits(NamedTuple):
    """Sessions as the network read them."""

    edges: Hyperedges
    rows: Ints  # [event]; -1 for an item that the catalogue lacks
    categories: Ints  # [event]
    brands: Ints  # [event]
    prices: Floats  # [event]
    vectors: Floats  # [event, d]
    repeats: Floats  # [event] the network's bonus
    queries: Floats  # [session, columns of the item embeddings]


class Shortlists(NamedTuple):
    """The candidates of several sessions, end to end."""

    ends: list[int]  # [session]
    rows: Ints  # [candidate]
    features: Floats  # [feature, candidate]; the first is the network's score
    names: list[str]
    owners: Ints  # [candidate]
    standings: Ints  # [candidate]

    def lifts(self, proposed: Floats) -> Floats:
        """What to add to the network's scores, given the ranker's output."""
        return fair_lifts(proposed, self.features[0], self.owners, self.standings)


class Shortlister:
    def __init__(
        self,
        catalogue: Catalogue,
        history: History,
        embeddings: Rows,
        uses: Collection[Feature],
        rewards_repeats: bool,
    ) -> None:
        self._history, self._embeddings, self._uses = history, embeddings, uses
        self._catalogue, self._rewards_repeats = catalogue, rewards_repeats
        self._added = np.array(list(ITEM_COUNTS.values()), dtype=np.float32)
        self._average_counts = np.log(history.item_counts + self._added).mean(axis=0, dtype=np.float64)

    @classmethod
    def of(cls, bundle: Bundle, catalogue: Catalogue, embeddings: Rows) -> Self:
        uses = bundle.manifest.ranker_features
        assert bundle.history is not None and uses is not None
        return cls(catalogue, bundle.history, embeddings, uses, bundle.manifest.rewards_repeats)

    def __call__(self, visits: Visits, retrieved: list[Ints]) -> Shortlists:
        """`retrieved` holds, for each session, the network's best items that are not in it."""
        edges, known = visits.edges, visits.rows >= 0
        owners, rows, counts, event_places = gather_evidence(
            self._history,
            edges.owners[known],
            visits.rows[known],
            edges.positions[known],
            retrieved,
            len(self._catalogue),
        )
        counts |= habits(edges.owners[known], event_places, edges.positions[known], len(rows))
        ends = np.bincount(owners, minlength=len(retrieved)).cumsum().tolist()
        weights = recency(edges.positions)
        weights /= sums(edges.owners, weights).take(edges.owners)
        compared = Comparison(edges, weights, owners, ends)

        network = compared.by_network(self._embeddings, rows, visits.vectors, visits.queries)
        bonus = np.zeros(len(rows))
        if self._rewards_repeats:
            bonuses = sums(event_places, np.exp(visits.repeats[known].clip(-50, 50)))
            bonus[event_places] = np.log(bonuses.take(event_places))
        score = network["interest score"] + network["price score"] + bonus
        features = {"score": score, "repeat bonus": bonus, **network}
        features |= zip(counts, np.log1p(np.array(list(counts.values()), dtype=np.float32)), strict=True)
        features |= zip(ITEM_COUNTS, self._counts_of(rows).T, strict=True)
        seen = counts["repeats"] > 0
        of_sessions = self._sessions(visits, weights, sums(owners, seen, len(ends)))
        # How strong the other new items are: the same score means less among better rivals.
        for name, strengths in (
            ("score", np.exp(score.astype(np.float64).clip(-50, 50))),
            ("neighbours", counts["neighbours"]),
        ):
            of_sessions[f"rivals' {name}"] = np.log(sums(owners, strengths * ~seen, len(ends)) + 1e-3)
        spread = np.array(list(of_sessions.values()), dtype=np.float32).take(owners, axis=1)
        features |= zip(of_sessions, spread, strict=True)

        for (kind, labels), own in zip(
            self._catalogue.labels.items(), (visits.categories, visits.brands), strict=True
        ):
            if kind in self._uses:
                features |= compared.by_label(kind, own, labels.codes.take(rows), len(labels.names))
        if "price" in self._uses:
            features |= compared.by_price(visits.prices, self._catalogue.prices.take(rows))
        tried = (features["sessions"] > 0) & (rows < len(self._history))
        standings = np.where(seen, SEEN, np.where(tried, TRIED, UNTRIED))
        values = np.array(list(features.values()), dtype=np.float32)
        return Shortlists(ends, rows, values, list(features), owners, standings)

    def _counts_of(self, rows: Ints) -> Floats:
        """A new item is taken to be an average one."""
        counts: Floats = np.log(self._history.item_counts.take(rows, axis=0, mode="clip") + self._added)
        counts[(rows < 0) | (rows >= len(self._history))] = self._average_counts
        return counts

    def _sessions(self, visits: Visits, weights: Floats, distinct: Floats) -> Features:
        edges, lengths = visits.edges, np.bincount(visits.edges.owners)
        counts = self._counts_of(visits.rows)
        is_last = visits.rows == visits.rows.take(edges.latest).take(edges.owners)
        moves = (visits.rows[1:] != visits.rows[:-1]) & (edges.owners[1:] == edges.owners[:-1])
        means = np.add.reduceat(counts * weights[:, None], edges.firsts).T
        return {
            "session length": np.log(lengths),
            "distinct share": distinct / lengths,
            "sessions of the last": counts[edges.latest, 0],
            "share of moves": sums(edges.owners[1:], moves, len(lengths)) / lengths,
            "repeats of the last": np.log(sums(edges.owners, is_last)),
            **{f"session's {name}": values for name, values in zip(ITEM_COUNTS, means, strict=True)},
        }
