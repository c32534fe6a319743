"""The ranker's candidates for held-out cases, from a network and counts that have not seen those cases."""

import math
from dataclasses import dataclass

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Mask
from bipnet.bundle.catalogue import FEATURES, Catalogue, Feature
from bipnet.bundle.cells import Ragged, Scored
from bipnet.bundle.evidence import FROM_NETWORK
from bipnet.bundle.features import Shortlister, Visits
from bipnet.bundle.hypergraph import Hyperedges
from bipnet.bundle.standing import fair_lifts
from bipnet.evaluation.trial import Trial
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.settings import TrainingSettings
from bipnet.model.validation import cases_at_once


def ranker_features(catalogue: Catalogue, settings: TrainingSettings) -> tuple[Feature, ...]:
    """Those that the shop has and the settings allow."""
    has = {kind: len(labels.names) > 1 for kind, labels in catalogue.labels.items()}
    has["price"] = not np.isnan(catalogue.prices).all()
    return tuple(feature for feature in FEATURES if has[feature] and settings.uses(feature))


def read_visits(frozen: FrozenNetwork, catalogue: Catalogue, rows: Ints, edges: Hyperedges) -> Visits:
    intent = frozen.intent(rows, edges)
    features = catalogue.categories.codes[rows], catalogue.brands.codes[rows], catalogue.prices[rows]
    read = (each.cpu().numpy() for each in (frozen.vectors[rows], intent.repeats, intent.queries))
    return Visits(edges, rows, *features, *read)


def _retrieve(frozen: FrozenNetwork, visits: Visits) -> list[Ints]:
    """The network's best items that are not in each session."""
    scores = frozen.network.tensor(visits.queries) @ frozen.embeddings.T
    scores[visits.edges.owners, visits.rows] = -math.inf
    best, rows = (each.cpu().numpy() for each in scores.topk(min(FROM_NETWORK, scores.shape[1])))
    return [each[kept] for each, kept in zip(rows, best > -math.inf, strict=True)]


@dataclass(frozen=True)
class Candidates:
    """The shortlists of all the cases of a trial."""

    trial: Trial
    lists: Ragged
    features: Floats  # [candidate, feature], in half precision to save memory
    network_scores: Floats
    standings: Ints

    @classmethod
    def of(cls, trial: Trial, frozen: FrozenNetwork, shortlister: Shortlister) -> "Candidates":
        sizes, rows, features, scores, standings = [], [], [], [], []
        for cases in trial.chunks(cases_at_once(frozen)):
            prefixes = trial.sessions.prefixes(cases, frozen.network.settings.max_length)
            visits = read_visits(frozen, trial.catalogue, *prefixes)
            found = shortlister(visits, _retrieve(frozen, visits))
            sizes.append(np.diff(found.ends, prepend=0))
            rows.append(found.rows)
            features.append(found.features.T.astype(np.float16, order="C"))
            standings.append(found.standings.astype(np.int8))
            scores.append(found.features[0].copy())
        lists = Ragged(np.append(0, np.concatenate(sizes).cumsum()), np.concatenate(rows))
        return cls(trial, lists, np.concatenate(features), np.concatenate(scores), np.concatenate(standings))

    @property
    def owners(self) -> Ints:
        return np.arange(len(self.trial.cases)).repeat(np.diff(self.lists.starts))

    @property
    def is_target(self) -> Mask:
        found: Mask = self.lists.values == self.trial.targets[self.owners]
        return found

    def answers(self, lifts: Floats | None = None) -> Ints:
        """By the network alone, or with a ranker's output."""
        scores = self.network_scores
        if lifts is not None:
            scores = scores + fair_lifts(lifts, scores, self.owners, self.standings)
        return self.trial.answers(
            self.trial.cases, Scored(self.owners, self.lists.values, scores - scores.min())
        )
