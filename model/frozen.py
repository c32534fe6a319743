"""A network with the convolution done once over the whole hypergraph, ready to score the catalogue."""

import numpy as np
import torch
from torch import Tensor

from bipnet.bundle.arrays import Ints
from bipnet.bundle.catalogue import FEATURES
from bipnet.bundle.hypergraph import Hyperedges
from bipnet.model.encoder import Intent
from bipnet.model.loss import log_sum
from bipnet.model.network import Network
from bipnet.model.preferences import Edges


def without_events(terms: Tensor) -> Tensor:
    """[item, 1]"""
    return terms.abs().sum((1, 2))[:, None] == 0


class FrozenNetwork:
    @torch.no_grad()
    def __init__(self, network: Network) -> None:
        self.network = network.eval()
        convolved, self.terms, self.item_encoder = network.settle()
        self.vectors, self.level_states = network.item_vectors(convolved.items), convolved.levels
        none = np.zeros(len(self.vectors), dtype=np.int64)
        columns = [network.nodes.features.get(kind, none) for kind in FEATURES]
        self.features = network.tensor(np.stack(columns, axis=1))  # [item, (level, category, brand)]
        self.levels, biases = self.features[:, 0], network.table("bias")
        if network.newcomers is not None:
            new = without_events(self.terms)
            vectors, new_biases = network.embed_newcomers(convolved.items, self.features)
            self.vectors, biases = (
                torch.where(new, vectors, self.vectors),
                torch.where(new, new_biases, biases),
            )
        self.embeddings = network.item_embeddings(self.vectors, biases, self.levels)

    @torch.no_grad()
    def intent(self, items: Ints, edges: Hyperedges) -> Intent:
        rows = self.network.tensor(items)
        intent: Intent = self.network.encoder(
            self.vectors[rows], self.levels[rows], self.level_states, Edges(*map(self.network.tensor, edges))
        )
        return intent

    def scores(self, items: Ints, edges: Hyperedges) -> Tensor:
        """[session, item], before the softmax."""
        intent = self.intent(items, edges)
        scores = intent.queries @ self.embeddings.T
        if self.network.settings.uses("repeats"):
            places = edges.owners * scores.shape[1] + items
            cells, groups = map(self.network.tensor, np.unique(places, return_inverse=True))
            scores.view(-1)[cells] += log_sum(intent.repeats, groups, len(cells))
        return scores
