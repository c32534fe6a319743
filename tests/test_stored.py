"""What a released bipnet stored must open in every later one. Never rewrite the files in stored/."""

import json
import shutil
from pathlib import Path

import pytest

from bipnet import Recommender
from bipnet.bundle.contents import Bundle
from bipnet.bundle.versions import find_bundle
from bipnet.export.gate import judge
from bipnet.export.job import export_run
from bipnet.ingest.log import read_log
from bipnet.model.run import Run
from bipnet.model.trainer import train
from bipnet.service.finders import index
from bipnet.service.ledger import Ledger
from tests.model.test_scaling import assert_same_weights
from tests.service.test_shelf import changes
from tests.shops import SMALL, bipnet, write_csv

STORED = Path(__file__).with_name("stored")


def assert_answers_as_recorded(models, name, **source):
    recommender = Recommender.load(models, **source)
    for recorded in json.loads((STORED / f"answers-{name}.json").read_text(encoding="utf-8")):
        expected = [pytest.approx(item, abs=1e-3) for item in recorded["items"]]
        assert recommender.recommend(**recorded["request"])["items"] == expected


@pytest.mark.parametrize("name", ["1", "2", "3"])
def test_a_stored_bundle_gives_the_same_answers(name):
    assert_answers_as_recorded(STORED / f"models-{name}", name)


def test_a_stored_index_gives_the_answers_of_the_run_that_it_came_from(monkeypatch):
    monkeypatch.setattr(index, "FEW", 0)  # so small a catalogue would be scored without it
    monkeypatch.setattr(index.Search, "_to_read", lambda _, clusters, *__: clusters)
    assert_answers_as_recorded(STORED / "models-4", "3", device="cpu")
    described = Recommender.load(STORED / "models-4", device="cpu").info()
    assert (described["retrieval"], described["demo"]) == ("index", True)


def test_a_stored_unfinished_training_resumes(tmp_path, capsys):
    folder = shutil.copytree(STORED / "unfinished-1", tmp_path / "unfinished")
    log = read_log(folder / "events.csv")
    resumed = train(log, SMALL, unfinished=folder)
    assert "resuming" in capsys.readouterr().err
    assert_same_weights(resumed, train(log, SMALL), 0.01)


@pytest.mark.parametrize("name", ["1", "2", "2-hgcc", "3"])
def test_a_stored_run_exports_to_the_same_answers(tmp_path, name):
    export_run(Run.load(STORED / f"run-{name}"), tmp_path)
    assert_answers_as_recorded(tmp_path, name)


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_stored_changes_give_the_same_answers(request, tmp_path, kind):
    if kind == "sqlite":
        source = {"store": shutil.copytree(STORED / "changes-1-sqlite", tmp_path / "store")}
    else:
        redis = request.getfixturevalue("redis")
        redis.kill()
        shutil.copytree(STORED / "changes-1-redis", redis.folder, dirs_exist_ok=True)
        redis.start()
        source = {"redis_url": redis.url}
    assert_answers_as_recorded(STORED / "models-3", "3-changed", **source)


@pytest.mark.parametrize("name", ["1", "2"])
def test_an_older_bundle_takes_live_changes_and_can_be_judged_against(run, name):
    recommender = Recommender.load(STORED / f"models-{name}")
    moved, sold_out = (item["id"] for item in recommender.recommend([], k=2)["items"])
    written = [("new-1", {"price": 9}), (moved, {"price": 1e6}), (sold_out, {"available": False})]
    recommender.take_changes(Ledger(changes(written)).records)
    offered = {
        item["id"]: item["price"]
        for item in recommender.recommend([moved], 1000, exclude_seen=False)["items"]
    }
    assert (offered["new-1"], offered[moved], sold_out in offered) == (9, 1e6, False)
    assert "it beats popularity" in judge(run, recommender.bundle)


def test_a_stored_list_of_withheld_items_is_obeyed(tmp_path):
    models = shutil.copytree(STORED / "models-3", tmp_path / "models")
    assert Recommender.load(models).item("1004")["available"]
    shutil.copy(STORED / "withheld-1.json", models / "withheld.json")
    assert not Recommender.load(models).item("1004")["available"]


def test_a_bundle_of_format_1_is_evaluated_beside_the_baselines_that_need_no_history(tmp_path):
    first, second = Bundle.open(find_bundle(STORED / "models-1")).catalogue.ids[:2]
    log = write_csv(tmp_path / "test.csv", [("session", "item"), (1, first), (1, second)])
    done = bipnet("evaluate", log, "--models", STORED / "models-1", cwd=tmp_path)
    assert (done.returncode, "S-POP" in done.stdout, "export the log again" in done.stdout) == (0, True, True)
    assert len(list((tmp_path / "reports").iterdir())) == 2
