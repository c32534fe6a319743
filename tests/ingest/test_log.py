import gzip
import math
from datetime import datetime, timedelta

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bipnet.bundle.errors import DataError
from bipnet.ingest.log import read_log
from bipnet.ingest.settings import InputSettings
from tests.shops import write_csv

CLEAN = """session_id,item_id,timestamp,price,category,brand
s2,7,2024-03-14 09:00:00,1200.5,hats,
s1,caf\u00e9,2024-03-02 13:05:00,,boots,acme
s1,007,2024-03-02 09:30:00,19.9,boots,acme
s2,007,2024-03-14 09:00:00,21,boots,acme
"""
EXPECTED = (
    [["007", "caf\u00e9"], ["7", "007"]],
    {"007": (21, "boots", "acme"), "7": (1200.5, "hats", None), "caf\u00e9": (None, "boots", "acme")},
)


def contents(log):
    catalogue, events = log.catalogue, iter(log.sessions.items)
    prices = [None if math.isnan(price) else price for price in catalogue.prices]
    features = zip(prices, catalogue.categories.values, catalogue.brands.values, strict=True)
    sessions = [[catalogue.ids[next(events)] for _ in range(length)] for length in log.sessions.lengths]
    return sessions, dict(zip(catalogue.ids, features, strict=True))


@pytest.fixture
def read(tmp_path):
    def read(events, items=None, **named):
        paths = []
        for name, text in (("events.csv", events), ("items.csv", items)):
            if text is not None:
                paths.append(tmp_path / name)
                paths[-1].write_bytes(text.encode() if isinstance(text, str) else text)
        return read_log(*paths, settings=InputSettings(**named))

    return read


SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Shop export, March\n\n" + CLEAN,
    "separator hint": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "letter case": CLEAN.replace("session_id,item_id", "Session ID,ITEM-ID"),
    "spaces": CLEAN.replace(",", " , "),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "currency": CLEAN.replace("1200.5", '"$1,200.50"').replace("19.9", "19.90 EUR"),
    "nulls": CLEAN.replace(",,", ",NULL,"),
    "no session": CLEAN + "(not set),x,2024-03-02,,,\nundefined,x,2024-03-02,,,\n",
    "joined": CLEAN + CLEAN.splitlines()[0],
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(read, text):
    assert contents(read(text)) == EXPECTED


def test_gzip_parquet_and_other_encodings(read, tmp_path):
    assert contents(read(CLEAN.encode("utf-16"), encoding="utf-16")) == EXPECTED
    (tmp_path / "it's [1].csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    read(CLEAN)
    duckdb.read_csv(str(tmp_path / "events.csv")).write_parquet(str(tmp_path / "plain.parquet"))
    (tmp_path / "plain.parquet").rename(tmp_path / "it's [1].parquet")
    for name in ("it's [1].csv.gz", "it's [1].parquet"):
        assert contents(read_log(tmp_path / name)) == EXPECTED


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "%Y-%m-%dT%H:%M:%SZ",
            "%Y-%m-%d %H:%M:%S UTC",
            "%Y/%m/%d %H:%M",
            "%d.%m.%Y %H:%M",
            "%d/%m/%Y %H:%M",
        ),
        *(
            "%m/%d/%y %I:%M %p",
            "%d %b %Y %H:%M",
            '"%B %d, %Y %I:%M %p"',
            "%s",
            "%s000",
            "%Y%m%d%H%M%S",
            "%Y%m%dT%H%M%SZ",
        ),
    ],
)
def test_times_in_any_usual_spelling_give_one_order(read, spelling):
    steps = [*range(0, 40, 2), *range(1, 40, 2)]
    rows = [f"s,{step},{datetime(2023, 12, 20) + timedelta(hours=13 * step):{spelling}}" for step in steps]
    assert contents(read("\n".join(["session,item,time", *rows])))[0] == [list(map(str, range(40)))]


def test_zones_and_a_date_column_count(read):
    zoned = "session,item,time\ns,b,2024-01-01T09:00:00-05:00\ns,a,2024-01-01T12:00:00+01:00"
    apart = "session,item,date,time\ns,b,2024-01-02,08:00\ns,a,2024-01-01,09:00"
    assert contents(read(zoned))[0] == contents(read(apart))[0] == [["a", "b"]]


IDS = st.text('07a,;"\u00e9\n', min_size=1, max_size=4).filter(lambda text: text == text.strip())


@settings(max_examples=25)
@given(rows=st.lists(st.tuples(st.sampled_from("xyz"), IDS), min_size=1))
def test_without_times_row_order_is_the_order_and_ids_stay_text(tmp_path_factory, rows):
    path = write_csv(tmp_path_factory.mktemp("log") / "events.csv", [("session", "item"), *rows])
    sessions = {}
    for session, item in rows:
        sessions.setdefault(session, []).append(item)
    assert contents(read_log(path))[0] == list(sessions.values())


def test_the_item_file_wins_and_decides_what_is_on_sale(read):
    log = read(CLEAN, "id,name,price,available\n007,Boot,30,YES\n7,,,no\nnew,Cap,5,\n")
    catalogue = log.catalogue
    assert contents(log) == (
        EXPECTED[0],
        EXPECTED[1] | {"007": (30, "boots", "acme"), "new": (5, None, None)},
    )
    assert catalogue.ids == ["007", "7", "caf\u00e9", "new"]
    assert catalogue.available.tolist() == [True, False, False, True]
    assert catalogue.titles == ["Boot", None, None, "Cap"]
    assert "never recommended" in log.reports[1].notes[0]


def test_a_spreadsheets_habits_do_not_reach_the_catalogue(read):
    log = read("session,item\ns,a", "item,price,category\na,\uff11\uff0e5,sun\u00a0hats\nTotal,1.5,")
    assert contents(log)[1] == {"a": (1.5, "sun hats", None)}


def test_flags_name_unusual_columns_and_settle_what_is_ambiguous(read):
    text = "who,what,when,cost\ns,b,01/02/2024,1.250\ns,a,02/01/2024,2.500\n"
    named = {"session_column": "who", "item_column": "what", "time_column": "when", "price_column": "cost"}
    with pytest.raises(DataError, match="--decimal"):
        read(text, **named)
    with pytest.raises(DataError, match="--date-order"):
        read(text, **named, decimal="comma")
    sessions, items = contents(read(text, **named, decimal="comma", date_order="day-first"))
    assert (sessions, items["b"][0]) == ([["a", "b"]], 1250)
    assert contents(read("session,item,date\ns,b,2024-02-01\ns,a,2024-01-01", time_column="date"))[0] == [
        ["a", "b"]
    ]


def test_each_file_has_its_own_encoding(read):
    items = "item,brand\ncaf\u00e9,M\u00fcller".encode("cp1252")
    assert contents(read(CLEAN, items, items_encoding="cp1252"))[1]["caf\u00e9"] == (
        None,
        "boots",
        "M\u00fcller",
    )


def test_columns_can_be_turned_off_and_unused_ones_are_listed(read):
    log = read(
        "session,item,date,price\ns,b,junk,junk\ns,a,junk,junk", time_column="none", price_column="none"
    )
    assert contents(log)[0] == [["b", "a"]]
    assert log.reports[0].lines()[0].endswith("not used: 'date', 'price'")


def test_stock_counts_and_feed_words_say_what_is_on_sale(read):
    log = read("session,item\ns,a", "sku,stock\na,12\nb,0\nc,-1\nd,Pre-order\ne,out_of_stock")
    assert log.catalogue.available.tolist() == [True, False, False, True, False]


def test_a_row_cut_short_is_dropped_and_reported(read):
    log = read(CLEAN + "s3,00")
    assert contents(log) == EXPECTED
    assert "line 6" in log.reports[0].notes[0]


@pytest.mark.parametrize(
    ("events", "items", "named", "cause"),
    [
        ("", None, {}, "empty"),
        ("session,item\n", None, {}, "no row"),
        ("visitor,item\n1,2", None, {}, "'visitor'.*--session-column"),
        ("session,sku,product_id\n1,2,3", None, {}, "'sku' or 'product_id'"),
        (CLEAN, None, {"brand_column": "maker"}, "maker"),
        (CLEAN.encode("cp1252"), None, {}, "--encoding"),
        ('session,item\n1,"a\n1,b\n1,c\n', None, {}, "quote.*line 2"),
        ("session,item,time\n1,a,soon\n1,b,later", None, {}, "no readable time"),
        ("session,item,price\n1,a,cheap\n1,b,dear", None, {}, "unreadable price"),
        ("session,item\n1," + "x" * 2000, None, {}, "1024"),
        (CLEAN, b"item\ncaf\xe9", {}, "--items-encoding"),
        ("session,item\n1,4.00638E+12", None, {}, "rounded"),
        ("session,item,viewed_at\n1,a,2024-01-01", None, {}, "--time-column 'viewed_at'"),
        ("session,item,price\n1,a,1.2k", None, {}, "unreadable price"),
        ("session,item\n1,08\n1,09\n1,10", "item\n8\n9\n10", {}, "leading zeros"),
        (CLEAN, "item\nother", {}, "lists no item of the log"),
        (CLEAN, "item,available\n7,maybe", {}, "maybe"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(read, events, items, named, cause):
    with pytest.raises(DataError, match=cause):
        read(events, items, **named)
