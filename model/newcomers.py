"""Teaches a trained network to embed items that no session has held, from their features alone."""

import numpy as np
import torch
from torch import Tensor, nn

from bipnet.bundle.arrays import Ints
from bipnet.ingest.sessions import Sessions
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.loss import IMPOSSIBLE
from bipnet.model.network import Network

STEPS = 100
MOST_CASES = 512
MOST_ITEMS = 2048
RATE = 0.007
# An average of items is seldom among the best. With this, new items get about their share of the places.
HEAD_START = 0.5
HIDDEN_SHARE = 0.05  # of categories and brands, so that one which the model has never met is prepared for


def fit_newcomers(network: Network, sessions: Sessions) -> None:
    """Each item, with its ID hidden, should get the chance that the network gives it knowing the ID.

    Only `network.newcomers` changes, so the scores of items with events stay as they were.
    """
    frozen, settings = FrozenNetwork(network), network.settings
    random = np.random.default_rng(settings.seed)
    newcomers = network.add_newcomers()
    nn.init.constant_(newcomers.usual_bias, network.table("bias").mean().item())
    adam = torch.optim.Adam(newcomers.parameters(), RATE, fused=True)
    count = len(frozen.vectors)
    for _ in range(STEPS):
        cases = random.choice(sessions.cases, min(MOST_CASES, len(sessions.cases) // STEPS + 32))
        items = np.sort(random.choice(count, min(MOST_ITEMS, count), replace=False))
        features = frozen.features[items]
        features[:, 1:] *= network.tensor(random.random((len(items), 2)) > HIDDEN_SHARE)
        with torch.no_grad():
            queries, unseen, offsets, chances = _taught(frozen, sessions, cases, items)
            states = frozen.item_encoder(torch.zeros_like(frozen.terms[items]), features)
        embeddings = network.item_embeddings(*network.embed_newcomers(states, features), features[:, 0])
        scores = queries @ embeddings.T - offsets
        # A Poisson loss: it matches the chances themselves, which puts new and known items on one scale.
        loss = (scores.clamp(max=10).exp() * unseen - chances * scores).sum(1).mean()
        adam.zero_grad()
        torch.autograd.backward(loss)
        adam.step()
    nn.init.constant_(newcomers.usual_bias, newcomers.usual_bias.item() + HEAD_START)


def _taught(
    frozen: FrozenNetwork, sessions: Sessions, cases: Ints, items: Ints
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The cases' queries, which items are new to each, the log of its total odds, and each item's chance."""
    own, edges = sessions.prefixes(cases, frozen.network.settings.max_length)
    queries = frozen.intent(own, edges).queries
    places = items.searchsorted(own).clip(max=len(items) - 1)
    drawn = items[places] == own
    scores = queries @ frozen.embeddings[items].T
    offsets = scores.logsumexp(1, keepdim=True)
    scores[edges.owners[drawn], places[drawn]] = IMPOSSIBLE
    return queries, scores > IMPOSSIBLE, offsets, (scores - offsets).exp()
