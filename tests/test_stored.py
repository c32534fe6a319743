"""What a released bipnet stored must open in every later one. Never rewrite the files in stored/."""

import json
from pathlib import Path

import pytest

from bipnet import Recommender
from bipnet.bundle.contents import Bundle
from bipnet.bundle.versions import find_bundle
from bipnet.export.job import export_run
from bipnet.model.run import Run
from tests.shops import bipnet, write_csv

STORED = Path(__file__).with_name("stored")


def assert_answers_as_recorded(models, name):
    recommender = Recommender.load(models)
    for recorded in json.loads((STORED / f"answers-{name}.json").read_text(encoding="utf-8")):
        expected = [pytest.approx(item, abs=1e-3) for item in recorded["items"]]
        assert recommender.recommend(**recorded["request"])["items"] == expected


@pytest.mark.parametrize("name", ["1", "2"])
def test_a_stored_bundle_gives_the_same_answers(name):
    assert_answers_as_recorded(STORED / f"models-{name}", name)


@pytest.mark.parametrize("name", ["1", "2", "2-hgcc"])
def test_a_stored_run_exports_to_the_same_answers(tmp_path, name):
    export_run(Run.load(STORED / f"run-{name}"), tmp_path)
    assert_answers_as_recorded(tmp_path, name)


def test_a_bundle_of_format_1_is_evaluated_beside_the_baselines_that_need_no_history(tmp_path):
    first, second = Bundle.open(find_bundle(STORED / "models-1")).catalogue.ids[:2]
    log = write_csv(tmp_path / "test.csv", [("session", "item"), (1, first), (1, second)])
    done = bipnet("evaluate", log, "--models", STORED / "models-1", cwd=tmp_path)
    assert (done.returncode, "S-POP" in done.stdout, "export the log again" in done.stdout) == (0, True, True)
    assert len(list((tmp_path / "reports").iterdir())) == 2
