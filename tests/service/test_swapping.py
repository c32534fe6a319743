import json
import shutil
from pathlib import Path

import pytest

from bipnet import Recommender
from bipnet.bundle import promotion
from bipnet.bundle.versions import VERSIONS, find_bundle
from tests.service.live import eventually, load, replica
from tests.service.requests import assert_same_answer
from tests.shops import KNOWN


@pytest.fixture
def rival(built, spare_models):
    """A second version, which gives other answers."""
    bundle = find_bundle(built("hgcc")[1])
    return shutil.copytree(bundle, spare_models / VERSIONS / bundle.name, copy_function=shutil.copyfile)


def test_promotions_under_load_fail_no_request_and_mix_no_versions(spare_models, spare_bundle, rival):
    asked = [{"items": [item, "new-1"]} for item in KNOWN[:70]]
    with replica(spare_models) as server:
        server.change("1008", available=False)
        server.change("new-1", price=20, category="boots")
        expected = {
            bundle.name: Recommender.load(bundle).recommend_batch(asked) for bundle in (spare_bundle, rival)
        }
        with load(lambda _: server.post("/recommend/batch", json={"requests": asked}).json()) as batches:
            for _ in range(5):
                promotion.promote(spare_models, rival.name)
                eventually(lambda: server.version() == rival.name)
                assert (server.offers("1008"), server.offers("new-1")) == (False, True)
                promotion.roll_back(spare_models)
                eventually(lambda: server.version() == spare_bundle.name)
        workers = [server.metric("model_workers", version=bundle.name) for bundle in (spare_bundle, rival)]
        assert workers == [1, 0]
        # A version that was kept in memory would still have its files mapped.
        eventually(lambda: rival.name not in Path(f"/proc/{server.process.pid}/maps").read_text())

    assert {batch["results"][0]["model_version"] for batch in batches} == expected.keys()
    for batch in batches:
        for answer, right in zip(
            batch["results"], expected[batch["results"][0]["model_version"]], strict=True
        ):
            assert_same_answer(answer, right)


def test_a_damaged_version_leaves_the_old_one_serving(spare_models, spare_bundle, rival, tmp_path):
    promotion.promote(spare_models, rival.name)
    promotion.roll_back(spare_models)
    with (tmp_path / "log").open("w") as log, replica(spare_models, log=log) as server:
        (rival / "scorer.onnx").write_bytes(b"junk")
        (spare_models / "earlier").write_text(spare_bundle.name)
        for failures, pointer in enumerate((rival.name, "nothing")):
            (spare_models / "live").write_text(pointer)
            eventually(lambda failures=failures: server.metric("model_load_failures_total") > failures)
            assert server.recommend(items=["1100"])["model_version"] == spare_bundle.name
    reasons = [json.loads(line).get("reason", "") for line in (tmp_path / "log").read_text().splitlines()]
    assert any("scorer.onnx" in reason for reason in reasons)
    with replica(spare_models) as restarted:
        assert restarted.version() == spare_bundle.name
