"""The second stage: the ranker orders a shortlist, and the network's other items follow it."""

from itertools import pairwise

import numpy as np

from bipnet.bundle.contents import RANKER, Bundle
from bipnet.bundle.evidence import FROM_NETWORK
from bipnet.bundle.features import Shortlister, Visits
from bipnet.service.eligibility import Eligible
from bipnet.service.encoding import Encoded
from bipnet.service.finders.interface import Sought
from bipnet.service.retrieval import Ranked, Retriever, Wanted
from bipnet.service.runtime import Graph
from bipnet.service.shelf import NEW_ITEM, Shelf

STEP_DOWN = 0.01  # from the last score of a shortlist to the first after it


class SecondStage:
    def __init__(self, bundle: Bundle, shelf: Shelf, retriever: Retriever) -> None:
        self._retriever, self._ranker = retriever, Graph(bundle.folder / RANKER)
        self._shortlister = Shortlister.of(bundle, shelf.catalogue, shelf.embeddings)

    def rank(self, encoded: Encoded, wanted: list[Wanted]) -> list[Ranked]:
        sought = []
        for session, (allowed, barred), k, seen_allowed in wanted:
            if seen_allowed:  # the session's own items are on the shortlist anyway
                barred = barred + [event.row for event in session.events if event.row != NEW_ITEM]
            sought.append(Sought(Eligible(allowed, barred), max(k, FROM_NETWORK)))
        retrieved = self._retriever.best(encoded.queries, sought)

        _, rows, _, categories, brands, prices = encoded.columns
        visits = Visits(
            encoded.edges,
            np.array(rows),
            np.array(categories),
            np.array(brands),
            np.array(prices),
            encoded.vectors,
            encoded.repeats,
            encoded.queries,
        )
        found = self._shortlister(visits, [each.rows[:FROM_NETWORK] for each in retrieved])
        ends, candidates, features = found[:3]
        lifts = found.lifts(self._ranker(features=features)[0]) if len(candidates) else features[0]
        scores = features[0] + lifts

        answers = []
        for (start, end), (_, eligible, k, _), network in zip(
            pairwise([0, *ends]), wanted, retrieved, strict=True
        ):
            places = start + (-scores[start:end]).argsort(kind="stable")
            places = places[eligible.passes(candidates.take(places))][:k]
            ranked = Ranked(candidates.take(places), scores.take(places), lifts.take(places))
            answers.append(ranked if len(places) == k else _extended(ranked, network, k))
        return answers


def _extended(ranked: Ranked, network: Ranked, k: int) -> Ranked:
    """Adds the network's next items in its own order, so that a larger k only ever adds to an answer."""
    assert ranked.lifts is not None
    rest = np.flatnonzero(~np.isin(network.rows, ranked.rows))[: k - len(ranked.rows)]
    if not len(rest):
        return ranked
    lift = min(ranked.scores[-1] - network.scores[rest[0]] - STEP_DOWN, 0)
    return Ranked(
        np.append(ranked.rows, network.rows[rest]),
        np.append(ranked.scores, network.scores[rest] + lift),
        np.append(ranked.lifts, np.full(len(rest), lift)),
    )
