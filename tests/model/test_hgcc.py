"""Holds HGCC, uncapped, to Eq. 1 in dense matrices and to its contrastive losses written out."""

import numpy as np
import pytest
import torch

from bipnet import Recommender
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.networks.hgcc import TEMPERATURE
from tests.model.test_equations import CASES, SESSIONS, start
from tests.service.requests import assert_same_answer
from tests.shops import network_alone

H = torch.tensor([[float(item in session) for session in SESSIONS] for item in range(10)])
Q = torch.diag(1 / H.sum(1)) @ H @ torch.diag(1 / H.sum(0)) @ H.T


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_the_convolution_is_equation_1(layers):
    network = start(model="hgcc", layers=layers, residual=0.3, without="cosine").network
    x = initial = network.table("item")[:10]
    for theta in network.filters:
        x = (0.7 * Q @ x + 0.3 * initial) @ theta
    vectors = FrozenNetwork(network).vectors
    torch.testing.assert_close(vectors[:10], x)
    torch.testing.assert_close(vectors[10], x[9])  # no session holds item 10, and item 9 shares its category
    some = np.array([7, 2, 5])
    torch.testing.assert_close(
        network.convolve(some, lambda name, rows: network.table(name)[rows]).items, x[some]
    )


def test_the_joint_loss_adds_both_contrastive_losses():
    def info_nce(firsts, seconds):
        cosines = torch.tensor([[torch.cosine_similarity(a, b, dim=0) for b in seconds] for a in firsts])
        return -(cosines / TEMPERATURE).log_softmax(1).diagonal().mean().item()

    joint, alone = start(model="hgcc", contrastive_weight=0.5), start(model="hgcc", without="contrastive")
    initial, others = joint.network.table("item")[:10].clone(), Q - Q.diagonal().diag()
    neighbours = others / others.sum(1, keepdim=True) @ initial
    nodes = sorted({target for _, target in CASES})
    node_level = info_nce(initial[nodes], neighbours[nodes])
    hyperedge_level = info_nce(
        *([view[session].mean(0) for session, _ in CASES] for view in (initial, neighbours))
    )
    cases = joint.sessions.cases
    assert joint.step(cases) - alone.step(cases) == pytest.approx(
        0.5 * (node_level + hyperedge_level), abs=1e-4
    )
    assert not torch.allclose(joint.network.table("item"), alone.network.table("item"))


def test_it_reads_no_price_and_explains_none(built):
    models = built("hgcc")[1]
    alone = network_alone(models)
    assert_same_answer(alone.recommend([{"id": "1004", "price": 1e6}]), alone.recommend(["1004"]))
    answer = Recommender.load(models).recommend(
        ["1004", {"id": "new", "price": 9, "brand": "acme"}], explain=True
    )
    assert answer["unknown_items"] == ["new"]
    assert answer["explanation"] == {"hyperedges": {"session": ["1004"]}}
    assert answer["items"][0]["explanation"].keys() == {"interest", "ranker"}
