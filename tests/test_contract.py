"""What holds for every network, with the ranker and without. A new network's file joins by being there."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.profiler import ProfilerActivity, profile

from bipnet import Recommender, UnknownItemError
from bipnet.bundle.hypergraph import Hyperedges
from bipnet.export.job import export_run
from bipnet.ingest.sessions import Sessions
from bipnet.model import networks
from bipnet.model.discretisation import fit_price_levels
from bipnet.model.fitting import Fitting
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.nodes import Nodes
from bipnet.model.run import Run
from bipnet.model.settings import TrainingSettings
from bipnet.model.trainer import train
from tests.model.test_discretisation import catalogue_of
from tests.service.requests import assert_same_answer, eligible, ids_of, requests
from tests.shops import KNOWN, ON_SALE, SMALL, network_alone


@pytest.fixture(scope="module", params=networks.names())
def network(request):
    return request.param


@pytest.fixture(scope="module")
def frozen(built, network):
    return FrozenNetwork(built(network)[0].network)


@pytest.fixture(scope="module")
def unranked(built, network):
    return network_alone(built(network)[1])


@pytest.fixture(scope="module", params=["ranker", "no ranker"])
def recommender(request, built, network, unranked):
    return Recommender.load(built(network)[1]) if request.param == "ranker" else unranked


@given(asked=requests)
def test_every_answer_is_exactly_min_k_eligible_distinct_items(recommender, asked):
    answer, allowed = recommender.recommend(**asked), eligible(asked)
    assert len(set(ids_of(answer))) == len(answer["items"]) == min(asked.get("k", 10), len(allowed))
    assert set(ids_of(answer)) <= allowed
    scores = [item["score"] for item in answer["items"]]
    assert scores == sorted(scores, reverse=True)
    for item in answer["items"]:
        assert all(
            item[name] == ON_SALE[item["id"]][name] for name in ("price", "category", "brand", "title")
        )


@given(asked=requests, session=st.lists(st.sampled_from(KNOWN), min_size=1, max_size=SMALL.max_length))
def test_without_a_ranker_the_items_are_the_networks_best_eligible_ones(
    unranked, frozen, log, asked, session
):
    asked, row_of = asked | {"items": session}, log.catalogue.row_of
    rows = np.array([row_of[item] for item in session])
    exact = frozen.scores(rows, Hyperedges.of_lengths(np.array([len(rows)])))[0].tolist()
    best = sorted((exact[row_of[item]] for item in eligible(asked)), reverse=True)[: asked.get("k", 10)]
    answer = unranked.recommend(**asked)
    assert [exact[row_of[item]] for item in ids_of(answer)] == pytest.approx(best, abs=1e-3)
    assert [item["score"] for item in answer["items"]] == pytest.approx(best, abs=1e-3)


@settings(max_examples=50)
@given(batch=st.lists(requests, max_size=6))
def test_an_answer_does_not_depend_on_its_batch(recommender, batch):
    alone = [recommender.recommend(**asked) for asked in batch]
    for one, other in zip(alone * 7, recommender.recommend_batch(batch * 7), strict=True):
        assert_same_answer(one, other)


def test_threads_may_share_a_recommender(recommender):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda item: recommender.recommend([item]), KNOWN))
    assert list(map(ids_of, answers)) == [ids_of(recommender.recommend([item])) for item in KNOWN]


@given(known=st.lists(st.sampled_from(KNOWN), max_size=12), data=st.data())
def test_unknown_ids_are_reported_and_skipped(recommender, known, data):
    mixed = list(known)
    for stranger in ("ghost", "ghost", {"id": "ghost", "brand": "unheard-of"}):
        mixed.insert(data.draw(st.integers(0, len(mixed))), stranger)
    assert_same_answer(
        recommender.recommend(mixed), recommender.recommend(known) | {"unknown_items": ["ghost"]}
    )


@given(session=st.lists(st.sampled_from(KNOWN), min_size=SMALL.max_length + 1, max_size=60))
def test_a_long_session_uses_its_latest_items_and_excludes_them_all(recommender, session):
    latest = session[-SMALL.max_length :]
    assert_same_answer(recommender.recommend(session), recommender.recommend(latest, exclude=session))


def test_a_new_item_is_understood_by_its_features(recommender):
    same_category = []
    for listed in filter(lambda item: item["category"], ON_SALE.values()):
        new = {"id": "new", **{name: listed[name] for name in ("price", "category", "brand")}}
        answer = recommender.recommend([new])
        assert (answer["strategy"], answer["unknown_items"], answer["new_items"]) == ("model", [], ["new"])
        same_category += [item["category"] == new["category"] for item in answer["items"]]
    assert np.mean(same_category) > 0.45  # by chance, 0.25


def test_similar_items_are_the_nearest_vectors_on_sale(recommender, frozen, log):
    row_of = log.catalogue.row_of
    nearness = (frozen.vectors @ frozen.vectors[row_of["1100"]]).tolist()
    nearest = sorted(ON_SALE.keys() - {"1100"}, key=lambda item: -nearness[row_of[item]])
    assert ids_of(recommender.similar(1100, k=7)) == nearest[:7]
    with pytest.raises(UnknownItemError, match="ghost"):
        recommender.similar("ghost")


@given(asked=requests)
def test_a_larger_k_only_adds_to_an_answer(recommender, asked):
    short, long = recommender.recommend(**asked), recommender.recommend(**asked | {"k": 1000})
    assert_same_answer(short, long | {"items": long["items"][: len(short["items"])]})


@given(asked=requests)
def test_explain_changes_no_answer_and_its_parts_add_up(recommender, unranked, asked):
    answer = recommender.recommend(**asked | {"explain": True})
    assert ids_of(answer) == ids_of(recommender.recommend(**asked | {"explain": False}))
    if answer["strategy"] == "model":
        network = {item["id"]: item["score"] for item in unranked.recommend(**asked | {"k": 1000})["items"]}
        for item in answer["items"]:
            parts = item["explanation"]
            assert parts["interest"] + parts.get("price", 0) == pytest.approx(item["score"], abs=1e-4)
            assert item["score"] - parts.get("ranker", 0) == pytest.approx(network[item["id"]], abs=1e-3)
            assert ("ranker" in parts) == (recommender is not unranked)


def test_an_item_without_events_keeps_the_odds_that_the_network_gave_it(recommender, unranked):
    def chance(model, session):
        answer = model.recommend(session, candidates=["1400", "1104", "1108"], k=1000)["items"]
        return next(item["score"] for item in answer if item["id"] == "1400") - np.logaddexp.reduce(
            [item["score"] for item in model.recommend(session, k=50)["items"]]
        )

    assert chance(recommender, ["1100"]) == pytest.approx(chance(unranked, ["1100"]), abs=0.2)


def test_the_next_item_is_learned(recommender):
    # Visitors mostly move on four items at a time.
    pairs = [(str(number), str(number + 4)) for number in range(1010, 1300) if str(number + 4) in ON_SALE]
    assert np.mean([then in ids_of(recommender.recommend([first], k=5)) for first, then in pairs]) > 0.8


def test_a_saved_run_holds_the_same_model(built, network, frozen, tmp_path):
    run = built(network)[0]
    run.save(tmp_path / "run")
    loaded = Run.load(tmp_path / "run")
    assert torch.equal(FrozenNetwork(loaded.network).embeddings, frozen.embeddings)
    for part in ("network", "ranker"):
        torch.testing.assert_close(
            getattr(loaded, part).state_dict(), getattr(run, part).state_dict(), rtol=0, atol=0
        )
    np.testing.assert_equal(vars(loaded.history), vars(run.history))
    assert (loaded.description.metrics, loaded.results) == (run.description.metrics, run.results)


def test_a_step_does_no_more_work_in_a_far_larger_catalogue(network):
    def allocated(items):
        random = np.random.default_rng(0)
        catalogue = catalogue_of(
            random.uniform(1, 99, items).tolist(), [str(row % 20) for row in range(items)]
        )
        sessions = Sessions(random.integers(items, size=4 * items), np.full(items, 4))
        chosen = SMALL.model_copy(update={"negatives": 64, "model": network})
        nodes = Nodes.of(catalogue, fit_price_levels(catalogue, chosen), chosen)
        fitting = Fitting(nodes, sessions, chosen, torch.device("cpu"))
        before = fitting.network.table("item").clone()
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
            fitting.step(sessions.cases[:32])
        assert 0 < (fitting.network.table("item") != before).any(1).sum() < 2500
        return sum(max(event.self_cpu_memory_usage, 0) for event in profiler.events())

    assert allocated(100_000) < 1.15 * allocated(10_000)


THIRD_NETWORK = """
import torch
from bipnet.model.encoder import SessionEncoder
from bipnet.model.loss import item_loss
from bipnet.model.network import Convolved, Network, Settled

class FirstTerm(torch.nn.Module):
    def forward(self, terms, features):
        return terms[:, 0]

class NETWORK(Network):
    FEATURES = ()

    def __init__(self, nodes, hypergraph, settings):
        super().__init__(nodes, hypergraph, settings)
        self.encoder = SessionEncoder(settings, priced=False)
        self.add_table("item", torch.randn(nodes.sizes["item"], settings.dimension) * 0.02)

    @staticmethod
    def build_hypergraph(nodes, sessions, settings):
        return {}

    def convolve(self, items, read):
        return Convolved(read("item", self.tensor(items)), torch.zeros(self.nodes.sizes["price"], 1))

    def loss(self, convolved, intent, cases):
        return item_loss(intent, cases, self.settings)

    def settle(self):
        whole = self.convolve(range(self.nodes.sizes["item"]), lambda name, rows: self.table(name))
        return Settled(whole, whole.items[:, None], FirstTerm())
"""


def test_a_third_network_takes_one_file(log, tmp_path, monkeypatch):
    (tmp_path / "plain.py").write_text(THIRD_NETWORK)
    monkeypatch.setattr(networks, "__path__", [*networks.__path__, str(tmp_path)])
    train(log, TrainingSettings(**SMALL.model_dump() | {"model": "plain"})).save(tmp_path / "run")
    export_run(Run.load(tmp_path / "run"), tmp_path / "models")
    assert "1104" in ids_of(Recommender.load(tmp_path / "models").recommend(["1100"], k=3))
