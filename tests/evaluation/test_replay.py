import math
from string import ascii_lowercase

import numpy as np
import pytest

from bipnet.bundle.errors import DataError
from bipnet.evaluation.baselines import answer_baselines
from bipnet.evaluation.bootstrap import Bootstrap
from bipnet.evaluation.replay import evaluate, trial_of
from bipnet.evaluation.table import format_results
from bipnet.ingest.log import read_log
from bipnet.model.history import count_history
from tests.model.test_discretisation import levels_of
from tests.shops import write_csv

PRICES = {"a": 10, "b": 20, "c": 60}


def alphabetical(requests):
    return [
        {"items": [{"id": item} for item in "abcd" if not (asked["exclude_seen"] and item in asked["items"])]}
        for asked in requests
    ]


def log_of(tmp_path, *sessions):
    rows = [(number, item, PRICES.get(item)) for number, session in enumerate(sessions) for item in session]
    return read_log(write_csv(tmp_path / "test.csv", [("session", "item", "price"), *rows]))


def results_of(catalogue, log):
    return evaluate(alphabetical, log, trial_of(log, catalogue, levels_of(catalogue, 2)), None)


def test_every_prefix_is_a_case_and_an_unknown_target_is_a_miss(tmp_path):
    # Ranks with seen items: b 2, a 1, z none, d 4. Without: b 1, z none, d 3.
    catalogue = log_of(tmp_path, "abcd", "efgh", "a").catalogue
    results = results_of(catalogue, log_of(tmp_path, "abaz", "c", "cd"))
    expected = {
        "cases": 4,
        "precision_at_20": 75,
        "mrr_at_10": 43.75,
        "ndcg_at_20": 25 * (1 / math.log2(3) + 1 + 1 / math.log2(5)),
        "coverage_at_20": 50,
        "mean_price_at_20": 30,
        "unknown_targets": 1,
        "unavailable_targets": 0,
    }
    assert {key: results[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    unseen = [results["unseen"][key] for key in ("cases", "precision_at_20", "mrr_at_20", "mean_price_at_10")]
    assert unseen == [3, 66.6667, 44.4444, 34]
    assert {
        title: [(group["group"], group["cases"], group["mrr_at_20"]) for group in groups]
        for title, groups in results["breakdowns"].items()
    } == {
        "session_length": [("1", 2, 37.5), ("2", 1, 100), ("3-4", 1, 0)],
        "price_level": [("no price", 2, 12.5), ("1", 2, 75)],
        "item_popularity": [("top 1%", 1, 100), ("10-50%", 2, 37.5), ("never seen", 1, 0)],
    }


def test_a_single_session_of_repeats_has_scores_but_no_intervals(tmp_path):
    catalogue = log_of(tmp_path, "abcd").catalogue
    catalogue.available[0] = False
    results = results_of(catalogue, log_of(tmp_path, "aa"))
    assert (results["unavailable_targets"], results["unseen"]["cases"]) == (1, 0)
    assert set(results["intervals"].values()) == {None}
    assert "too few sessions" in format_results(results)


def test_a_log_that_the_model_was_trained_on_is_called_out(tmp_path):
    random = np.random.default_rng(0)
    sessions = ["".join(random.choice(list(ascii_lowercase), 9)) for _ in range(60)]
    past = log_of(tmp_path, *sessions[:30])
    history = count_history(past.sessions, len(past.catalogue))
    for tested, share in ((sessions[30:], 0), (sessions[20:40], 50)):
        log = log_of(tmp_path, *tested)
        results = evaluate(
            alphabetical, log, trial_of(log, past.catalogue, levels_of(past.catalogue, 2)), history
        )
        assert results["familiar_sessions"] == pytest.approx(share, abs=5)
        assert ("too high" in format_results(results)) == bool(share)


def test_each_baseline_does_what_its_name_says(tmp_path):
    past = log_of(tmp_path, "fg", "fg", "fg", "fh", "fh", "cd", "cd", "abe", "i")
    past.catalogue.available[past.catalogue.row_of["g"]] = False
    trial = trial_of(log_of(tmp_path, "aazbci"), past.catalogue, levels_of(past.catalogue, 2))
    lists = {
        name: ["".join(past.catalogue.ids[row] for row in mode[-1] if row >= 0) for mode in answers]
        for name, answers in answer_baselines(
            trial, count_history(past.sessions, len(past.catalogue))
        ).items()
    }
    assert lists["popularity"] == ["fcdhabei", "fdhei"]
    assert lists["S-POP"] == ["acbfdhei", "fdhei"]
    assert lists["latest-first"] == ["cbafdhei", "fdhei"]
    assert lists["co-visit rules"][1] == lists["session kNN"][1] == "defhi"


@pytest.mark.parametrize("sessions", [400, 5000])
def test_intervals_resample_sessions_and_not_cases(sessions):
    hits = np.arange(sessions) % 2 * 100.0
    low, high = Bootstrap(np.arange(sessions).repeat(9)).interval(hits.repeat(9))
    assert (low + high) / 2 == pytest.approx(50, abs=0.5)
    assert (high - low) / 2 == pytest.approx(1.96 * 50 / sessions**0.5, rel=0.15)


@pytest.mark.parametrize(
    ("sessions", "cause"), [(["a", "b"], "nothing to predict"), (["xy"], "'x'.* has 'a'")]
)
def test_a_log_that_cannot_be_scored_is_refused(tmp_path, sessions, cause):
    with pytest.raises(DataError, match=cause):
        results_of(log_of(tmp_path, "ab").catalogue, log_of(tmp_path, *sessions))
