from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bipnet.bundle.errors import DataError
from bipnet.ingest.log import read_log
from bipnet.ingest.settings import InputSettings
from tests.ingest.logs import CLEAN, EXPECTED, contents
from tests.shops import write_csv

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
    "title that looks like a header": "Order,Product\n" + CLEAN,
    "IDs kept as text by a formula": CLEAN.replace("007", '="007"'),
    "IDs kept as text by an apostrophe": CLEAN.replace("007", "'007"),
    "totals": CLEAN + "Total,4,2024-03-14,1241.4,,\n",
    "whole amounts with a dash": CLEAN.replace("1200.5", '"1.200,50"').replace(",21,", ',"21,-",'),
    "flattened": CLEAN.replace("item_id", "properties.sku").replace(
        "price,category,brand", "properties.price,properties.category,properties.brand"
    ),
    "delivered twice": CLEAN + CLEAN.partition("\n")[2],
    "cut in a quoted field": CLEAN + 's3,x,2024-03-15,1,hats,"ac',
    "cut in a character": CLEAN.encode() + "s3,caf\u00e9".encode()[:-1],
    **{name: CLEAN.encode(name) for name in ("cp1252", "utf-16", "utf-16-le", "utf-32")},
    "joined": CLEAN + CLEAN.splitlines()[0],
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(read, text):
    assert contents(read(text)) == EXPECTED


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
            "%s.5",
            "%Y-%m-%d %H:%M:%S CET",
            "%Y-%m-%d %H:%M:%S.000 +0100",
            "%Y-%m-%d %H:%M:%S Europe/Berlin",
            "[%d/%b/%Y:%H:%M:%S +0100]",
            "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)",
            "%a %b %e %H:%M:%S UTC %Y",
            '"%a, %d %b %Y %H:%M:%S GMT"',
            '"%A, %B %dth, %Y at %I:%M %P"',
        ),
    ],
)
def test_times_in_any_usual_spelling_give_one_order(read, spelling):
    steps = [*range(0, 40, 2), *range(1, 40, 2)]
    rows = [f"s,{step},{datetime(2023, 12, 20) + timedelta(hours=13 * step):{spelling}}" for step in steps]
    assert contents(read("\n".join(["session,item,time", *rows])))[0] == [list(map(str, range(40)))]


@pytest.mark.parametrize(
    "written",
    [
        "2024-07-14T12:05:00Z",
        "2024-07-14 14:05:00+02",
        "14.07.2024 14:05 CEST",
        "7/14/2024 8:05:00 AM EDT",
        "2024-07-14 17:35:00 +05:30",
        "2024-07-14 14:05:00 Europe/Berlin",
        "2024-07-14T14:05:00+02:00[Europe/Berlin]",
        "Sun Jul 14 2024 05:05:00 GMT-0700 (Pacific Daylight Time)",
        "14 July 2024 12:05 p.m.",
        "1720958700",
        "1720958700000",
        "20240714120500",
        "202407141205",
    ],
)
def test_one_moment_in_any_zone_is_the_same_moment(read, written):
    assert read(f"session,item,time\ns,a,{written}").began == 1_720_958_700


@pytest.mark.parametrize(
    ("names", "values", "named"),
    [
        ("Day,Month,Year,Hour,Minute", "14,7,2024,12,5", None),
        ("date,hour,minute,second", "2024-07-14,12,5,0", None),
        ("year,month,day,time", "2024,July,14,12:05", None),
        ("day,month,year,hour,minute", "14,7,2024,12,5", "day,month,year,hour,minute"),
        ("jahr,monat,tag,stunde,min", "2024,7,14,12,5", ["jahr", "monat", "tag", "stunde", "min"]),
        ("date,time", "20240714,120500", None),
        ("datum,uhrzeit", "14.07.2024,12:05", "datum,uhrzeit"),
    ],
)
def test_a_time_may_span_columns(read, names, values, named):
    assert read(f"session,item,{names}\ns,a,{values}", time_column=named).began == 1_720_958_700


def test_zones_and_a_date_column_count(read):
    zoned = "session,item,time\ns,b,2024-01-01T09:00:00-05:00\ns,a,2024-01-01T12:00:00+01:00"
    apart = "session,item,date,time\ns,b,2024-01-02,08:00\ns,a,2024-01-01,09:00"
    short = apart.replace("08:00", "800").replace("09:00", "900")
    assert contents(read(zoned))[0] == contents(read(apart))[0] == contents(read(short))[0] == [["a", "b"]]


IDS = st.text('07a,;"\u00e9\n', min_size=1, max_size=4).filter(lambda text: text == text.strip())


@settings(max_examples=25)
@given(rows=st.lists(st.tuples(st.sampled_from("xyz"), IDS), min_size=1))
def test_without_times_row_order_is_the_order_and_ids_stay_text(tmp_path_factory, rows):
    path = write_csv(tmp_path_factory.mktemp("log") / "events.csv", [("session", "item"), *rows])
    sessions = {}
    for session, item in rows:
        sessions.setdefault(session, []).append(item)
    assert contents(read_log(path, settings=InputSettings(quotes="double")))[0] == list(sessions.values())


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


@pytest.mark.parametrize(
    ("titles", "quotes", "cause"),
    [
        (['"Deluxe oven', "Sock", "Hat", 'TV 32"'], "none", "seems to hold whole rows"),
        (['"Best" sock', '"Best" hat'], "none", "stray quote"),
        (['"12\\" pizza"', '"9\\" pizza"'], "backslash", "quote"),
    ],
)
def test_other_ways_with_quotes_lose_no_row_and_have_a_flag(read, titles, quotes, cause):
    text = "session\titem\ttitle\n" + "".join(f"s\t{item}\t{title}\n" for item, title in enumerate(titles))
    with pytest.raises(DataError, match=f"{cause}.*--quotes {quotes}"):
        read(text)
    expected = titles if quotes == "none" else ['12" pizza', '9" pizza']
    assert read(text, quotes=quotes).catalogue.titles == expected


def test_a_title_may_have_line_breaks_and_a_date_a_short_year_first(read):
    text = 'session,item,date,title\ns,b,24-04-01,"Warm,\nsoft"\ns,a,24-03-18,\n'
    log = read(text, date_order="year-first")
    assert (contents(log)[0], log.catalogue.titles) == ([["a", "b"]], [None, "Warm,\nsoft"])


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
    assert log.reports[0].lines()[1].endswith("not used: 'date', 'price'")


def test_stock_counts_and_feed_words_say_what_is_on_sale(read):
    log = read("session,item\ns,a", "sku,stock\na,12\nb,0\nc,-1\nd,Pre-order\ne,out_of_stock")
    assert log.catalogue.available.tolist() == [True, False, False, True, False]


def test_a_row_cut_short_is_dropped_and_reported(read):
    log = read(CLEAN + "s3,00")
    assert contents(log) == EXPECTED
    assert "line 6" in log.reports[0].dropped["too few or too many fields"].example


@pytest.mark.parametrize(
    ("events", "items", "named", "cause"),
    [
        ("", None, {}, "empty"),
        ("session,item\n", None, {}, "no row"),
        ("who,item\n1,2", None, {}, "'who'.*--session-column or --visitor-column"),
        ("visitor,item\n1,2", None, {}, "no clock times.*--session-column"),
        ("session,sku,product_id\n1,2,3", None, {}, "'sku' or 'product_id'"),
        (CLEAN, None, {"brand_column": "maker"}, "maker"),
        (CLEAN.encode("cp1252"), None, {"encoding": "utf-8"}, "--encoding"),
        ('session,item\n1,"a\n1,b\n1,c\n', None, {}, "quote.*line 2"),
        ("session,item,time\n1,a,soon\n1,b,later", None, {}, "no readable time"),
        ("session,item,price\n1,a,cheap\n1,b,dear", None, {}, "unreadable price"),
        ("session,item\n1," + "x" * 2000, None, {}, "1024"),
        (CLEAN, b"item\ncaf\xe9\n", {"items_encoding": "utf-8"}, "--items-encoding"),
        ("session,item\n1,4.00638E+12", None, {}, "rounded"),
        ("session,item,viewed_at\n1,a,2024-01-01", None, {}, "--time-column 'viewed_at'"),
        ("session,item,date\n1,a,24-03-05\n1,b,24-03-18", None, {}, "--date-order year-first"),
        ("order,item_id,sku\n" + "".join(f"1,{n},a\n" for n in range(40)), None, {}, "may be 'sku'"),
        (b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xcb", None, {}, r"in \.gz"),
        ("session,item,category\n1,a,2.10381E+18", None, {}, "category ID.*rounded"),
        ("session,item,event\n1,a,view", None, {"event_types": "buy"}, "no event is of type 'buy'.*'view'"),
        ("session,item,event\n1,a,view\n1,b,cart", None, {"event_types": "view,carts"}, "type 'carts'"),
        ("session,item\n1,a", None, {"event_types": "view"}, "--event-type-column"),
        ("session,item,event\n1,a,refund", None, {}, "no row is left; dropped 1: an event type"),
        ("session,item\n" + "1,a\n" * 501, None, {}, "over 500 events.*--max-session-events"),
        ("session,item,price\n1,a,1.2k", None, {}, "unreadable price"),
        ("session,item\n1,08\n1,09\n1,10", "item\n8\n9\n10", {}, "leading zeros"),
        (CLEAN, "item\nother", {}, "lists no item of the log"),
        (CLEAN, "item,available\n7,maybe", {}, "maybe"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(read, events, items, named, cause):
    with pytest.raises(DataError, match=cause):
        read(events, items, **named)
