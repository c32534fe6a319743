import pytest

from bipnet.bundle.errors import DataError
from bipnet.evaluation.replay import evaluate
from bipnet.ingest.log import read_log
from tests.shops import write_csv


def alphabetical(requests):
    return [
        {"items": [{"id": item} for item in "abcd" if not (asked["exclude_seen"] and item in asked["items"])]}
        for asked in requests
    ]


def log_of(tmp_path, *sessions):
    rows = [(number, item) for number, session in enumerate(sessions) for item in session]
    return read_log(write_csv(tmp_path / "test.csv", [("session", "item"), *rows]))


def test_every_prefix_is_a_case_and_an_unknown_target_is_a_miss(tmp_path):
    # Ranks with seen items: b 2, a 1, z none, d 4. Without: b 1, z none, d 3.
    catalogue = log_of(tmp_path, "abcd").catalogue
    catalogue.available[3] = False
    summary = evaluate(alphabetical, log_of(tmp_path, "abaz", "c", "cd"), catalogue, longest_session=9)
    assert summary == {
        "cases": 4,
        "precision_at_20": 75,
        "mrr_at_20": 43.75,
        "unknown_targets": 1,
        "unavailable_targets": 1,
        "unseen": {"cases": 3, "precision_at_20": 66.6667, "mrr_at_20": 44.4444},
    }


@pytest.mark.parametrize(
    ("sessions", "cause"), [(["a", "b"], "nothing to predict"), (["xy"], "'x'.* has 'a'")]
)
def test_a_log_that_cannot_be_scored_is_refused(tmp_path, sessions, cause):
    catalogue = log_of(tmp_path, "ab").catalogue
    with pytest.raises(DataError, match=cause):
        evaluate(alphabetical, log_of(tmp_path, *sessions), catalogue, longest_session=9)
