from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bipnet import RequestError, UnknownItemError
from bipnet.bundle.hypergraph import Hyperedges
from bipnet.model.frozen import FrozenNetwork
from tests.service.requests import assert_same_answer, eligible, requests
from tests.shops import KNOWN, ON_SALE, SMALL


def ids(answer):
    return [item["id"] for item in answer["items"]]


@pytest.fixture(scope="module")
def frozen(run):
    return FrozenNetwork(run.network, run.graph)


@given(asked=requests)
def test_every_answer_is_exactly_min_k_eligible_distinct_items(recommender, asked):
    answer, allowed = recommender.recommend(**asked), eligible(asked)
    assert len(set(ids(answer))) == len(answer["items"]) == min(asked.get("k", 10), len(allowed))
    assert set(ids(answer)) <= allowed
    scores = [item["score"] for item in answer["items"]]
    assert scores == sorted(scores, reverse=True)
    for item in answer["items"]:
        assert all(
            item[name] == ON_SALE[item["id"]][name] for name in ("price", "category", "brand", "title")
        )


@given(asked=requests, session=st.lists(st.sampled_from(KNOWN), min_size=1, max_size=SMALL.max_length))
def test_the_items_are_the_networks_best_eligible_ones(recommender, frozen, log, asked, session):
    asked, row_of = asked | {"items": session}, log.catalogue.row_of
    rows = np.array([row_of[item] for item in session])
    exact = frozen.scores(rows, Hyperedges.of_lengths(np.array([len(rows)])))[0].tolist()
    best = sorted((exact[row_of[item]] for item in eligible(asked)), reverse=True)[: asked.get("k", 10)]
    answer = recommender.recommend(**asked)
    assert [exact[row_of[item]] for item in ids(answer)] == pytest.approx(best, abs=1e-3)
    assert [item["score"] for item in answer["items"]] == pytest.approx(best, abs=1e-3)


@given(batch=st.lists(requests, max_size=6))
def test_an_answer_does_not_depend_on_its_batch(recommender, batch):
    alone = [recommender.recommend(**asked) for asked in batch]
    for one, other in zip(alone * 7, recommender.recommend_batch(batch * 7), strict=True):
        assert_same_answer(one, other)


def test_threads_may_share_a_recommender(recommender):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda item: recommender.recommend([item]), KNOWN))
    assert list(map(ids, answers)) == [ids(recommender.recommend([item])) for item in KNOWN]


@given(known=st.lists(st.sampled_from(KNOWN), max_size=12), data=st.data())
def test_unknown_ids_are_reported_and_skipped(recommender, known, data):
    mixed = list(known)
    for stranger in ("ghost", "ghost", {"id": "ghost", "brand": "unheard-of"}):
        mixed.insert(data.draw(st.integers(0, len(mixed))), stranger)
    assert_same_answer(
        recommender.recommend(mixed), recommender.recommend(known) | {"unknown_items": ["ghost"]}
    )


@pytest.mark.parametrize("items", [[], ["ghost"], [{"id": "ghost"}]])
def test_nothing_to_go_on_gets_the_items_in_most_sessions(recommender, shop, items):
    lines = set((shop / "events.csv").read_text().splitlines())
    sessions = Counter(line.split(",")[1] for line in lines)
    answer = recommender.recommend(items)
    assert answer["strategy"] == "popular"
    assert [sessions[item] for item in ids(answer)] == sorted(
        (sessions[item] for item in ON_SALE), reverse=True
    )[:10]


@given(session=st.lists(st.sampled_from(KNOWN), min_size=SMALL.max_length + 1, max_size=60))
def test_a_long_session_uses_its_latest_items_and_excludes_them_all(recommender, session):
    latest = session[-SMALL.max_length :]
    assert_same_answer(recommender.recommend(session), recommender.recommend(latest, exclude=session))


def test_whole_numbers_are_their_decimal_strings(recommender):
    for seven in (7, 7.0, np.int64(7), np.str_("7")):
        assert_same_answer(recommender.recommend([seven]), recommender.recommend(["7"]))
    assert ids(recommender.recommend(["007"])) != ids(recommender.recommend(["7"]))


def test_a_new_item_is_understood_by_its_features(recommender):
    same_category = []
    for listed in filter(lambda item: item["category"], ON_SALE.values()):
        new = {"id": "new", **{name: listed[name] for name in ("price", "category", "brand")}}
        answer = recommender.recommend([new])
        assert (answer["strategy"], answer["unknown_items"], answer["new_items"]) == ("model", [], ["new"])
        same_category += [item["category"] == new["category"] for item in answer["items"]]
    assert np.mean(same_category) > 0.45  # by chance, 0.25


def test_a_price_in_a_request_counts_there_and_nowhere_else(recommender):
    before = recommender.recommend(["1004"], explain=True)
    assert_same_answer(
        recommender.recommend([{"id": "1004", "price": ON_SALE["1004"]["price"]}], explain=True), before
    )
    cheap, dear = (
        recommender.recommend([{"id": "1004", "price": price}], explain=True) for price in (0.01, 1e6)
    )
    assert [each["explanation"]["hyperedges"]["price"] for each in (cheap, dear)] == [
        [1],
        [SMALL.price_levels],
    ]
    assert cheap["items"][0]["score"] != dear["items"][0]["score"]
    assert_same_answer(recommender.recommend(["1004"], explain=True), before)


def test_explain_splits_each_score_and_shows_the_hyperedges(recommender):
    answer = recommender.recommend(["1004", "ghost", "1017", "1004"], explain=True)
    chances = {share["level"]: share["probability"] for share in answer["explanation"]["price_levels"]}
    assert sum(chances.values()) == pytest.approx(1, abs=1e-5)
    for item in answer["items"]:
        parts = item["explanation"]
        assert parts["interest"] + parts["price"] == pytest.approx(item["score"])
        assert np.exp(parts["price"]) == pytest.approx(chances[parts["price_level"]])
    edges = answer["explanation"]["hyperedges"]
    assert edges["session"] == ["1004", "1017", "1004"]
    assert edges["price"][1] is None
    assert [(edge["id"], edge["category"]) for edge in edges["features"]] == [
        ("1004", "boots"),
        ("1017", "hats"),
    ]
    assert ids(answer) == ids(recommender.recommend(["1004", "1017", "1004"]))


def test_a_no_break_space_in_a_filter_is_a_space(recommender):
    answer = recommender.recommend([], filter={"categories": ["b\u00e4gs\u00a0& more"]})
    assert {item["category"] for item in answer["items"]} == {"b\u00e4gs & more"}


def test_unknown_candidates_are_reported(recommender):
    answer = recommender.recommend(["007"], candidates=["ghost", "1004"])
    assert (ids(answer), answer["unknown_candidates"]) == (["1004"], ["ghost"])


def test_similar_items_are_the_nearest_vectors_on_sale(recommender, frozen, log):
    row_of = log.catalogue.row_of
    nearness = (frozen.vectors @ frozen.vectors[row_of["1100"]]).tolist()
    nearest = sorted(ON_SALE.keys() - {"1100"}, key=lambda item: -nearness[row_of[item]])
    assert ids(recommender.similar(1100, k=7)) == nearest[:7]
    with pytest.raises(UnknownItemError, match="ghost"):
        recommender.similar("ghost")


@pytest.mark.parametrize(
    ("asked", "field"),
    [
        ({"items": "007"}, "items"),
        ({"items": [True]}, "items.0"),
        ({"items": [1.5]}, "items.0"),
        ({"items": [10**5000]}, "items.0"),
        ({"items": ["\ud800"]}, "items.0"),
        ({"items": [], "k": 0}, "k"),
        ({"items": [], "filter": {"min_price": float("nan")}}, "filter.min_price"),
    ],
)
def test_a_bad_call_names_the_field(recommender, asked, field):
    with pytest.raises(RequestError, match=f"^{field}: "):
        recommender.recommend(**asked)
