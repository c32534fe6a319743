import shutil

import numpy as np
import pytest

from bipnet import Recommender
from bipnet.bundle import contents
from bipnet.bundle.contents import Bundle
from bipnet.bundle.errors import ExportError
from bipnet.bundle.versions import find_bundle
from bipnet.export import job
from bipnet.export.parity import check_parity
from bipnet.export.scorer import write_scorer
from bipnet.ingest.log import read_log
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.run import Run
from bipnet.model.settings import TrainingSettings
from bipnet.model.trainer import train
from bipnet.service.runtime import Graph
from tests.shops import ON_SALE, SMALL, write_csv


def test_a_bundle_is_read_only_and_holds_no_pickle_visitor_or_path(models):
    files = list(find_bundle(models).iterdir())
    assert {path.suffix for path in files} == {".html", ".json", ".npy", ".npz", ".onnx"}
    for path in files:
        assert not path.stat().st_mode & 0o222
        assert not any(text in path.read_bytes() for text in (b"visitor-", b"site-packages", b"events.csv"))
        if path.suffix == ".npy":
            assert np.load(path, allow_pickle=False).size
        if path.suffix == ".npz":
            assert all(array.size for array in np.load(path, allow_pickle=False).values())


@pytest.mark.parametrize(
    ("weight", "part"),
    [
        ("encoder.positions", "session encoder"),  # its last row counts only at the greatest length
        ("convolution.inter.item.merge_own.weight", "encoder"),
        ("bias_table", "scores"),
        ("newcomers.shifts.brand", "encoder"),
        ("last", "ranker"),
    ],
)
def test_parity_notices_a_network_that_differs(run, models, tmp_path, weight, part):
    run.save(tmp_path / "run")
    other = Run.load(tmp_path / "run")
    (other.network.state_dict() | other.ranker.state_dict())[weight][
        0 if weight == "bias_table" else -1 :
    ] += 0.5
    with pytest.raises(ExportError, match=part):
        check_parity(FrozenNetwork(other.network), other.ranker, Bundle.open(find_bundle(models)))


def test_a_failed_export_leaves_the_models_folder_as_it_was(run, models, spare_bundle, monkeypatch):
    spare = spare_bundle.parents[1]
    before = sorted(spare.rglob("*")), (spare / "live").read_text()
    for writer in (
        "write_session_encoder",
        "write_item_encoder",
        "write_ranker",
    ):  # the same files, without the wait
        monkeypatch.setattr(job, writer, lambda _, path: shutil.copy(spare_bundle / path.name, path))
    with monkeypatch.context() as broken:
        broken.setattr(job, "write_scorer", lambda table, *rest: write_scorer(table[::-1], *rest))
        with pytest.raises(ExportError, match="top 20"):
            job.export_run(run, spare)
    assert (sorted(spare.rglob("*")), (spare / "live").read_text()) == before

    assert job.export_run(run, spare) == find_bundle(spare) != spare_bundle
    assert Recommender.load(spare_bundle).version == spare_bundle.name


def test_rough_scores_of_a_query_do_not_depend_on_its_batch(models):
    bundle = Bundle.open(find_bundle(models))
    queries = np.random.default_rng(0).normal(size=(5, bundle.embeddings.shape[1])).astype(np.float32)
    queries[1:] *= 1000
    scorer = Graph(bundle.folder / contents.SCORER)
    assert np.array_equal(scorer(queries=queries)[0][0], scorer(queries=queries[:1])[0][0])


@pytest.mark.parametrize(
    "changes",
    [
        {"max_length": 1},
        {"layers": 2, "heads": 1, "without": "cosine,repeats"},
        {"model": "hgcc", "layers": 2, "without": "price,category"},
    ],
)
def test_the_barest_log_exports_under_unusual_settings(tmp_path, changes):
    rows = [("session", "item"), *((session, item) for session in range(10) for item in "ab")]
    log = read_log(write_csv(tmp_path / "events.csv", rows))
    job.export_run(train(log, TrainingSettings(dimension=8, **changes)), tmp_path / "models")
    answer = Recommender.load(tmp_path / "models").recommend([{"id": "a", "price": 3, "brand": "x"}])
    assert [item["id"] for item in answer["items"]] == ["b"]
    assert not list((tmp_path / "models").rglob(contents.RANKER))


def test_items_that_tie_for_the_shortlist_do_not_fail_the_export(shop, tmp_path):
    # HGCC gives all of a category's unclicked items one vector, and the ranker tells them apart by price.
    unclicked = [(f"new-{number}", 5 + number % 70, "boots") for number in range(800)]
    listed = [(item["id"], item["price"], item["category"]) for item in ON_SALE.values()]
    items = write_csv(tmp_path / "items.csv", [("id", "price", "category"), *listed, *unclicked])
    run = train(read_log(shop / "events.csv", items), SMALL.model_copy(update={"model": "hgcc"}))
    run.network.table("bias")[run.catalogue.popularity == 0] = 0
    assert (job.export_run(run, tmp_path) / contents.RANKER).exists()
