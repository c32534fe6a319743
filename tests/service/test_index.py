"""A bundle with an index, held to the exact scan."""

from argparse import Namespace

import numpy as np
import psutil
import pytest

from bipnet import BipnetError, Recommender, check_command
from bipnet.bundle.contents import INDEX, SCORER, Bundle
from bipnet.bundle.versions import find_bundle
from bipnet.configuration import Configuration
from bipnet.export import index
from bipnet.service.finders.exact import ExactFinder
from bipnet.service.finders.index import IndexFinder
from bipnet.service.ledger import Ledger
from tests.service.live import replica
from tests.service.requests import ids_of
from tests.service.test_shelf import changes


@pytest.fixture(scope="module")
def bundle(indexed_models):
    return Bundle.open(find_bundle(indexed_models))


@pytest.fixture
def pair(bundle):
    return Recommender(bundle), Recommender(bundle, ExactFinder)


def recall(pair, **fields):
    """Also holds every answer to its full length, and its scores to the exact ones."""
    asked = [{"items": [item], "k": 20, **fields} for item in pair[0].bundle.catalogue.ids[:4000:40]]
    hits = []
    for request, ours, exact in zip(asked, *(each.recommend_batch(asked) for each in pair), strict=True):
        assert len(set(ids_of(ours))) == len(exact["items"]) > 0
        rescored = pair[1].recommend(**request | {"candidates": ids_of(ours)})["items"]
        assert [item["score"] for item in ours["items"]] == pytest.approx(
            [item["score"] for item in rescored], abs=1e-4
        )
        hits += [item["score"] >= exact["items"][-1]["score"] - 1e-4 for item in ours["items"]]
    return np.mean(hits)


def test_export_measures_the_index_and_the_service_uses_it(bundle, pair):
    figures = bundle.manifest.metrics["index"]
    assert (figures["recall"] >= 0.98, figures["share_read"] < 0.5) == (True, True)
    assert [(bundle.folder / name).exists() for name in (INDEX, SCORER)] == [True, False]
    assert pair[0].info()["retrieval"] == "index"
    assert recall(pair) > 0.97


@pytest.mark.parametrize("share", [0.002, 0.1, 0.3, 0.9])
def test_a_filter_of_any_width_gets_its_best_items(bundle, pair, share):
    catalogue = bundle.catalogue
    assert recall(pair, filter={"min_price": float(np.quantile(catalogue.prices, 1 - share))}) > 0.96
    categories = catalogue.categories.names[1:]
    assert recall(pair, filter={"categories": categories[: 1 + int(share * len(categories))]}) > 0.96
    assert recall(pair, candidates=catalogue.ids[: int(share * 5000)]) > 0.96


@pytest.mark.parametrize("count", [300, 9000])
def test_sold_out_moved_and_new_items_stay_right(bundle, pair, count):
    popular = [bundle.catalogue.ids[row] for row in pair[0].shelf.by_popularity[:count]]
    category = bundle.catalogue.categories.names[1]
    written = [(item, {"available": False}) for item in popular[::2]]
    written += [(item, {"category": category, "price": 5}) for item in [*popular[1::2], "new-1"]]
    for each in pair:
        each.take_changes(Ledger(changes(written)).records)
    assert (pair[0].shelf.embeddings.moved_count == 0) == (count == 9000)  # many are put into the index
    assert recall(pair) > 0.96
    assert not set(ids_of(pair[0].recommend(popular[:1], 1000))) & set(popular[::2])
    ours, exact = (each.recommend(["new-1"], 1000, exclude_seen=False) for each in pair)
    assert ("new-1" in ids_of(ours), "new-1" in ids_of(exact)) == (True, True)


def test_no_index_is_written_that_would_read_much_of_the_catalogue(spare_bundle):
    assert index.write_index(Bundle.open(spare_bundle)) is None
    assert not (spare_bundle / INDEX).exists()


def test_workers_map_the_same_files(indexed_models, bundle, tmp_path):
    with replica(indexed_models, "--store", tmp_path) as server:
        assert len(server.recommend(items=bundle.catalogue.ids[:2])["items"]) == 10
        maps = {each.path: each for each in psutil.Process(server.process.pid).memory_maps()}
    for name in (INDEX, "item_embeddings.npy"):
        assert (maps[str(bundle.folder / name)].rss > 0, maps[str(bundle.folder / name)].anonymous) == (
            True,
            0,
        )


def test_the_check_passes_a_sound_index_and_fails_one_that_misses(indexed_models, monkeypatch):
    monkeypatch.setattr(check_command, "ROUNDS", 1)
    monkeypatch.setattr(check_command, "SESSIONS", 64)
    configuration = Configuration(Namespace(models=indexed_models, device="cpu", config=None))
    check_command.run(configuration)
    shortlists = IndexFinder.shortlists
    monkeypatch.setattr(IndexFinder, "shortlists", lambda *given: [rows[1::2] for rows in shortlists(*given)])
    with pytest.raises(BipnetError, match="found under 98%"):
        check_command.run(configuration)
