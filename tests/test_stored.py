"""What a released bipnet stored must open in every later one. Never rewrite the files in stored/."""

import json
from pathlib import Path

import pytest

from bipnet import Recommender
from bipnet.export.job import export_run
from bipnet.model.run import Run

STORED = Path(__file__).with_name("stored")


def assert_answers_as_recorded(models):
    recommender = Recommender.load(models)
    for recorded in json.loads((STORED / "answers-1.json").read_text(encoding="utf-8")):
        expected = [pytest.approx(item, abs=1e-3) for item in recorded["items"]]
        assert recommender.recommend(**recorded["request"])["items"] == expected


def test_a_bundle_of_format_1_gives_the_same_answers():
    assert_answers_as_recorded(STORED / "models-1")


def test_a_run_of_format_1_exports_to_the_same_answers(tmp_path):
    export_run(Run.load(STORED / "run-1"), tmp_path)
    assert_answers_as_recorded(tmp_path)
