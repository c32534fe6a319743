"""The GPU's binding and bucketing. Without a GPU, the same code runs on the CPU provider."""

import shutil
import threading
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bipnet import BipnetError, Recommender
from bipnet.bundle.contents import Bundle
from bipnet.bundle.promotion import promote
from bipnet.bundle.versions import VERSIONS, find_bundle
from bipnet.service import retrieval
from bipnet.service.finders import choice, resident
from bipnet.service.finders.accelerator import Accelerator, BoundRun, cuda
from bipnet.service.finders.choice import choose_device
from bipnet.service.finders.exact import ExactFinder
from bipnet.service.finders.resident import ResidentFinder
from bipnet.service.ledger import Ledger
from bipnet.service.shelf import Shelf
from tests.service.live import eventually, load, replica
from tests.service.requests import assert_same_answer, ids_of, requests
from tests.service.test_shelf import changes, writes
from tests.shops import KNOWN, bipnet

HAS_CUDA = choose_device("auto").device == "cuda"
without_cuda = pytest.mark.skipif(HAS_CUDA, reason="needs a machine without CUDA")


@pytest.fixture(scope="module")
def accelerator():
    return cuda() if HAS_CUDA else Accelerator("cpu", "CPUExecutionProvider")


@pytest.fixture(scope="module")
def bundle(models):
    return Bundle.open(find_bundle(models))


def on_both(accelerator, bundle):
    return Recommender(bundle, partial(ResidentFinder.checked, accelerator)), Recommender(bundle, ExactFinder)


def assert_agree(pair, asked):
    for ours, exact in zip(*(each.recommend_batch(asked) for each in pair), strict=True):
        assert_same_answer(ours, exact)


@pytest.fixture(scope="module")
def pair(accelerator, bundle):
    return on_both(accelerator, bundle.without_ranker())


@settings(max_examples=60)
@given(written=writes, asked=st.lists(requests, min_size=1, max_size=12))
def test_answers_are_exact_through_live_changes(pair, written, asked):
    for each in pair:
        each.take_changes(Ledger(changes(written)).records)
    assert_agree(pair, asked)


@pytest.mark.parametrize("k", [1, 100, 1000])
def test_every_bucket_is_exact_on_a_catalogue_of_several_parts(accelerator, indexed_models, monkeypatch, k):
    monkeypatch.setattr(resident, "PART", 5000)
    pair = on_both(accelerator, bundle := Bundle.open(find_bundle(indexed_models)))
    ids = bundle.catalogue.ids
    assert pair[0].info()["retrieval"] == "fp16 scan"
    for size in (1, 2, 9, 33):
        assert_agree(pair, [{"items": [item], "k": k} for item in ids[:size]])
    for barred in (480, 3000):
        assert_agree(pair, [{"items": ids[:1], "k": k, "exclude": ids[:barred]}])


def test_the_device_gets_the_items_that_have_moved(accelerator, bundle, monkeypatch):
    monkeypatch.setattr(retrieval, "FEWEST_MOVED", 0)
    pair = on_both(accelerator, bundle.without_ranker())
    for each in pair:
        each.take_changes(Ledger(changes([(item, {"category": "hats"}) for item in KNOWN[::2]])).records)
    assert pair[0].shelf.embeddings.moved_count == 0
    assert_agree(pair, [{"items": [item], "k": 3} for item in KNOWN[::7]])


def test_half_precision_is_given_up_where_it_loses_items(accelerator, bundle):
    shelf = Shelf(bundle)
    shelf.embeddings.exported[:, bundle.manifest.dimension] += 30_000  # fp16 counts in steps of 16 there
    assert ResidentFinder.checked(accelerator, bundle, shelf).method == "fp32 scan"


def test_one_thread_runs_a_fixed_set_of_shapes(accelerator, bundle, monkeypatch):
    calls, run = [], BoundRun.__call__
    recommender, _ = on_both(accelerator, bundle)
    monkeypatch.setattr(BoundRun, "__init__", None)  # nothing is recorded while serving
    monkeypatch.setattr(BoundRun, "__call__", lambda self: calls.append(threading.get_ident()) or run(self))
    for size in np.random.default_rng(0).integers(1, 40, 6).tolist():
        asked = [{"items": [item], "k": size * 9} for item in KNOWN[:size]]
        thread = threading.Thread(target=recommender.recommend_batch, args=[asked])
        thread.start()
        thread.join()
    assert len(calls) >= 6
    assert set(calls) == {accelerator.call(threading.get_ident)}


def test_a_device_that_gives_wrong_items_is_never_served_from(accelerator, models, monkeypatch, caplog):
    monkeypatch.setattr(choice, "cuda", lambda: accelerator)
    monkeypatch.setattr(Accelerator, "upload", _reversing(Accelerator.upload))
    with pytest.raises(BipnetError, match="does not find the items"):
        Recommender.load(models, device="cuda")
    assert Recommender.load(models).info()["retrieval"] == "int8 scan"
    assert "so the CPU will" in caplog.text


def _reversing(upload):
    return lambda self, values: upload(self, values[::-1].copy())


@without_cuda
def test_asking_for_cuda_without_it_fails_loudly(models, tmp_path):
    with pytest.raises(BipnetError, match="CUDA"):
        Recommender.load(models, device="cuda")
    for command in ("serve", "--port", 0), ("check",):
        done = bipnet(*command, "--models", models, "--device", "cuda")
        assert (done.returncode, "--device cuda" in done.stderr, "Traceback" in done.stderr) == (
            1,
            True,
            False,
        )


def test_a_server_names_its_device_and_takes_changes_and_versions_there(spare_models, built, tmp_path):
    device = "cuda" if HAS_CUDA else "cpu"
    with (tmp_path / "log").open("w") as log, replica(spare_models, log=log) as server:
        assert server.get("/model").json()["device"] == device
        best = ids_of(server.recommend(items=["1100"]))[0]
        server.change(best, available=False)
        other = find_bundle(built("hgcc")[1])
        shutil.copytree(other, spare_models / VERSIONS / other.name)
        with load(lambda _: server.recommend(items=["1100"])) as answers:
            promote(spare_models, other.name)
            eventually(lambda: answers and answers[-1]["model_version"] == other.name)
        assert all(len(answer["items"]) == 10 and best not in ids_of(answer) for answer in answers)
        assert server.get("/model").json()["device"] == device
    assert "chose a device" in (tmp_path / "log").read_text()
