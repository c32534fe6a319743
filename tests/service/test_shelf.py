"""Live changes as a recommender sees them, with no server between."""

import os
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bipnet import Recommender, UnknownItemError
from bipnet.bundle.contents import Bundle
from bipnet.bundle.freshness import Freshness
from bipnet.bundle.versions import find_bundle
from bipnet.ingest.log import read_log
from bipnet.ingest.settings import InputSettings
from bipnet.service import retrieval
from bipnet.service.ledger import ADDED, DELETED, Ledger, encode
from bipnet.service.precedence import prevailing
from bipnet.service.stores.interface import Change
from tests.service.requests import assert_same_answer, brands, categories, eligible, ids_of, requests
from tests.shops import KNOWN, LISTINGS, ON_SALE, write_csv

NEW = [f"new-{number}" for number in range(1, 4)]
fields = st.fixed_dictionaries(
    {},
    optional={
        "price": st.none() | st.floats(1, 120),
        "category": st.none() | categories,
        "brand": st.none() | brands,
        "title": st.none() | st.text(max_size=3),
        "available": st.sampled_from([True, False, DELETED]),
    },
)
writes = st.lists(st.tuples(st.sampled_from([*NEW, *KNOWN[:12]]), fields), max_size=12)


def changes(written, start=None):
    start = start or time.time() + 60
    return [
        Change(*encode(item, field, value), int(start * 1e6) + number)
        for number, (item, values) in enumerate(written)
        for field, value in (values | {ADDED: True} if item.startswith("new") else values).items()
    ]


def changed(bundle, written, start=None):
    recommender = Recommender(bundle)
    recommender.take_changes(Ledger(changes(written, start)).records)
    return recommender


@pytest.fixture(scope="module")
def ranked(models):
    return Bundle.open(find_bundle(models))


@pytest.fixture(scope="module", params=["bipnet", "bipnet alone", "hgcc"])
def bundle(request, built):
    bundle = Bundle.open(find_bundle(built(request.param.split()[0])[1]))
    return bundle.without_ranker() if "alone" in request.param else bundle


@settings(max_examples=30)
@given(written=writes, asked=st.lists(requests, min_size=2, max_size=4))
def test_every_answer_shows_the_shop_as_written_one_change_at_a_time_or_all_at_once(bundle, written, asked):
    shop = {item["id"]: item for item in LISTINGS}
    stepwise, ledger = Recommender(bundle), Ledger()
    for change in changes(written):
        stepwise.take_changes(ledger.merge([change]))
        stepwise.recommend(["1100"])  # so that anything it remembers has to be forgotten
    for item, values in written:
        blank = dict.fromkeys(("price", "category", "brand", "title")) | {"id": item, "available": True}
        shop[item] = shop.get(item, blank) | values
    on_sale = {item: listing for item, listing in shop.items() if listing["available"]}

    at_once = changed(bundle, written)
    for request in asked:
        answer = at_once.recommend(**request | {"k": 1000})
        assert sorted(ids_of(answer)) == sorted(eligible(request, on_sale))
        for item in answer["items"]:
            assert all(
                item[name] == shop[item["id"]][name] for name in ("price", "category", "brand", "title")
            )
        assert_same_answer(stepwise.recommend(**request), at_once.recommend(**request))
    assert set(ids_of(at_once.similar("1100", 1000))) == on_sale.keys() - {"1100"}


@pytest.mark.parametrize("most_moved", [0, 1000])
def test_the_best_items_are_exact_with_a_new_finder_and_without(ranked, monkeypatch, most_moved):
    monkeypatch.setattr(retrieval, "FEWEST_MOVED", most_moved)
    random = np.random.default_rng(0)
    written = [(item, {"price": random.uniform(1, 120), "category": "hats"}) for item in [*KNOWN[::2], *NEW]]
    recommender = changed(ranked.without_ranker(), written)
    assert (recommender.shelf.embeddings.moved_count > 100) == bool(most_moved)
    for item in [*KNOWN[::9], *NEW]:
        best, everything = (recommender.recommend([item], k, exclude_seen=False) for k in (5, 1000))
        assert_same_answer(best, everything | {"items": everything["items"][:5]})


def test_a_change_made_during_a_renewal_still_counts(ranked):
    recommender = Recommender(ranked.without_ranker())
    recommender.retriever.begin_renewal()
    finder = recommender.retriever.finder.renewed()
    recommender.take_changes(Ledger(changes([("1101", {"category": "boots"})])).records)
    recommender.retriever.end_renewal(finder)
    assert recommender.shelf.embeddings.recent_rows.tolist() == [ranked.catalogue.row_of["1101"]]


def test_a_live_price_moves_the_level_as_a_price_in_a_request_does(ranked, recommender):
    cheap, dear = (changed(ranked, [("1004", {"price": price})]) for price in (0.01, 1e6))
    assert [each.item("1004")["price_level"] for each in (cheap, dear)] == [1, 4]
    assert cheap.embedding("1004") != dear.embedding("1004")
    described = recommender.recommend([{"id": "1004", "price": 1e6}], explain=True)
    assert_same_answer(dear.recommend(["1004"], explain=True), described)
    assert Recommender(ranked).embedding("1004") == recommender.embedding("1004")


def test_a_new_item_is_scored_as_an_unclicked_one_of_the_export_is(bundle):
    twin = {name: ON_SALE["1401"][name] for name in ("price", "category", "brand")}
    recommender = changed(bundle, [("new-1", twin)])
    answer = recommender.recommend(["1101"], candidates=["1401", "new-1"])["items"]
    assert answer[0]["score"] == pytest.approx(answer[1]["score"], abs=1e-4)


def test_new_items_are_recommended_to_visitors_of_their_category(bundle):
    recommender = changed(
        bundle, [(f"new-{name}", {"category": name, "price": 40}) for name in ("boots", "hats")]
    )
    ranks = {"new-boots": [], "new-hats": []}
    for item in filter(lambda item: item["category"] == "boots", ON_SALE.values()):
        order = ids_of(recommender.recommend([item["id"]], k=1000))
        for name, found in ranks.items():
            found.append(order.index(name))
    assert np.median(ranks["new-boots"]) < 60  # of about 370
    assert np.median(ranks["new-hats"]) > 1.5 * np.median(ranks["new-boots"])


def test_a_deleted_item_is_gone_but_still_understood_in_a_session(ranked, recommender):
    after = changed(ranked, [("1100", {"available": DELETED}), ("1100", {"title": "back?"})])
    for call in (after.item, after.embedding, after.similar):
        with pytest.raises(UnknownItemError):
            call("1100")
    assert ids_of(after.recommend(["1100"])) == ids_of(recommender.recommend(["1100"]))


def test_the_later_of_a_change_and_an_export_wins_but_no_export_restocks(ranked):
    sold_out = next(item["id"] for item in LISTINGS if not item["available"])
    written = [
        ("1004", {"price": 1.5, "available": False}),
        ("1017", {"price": 1.5}),  # the export has no price for it
        (sold_out, {"available": True}),
        ("new-1", {"price": 2}),
    ]
    for start, price in ((1e9, ON_SALE["1004"]["price"]), (time.time() + 60, 1.5)):
        item = changed(ranked, written, start).item
        assert (item("1004")["price"], item("1004")["available"], item("1017")["price"]) == (
            price,
            False,
            1.5,
        )
        assert (item(sold_out)["available"], item("new-1")["available"]) == (start > 1e9, True)


def test_an_addition_holds_only_until_an_item_file_has_a_word_on_the_item(ranked):
    catalogue, freshness = ranked.catalogue, ranked.freshness
    listing = catalogue.copy()
    listing.extend(["new-1"])
    dropped = freshness.after(
        catalogue, Freshness(np.vstack([freshness.times, freshness.times[:1]])), listing
    )
    later = replace(ranked, freshness=freshness.after(catalogue, dropped, catalogue))
    sold_out, only_logged = next(item["id"] for item in LISTINGS if not item["available"]), "1395"
    for item, stays in (("new-1", False), ("new-2", True), (sold_out, False), (only_logged, True)):
        for start in (1e9, time.time() + 60):
            assert changed(later, [(item, {ADDED: True, "price": 2})], start).item(item)["available"] == stays
        assert changed(later, [(item, {"available": True})]).item(item)["available"]


def test_an_exports_data_is_as_old_as_its_file_or_its_event(tmp_path):
    rows = [
        ("session", "item", "time", "price"),
        (1, "a", 1_700_000_000_000, 5),
        (1, "b", 1_700_000_500_000, 6),
    ]
    events = write_csv(tmp_path / "events.csv", rows)
    items = write_csv(tmp_path / "items.csv", [("id", "price"), ("a", 7), ("b", "")])
    os.utime(items, (0, 1_700_001_000))
    live = Ledger(changes([("a", {"price": 9})], start=1_700_000_700)).records["a"]
    as_of = InputSettings(data_time="2023-11-14T22:23:20Z")
    for log, times, holds in (
        (read_log(events), [1_700_000_000, 1_700_000_500], True),
        (read_log(events, items), [1_700_001_000, 1_700_000_500], False),
        (read_log(events, items, as_of), [1_700_000_600, 1_700_000_500], True),
    ):
        assert log.freshness.times[:, 0].tolist() == times
        assert bool(prevailing(live, log.freshness.times[0])) == holds
