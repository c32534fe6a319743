from collections import Counter

import numpy as np
import pytest

from bipnet import RequestError
from tests.service.requests import assert_same_answer, ids_of
from tests.shops import ON_SALE, SMALL


@pytest.mark.parametrize("items", [[], ["ghost"], [{"id": "ghost"}]])
def test_nothing_to_go_on_gets_the_items_in_most_sessions(recommender, shop, items):
    lines = set((shop / "events.csv").read_text().splitlines())
    sessions = Counter(line.split(",")[1] for line in lines)
    answer = recommender.recommend(items)
    assert answer["strategy"] == "popular"
    assert [sessions[item] for item in ids_of(answer)] == sorted(
        (sessions[item] for item in ON_SALE), reverse=True
    )[:10]


def test_whole_numbers_are_their_decimal_strings(recommender):
    for seven in (7, 7.0, np.int64(7), np.str_("7")):
        assert_same_answer(recommender.recommend([seven]), recommender.recommend(["7"]))
    assert ids_of(recommender.recommend(["007"])) != ids_of(recommender.recommend(["7"]))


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
    assert ids_of(answer) == ids_of(recommender.recommend(["1004", "1017", "1004"]))


def test_a_no_break_space_in_a_filter_is_a_space(recommender):
    answer = recommender.recommend([], filter={"categories": ["b\u00e4gs\u00a0& more"]})
    assert {item["category"] for item in answer["items"]} == {"b\u00e4gs & more"}


def test_unknown_candidates_are_reported(recommender):
    answer = recommender.recommend(["007"], candidates=["ghost", "1004"])
    assert (ids_of(answer), answer["unknown_candidates"]) == (["1004"], ["ghost"])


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
