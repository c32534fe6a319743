"""Holds the network, uncapped and without refinements, to Eq. 3-35 written out one node at a time."""

from typing import get_args

import numpy as np
import pytest
import torch

from bipnet.bundle.catalogue import Catalogue
from bipnet.ingest.sessions import Sessions
from bipnet.model.discretisation import fit_price_levels
from bipnet.model.fitting import Fitting
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.nodes import Nodes
from bipnet.model.settings import Refinement, TrainingSettings

SESSIONS = [[0, 1, 2], [2, 3], [4, 0, 4, 5, 6], [7, 8], [1, 8, 3, 3], [9, 2]]  # item 10 has no events
CATALOGUE = Catalogue.from_columns(
    {
        "id": list("abcdefghijk"),
        "title": [None] * 11,
        "price": [1, 2, 3, 9, 20, 4, 5, 30, 8, None, 12],
        "category": list("xxxxxxyyyzz"),
        "brand": list("pqpqrrpqrpq"),
        "available": [True] * 11,
        "popularity": [1] * 11,
    }
)
KINDS = ["item", "price", "category", "brand"]


class Paper:
    def __init__(self, network, levels):
        self.network, self.settings = network, network.settings
        self.w = dict(network.named_parameters())
        self.levels = levels.tolist()
        columns = (
            range(11),
            self.levels,
            CATALOGUE.categories.codes.tolist(),
            CATALOGUE.brands.codes.tolist(),
        )
        features = [set(zip(KINDS, nodes, strict=True)) for nodes in zip(*columns, strict=True)]
        sessions = [{("item", item) for item in session} for session in SESSIONS]
        self.hyperedges = (
            features + sessions + [{("price", self.levels[i]) for i in each} for each in SESSIONS]
        )
        # Categories and brands co-occur when their items do.
        for kind, codes in zip(KINDS[2:], columns[2:], strict=True):
            self.hyperedges += [{(kind, codes[item]) for item in session} for session in SESSIONS]

        self.h = {(kind, n): row for kind in KINDS for n, row in enumerate(network.table(kind))}
        for _ in range(self.settings.layers):
            self.h = {node: self.convolve(node) for node in self.h}

    def adjacent(self, node, kind):
        others = {other for edge in self.hyperedges if node in edge for other in edge} - {node}
        return [self.h[other] for other in sorted(others) if other[0] == kind]

    def convolve(self, node):
        target, v = node[0], self.h[node]
        same = self.adjacent(node, target)
        c = sum(same) / len(same) if same and self.settings.uses("co-occurrence") else 0  # Eq. 3
        others, e = [kind for kind in KINDS if kind != target], {}
        for kind in others:
            # An item's single neighbour gets all the attention, whatever W is.
            w = self.w.get(f"convolution.intra.{kind}_to_{target}.similarity.weight", torch.eye(len(v))).T
            neighbours = self.adjacent(node, kind)
            exps = [torch.exp(v @ w @ neighbour) for neighbour in neighbours]
            e[kind] = sum(
                (x / sum(exps) * n for x, n in zip(exps, neighbours, strict=True)), 0 * v
            )  # Eq. 4-5
        inter = f"convolution.inter.{target}"
        w_a = torch.cat(
            [self.w[f"{inter}.merge_own.weight"], *(self.w[f"{inter}.merge.{k}.weight"] for k in e)], 1
        )
        merged = w_a @ torch.cat([v, *e.values()])  # Eq. 11
        g = {
            kind: torch.tanh(merged + self.w[f"{inter}.gate.{kind}.weight"] @ e[kind]) for kind in e
        }  # Eq. 8-10
        return v + sum(g[kind] * e[kind] for kind in e) + c  # Eq. 7, 13-16

    def positioned(self, part, nodes):
        name = f"encoder.{part}.positioned"
        w = torch.cat([self.w[f"{name}.node.weight"], self.w[f"{name}.position.weight"]], 1)
        positions = self.w["encoder.positions"][: len(nodes)].flip(0)
        joined = [
            torch.cat([self.h[node], position]) for node, position in zip(nodes, positions, strict=True)
        ]
        return torch.stack([torch.tanh(w @ each + self.w[f"{name}.position.bias"]) for each in joined])

    def preferences(self, session):
        def w(name):
            return self.w[f"encoder.{name}"]

        e_p = self.positioned("price", [("price", self.levels[item]) for item in session])  # Eq. 17-18
        projections = (
            w(f"price.{part}.weight").chunk(self.settings.heads) for part in ("query", "key", "value")
        )
        heads = [
            torch.softmax((e_p @ q.T) @ (e_p @ k.T).T / len(q) ** 0.5, dim=1) @ (e_p @ v.T)  # Eq. 19
            for q, k, v in zip(*projections, strict=True)
        ]
        price = torch.cat(heads, 1)[-1]  # Eq. 20-21

        stars = self.positioned("interest", [("item", item) for item in session])  # Eq. 22
        context = w("interest.mean.weight") @ stars.mean(0) + w("interest.mean.bias")
        betas = [
            w("interest.weigh.weight")[0] @ torch.sigmoid(w("interest.each.weight") @ s + context)
            for s in stars
        ]
        interest = sum(
            beta * self.h["item", item] for beta, item in zip(betas, session, strict=True)
        )  # Eq. 23-24

        if not self.settings.uses("gates"):
            return price, interest

        def pair(name, first, second):
            w_1, w_2 = w(f"gates.{name}.weight").chunk(2, dim=1)
            return w_1 @ first + w_2 @ second

        m = torch.tanh(pair("merge", price, interest) + w("gates.merge.bias"))  # Eq. 29
        r_p = torch.sigmoid(pair("keep_price", price, m))  # Eq. 27
        r_i = torch.sigmoid(pair("keep_interest", interest, m))  # Eq. 28
        return r_p * price + (1 - r_p) * interest, r_i * interest + (1 - r_i) * price  # Eq. 25-26

    def probabilities(self, session):
        u_p, u_i = self.preferences(session)
        logits = [
            u_p @ self.h["price", level] + u_i @ self.h["item", i] for i, level in enumerate(self.levels)
        ]
        return torch.stack(logits).softmax(0)  # Eq. 35

    def loss(self, session, target):
        if not self.settings.uses("multi-task"):
            return -self.probabilities(session)[target].log()
        u_p, u_i = self.preferences(session)
        y_i = torch.stack([u_i @ self.h["item", item] for item in range(11)]).softmax(0)  # Eq. 30
        y_p = torch.stack([u_p @ h for node, h in self.h.items() if node[0] == "price"]).softmax(0)  # Eq. 32
        return -y_i[target].log() - y_p[self.levels[target]].log()  # Eq. 31, 33-34


def start(**changes):
    settings = TrainingSettings(
        dimension=8, heads=2, price_levels=3, neighbours=99, window=99, dropout=0, **changes
    )
    sessions = Sessions(np.concatenate(SESSIONS), np.array([len(session) for session in SESSIONS]))
    nodes = Nodes.of(CATALOGUE, fit_price_levels(CATALOGUE, settings), settings)
    fitting = Fitting(nodes, sessions, settings, torch.device("cpu"))
    for values in fitting.network.state_dict().values():
        values.normal_(std=0.2)
    return fitting


CASES = [(session[:end], session[end]) for session in SESSIONS for end in range(1, len(session))]


@pytest.mark.parametrize(
    ("layers", "ablated"),
    [(1, ()), (2, ()), (3, ()), (1, ("co-occurrence",)), (1, ("gates",)), (1, ("multi-task",))],
)
def test_scores_loss_and_gradients_are_the_papers(layers, ablated):
    fitting = start(layers=layers, without=get_args(Refinement) + ablated)
    network, sessions = fitting.network, fitting.sessions
    paper = Paper(network, network.nodes.features["price"])

    scores = FrozenNetwork(network).scores(*sessions.prefixes(sessions.cases, 50))
    expected = torch.stack([paper.probabilities(session) for session, _ in CASES])
    torch.testing.assert_close(scores.softmax(1), expected, atol=1e-5, rtol=1e-3)

    total = sum(paper.loss(session, target) for session, target in CASES)
    gradients = torch.autograd.grad(total, list(paper.w.values()), allow_unused=True, materialize_grads=True)
    assert fitting.step(sessions.cases) == pytest.approx(total.item() / len(CASES), rel=1e-4)
    for (name, weight), gradient in zip(paper.w.items(), gradients, strict=True):
        found = torch.zeros_like(weight) if weight.grad is None else weight.grad
        torch.testing.assert_close(found, gradient, atol=1e-3, rtol=1e-3, msg=name)


def test_with_refinements_training_and_scoring_share_one_distribution():
    fitting = start()
    sessions, frozen = fitting.sessions, FrozenNetwork(fitting.network)
    prefixes, targets = (
        sessions.prefixes(sessions.cases, 50),
        torch.from_numpy(sessions.items[sessions.cases]),
    )
    expected = torch.nn.functional.cross_entropy(frozen.scores(*prefixes), targets)
    expected += torch.nn.functional.cross_entropy(frozen.intent(*prefixes).levels, frozen.levels[targets])
    assert fitting.step(sessions.cases) == pytest.approx(expected.item(), rel=1e-4)
