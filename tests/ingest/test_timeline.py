import numpy as np
import pytest

from bipnet.ingest.log import read_log
from tests.shops import write_csv

SESSIONS = np.random.default_rng(0).integers(5, size=(300, 3)).tolist()  # so few items that many are alike


def timeline(path, numbers, timed, cut_last=0):
    """Sessions are numbered from 0 in each file, as in a log that is dumped anew each night."""
    rows = [
        (place, item, 1_700_000_000 + 10 * number + step)
        for place, number in enumerate(numbers)
        for step, item in enumerate(SESSIONS[number])
    ]
    rows = [("session", "item", "time"), *rows[: len(rows) - cut_last]]
    return read_log(write_csv(path, [row[: 2 + timed] for row in rows])).timeline


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(
    ("numbers", "newer"),
    [
        (range(200), 0),
        (range(150), 0),
        (range(230), 30),
        (range(50, 260), 60),
        (range(200, 300), 100),
    ],
)
def test_the_sessions_after_an_earlier_log_are_found(tmp_path, timed, numbers, newer):
    earlier = timeline(
        tmp_path / "a.csv", range(200), timed, cut_last=2
    )  # its last session was still going on
    assert timeline(tmp_path / "b.csv", numbers, timed).newer_than(earlier.seen) == newer


@pytest.mark.parametrize("timed", [True, False])
def test_a_log_that_was_filtered_since_passes_no_seen_session_as_new(tmp_path, timed):
    earlier = timeline(tmp_path / "a.csv", range(200), timed)
    filtered = [number for number in range(260) if number not in {190, 197}]
    assert 58 <= timeline(tmp_path / "b.csv", filtered, timed).newer_than(earlier.seen) <= 60


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("2024-03-14 06:00", 1_710_396_000),
        ("1710396000000", 1_710_396_000),
        ("45365.25", 1_710_396_000),
        ("20240314", 1_710_374_400),
        ("45365", np.nan),
        ("17", np.nan),
    ],
)
def test_a_clock_time_is_told_from_a_mere_order(tmp_path, written, seconds):
    log = read_log(write_csv(tmp_path / "events.csv", [("session", "item", "time"), (1, "a", written)]))
    np.testing.assert_equal([*log.timeline.starts, log.timeline.until], [seconds, seconds])
