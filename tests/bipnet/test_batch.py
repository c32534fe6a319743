import csv
import gzip
from itertools import groupby

import duckdb
import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bipnet import batch_command
from bipnet.batch_output import COLUMNS, defused
from bipnet.cli import main
from tests.shops import KNOWN, bipnet, running, write_csv

SESSIONS = {
    "z": ["007", "1005"],
    "007": ["a/b c", "nothing", "1200", "1200"],
    "=HYPERLINK(1)": ["nothing"],
    'a,"b"\nc': ["007", "1005"],
    "long": KNOWN[:300] * 2,
}


@pytest.fixture
def recommend(models, tmp_path, monkeypatch, capsys):
    """Runs the command in this process, and gives its exit code and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)  # pytest keeps its own handlers
    rows = [(session, item) for session, items in SESSIONS.items() for item in items]
    write_csv(tmp_path / "in.csv", [("session", "item"), *rows])
    return lambda words: (main(["recommend", "--models", str(models), *words.split()]), *capsys.readouterr())


def by_session(path):
    rows = duckdb.execute("FROM read_parquet(?)", [str(path)]).fetchall()
    return {session: list(own) for session, own in groupby(rows, lambda row: row[0])}


def assert_rows_are(rows, answer):
    assert [row[1:] for row in rows] == [
        (
            rank,
            item["id"],
            *(item[name] for name in ("price", "category", "brand", "title")),
            pytest.approx(item["score"], abs=1e-3),
            answer["strategy"],
            answer["model_version"],
        )
        for rank, item in enumerate(answer["items"], 1)
    ]


def test_parquet_holds_what_the_recommender_answers_in_the_order_of_the_sessions(
    recommend, recommender, monkeypatch
):
    monkeypatch.setattr("bipnet.ingest.stream.PAGE", 2)
    monkeypatch.setenv("BIPNET_BRAND_COLUMN", "only in the item file")
    code, _, progress = recommend("in.csv --out out.parquet -k 7")
    written = by_session("out.parquet")
    assert (code, list(written)) == (0, list(SESSIONS))
    for session, items in SESSIONS.items():
        assert_rows_are(written[session], recommender.recommend(items, 7))
    assert "5/5" in progress
    assert (
        "2 item(s) of the sessions are unknown to the model and were skipped (such as 'nothing')" in progress
    )


def test_filters_own_prices_new_items_and_visitors(recommend, recommender, tmp_path):
    rows = [
        ("visitor", "item", "time", "price", "category"),
        ("v", "007", "2024-01-01 10:00", 90, "other"),
        ("v", "new", "2024-01-01 10:05", 5, "hats"),
        ("v", "1005", "2024-01-01 12:00", "", ""),
    ]
    write_csv(tmp_path / "in.csv", rows)
    assert (
        recommend("in.csv --out out.parquet --categories hats,boots --max-price 50 --no-exclude-seen")[0] == 0
    )
    asked = {"exclude_seen": False, "filter": {"categories": ["hats", "boots"], "max_price": 50}}
    written = by_session("out.parquet")
    first = [{"id": "007", "price": 90}, {"id": "new", "price": 5, "category": "hats"}]
    assert_rows_are(written["v#1"], recommender.recommend(first, **asked))
    assert_rows_are(written["v#2"], recommender.recommend(["1005"], **asked))


def test_csv_is_the_same_from_several_workers_and_leaves_out_what_was_sold_out_live(
    recommend, models, recommender, tmp_path
):
    best = recommender.recommend(SESSIONS["z"])["items"][0]["id"]
    with running("serve", "--models", models, "--store", tmp_path, BIPNET_ADMIN_KEY="key") as (url, _, _):
        headers = {"Authorization": "Bearer key"}
        httpx.put(
            f"{url}/items/{best}", json={"available": False}, headers=headers, trust_env=False
        ).raise_for_status()
    assert recommend("in.csv --out one.csv --store .")[0] == 0
    words = "recommend", "in.csv", "--out", "two.csv.gz", "--models", models, "--store", ".", "--workers", 2
    assert bipnet(*words, cwd=tmp_path).returncode == 0
    assert gzip.decompress((tmp_path / "two.csv.gz").read_bytes()) == (tmp_path / "one.csv").read_bytes()
    with (tmp_path / "one.csv").open(newline="", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    assert (header, len(rows)) == (list(COLUMNS), 10 * len(SESSIONS))
    assert "'=HYPERLINK(1)" in [row[0] for row in rows]
    assert best not in [row[2] for row in rows]


@given(text=st.text('=+-@\t\r\n ;,"a1\uff1d', min_size=1, max_size=6))
def test_no_text_begins_a_formula_whichever_separator_a_spreadsheet_expects(text):
    line = f"{defused(text)},1,{defused(text)}\n"
    for separator in ",;\t":
        for row in csv.reader(line.splitlines(keepends=True), delimiter=separator):
            for cell in row:
                is_number = cell.split(",")[0].lstrip("-").isdigit() and separator == ","
                assert is_number or not cell.lstrip().startswith(tuple("=+-@\uff1d"))
    (cells,) = csv.reader([line])
    assert [cells[at].replace("'", "") for at in (0, 2)] == [text] * 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("in.csv --out in.csv", "one of the files to read"),
        ("in.csv --out out.xlsx", ".parquet, .csv"),
        ("in.csv --out out.csv -k 0", "k: "),
        ("in.csv --out out.csv --brands nobody", "no item has the brand 'nobody'"),
        ("in.csv --out out.csv --price-column cost", "no column 'cost'"),
        ("missing.csv --out out.csv", "No such file"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(recommend, tmp_path, words, cause):
    before = (tmp_path / "in.csv").read_bytes()
    code, _, complaint = recommend(words)
    assert (code, cause in complaint) == (1, True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"in.csv": before}


def test_a_run_that_is_stopped_leaves_the_earlier_file(recommend, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("last night's")
    monkeypatch.setattr(batch_command.Scorer, "score", stop)
    assert recommend("in.csv --out out.csv")[0] == 130
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]
    assert (tmp_path / "out.csv").read_text() == "last night's"
