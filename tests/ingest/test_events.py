"""Which rows count, how they become sessions, and what is reported of the others."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bipnet.ingest.log import read_log
from bipnet.ingest.settings import InputSettings
from bipnet.ingest.shape import shortfall
from tests.ingest.logs import contents
from tests.shops import write_csv

START = 1_700_000_000


def test_every_row_is_kept_or_dropped_for_a_reason_with_an_example(read):
    good = "".join(f"s{number % 100},a{number},{START + number},view,1,5\n" for number in range(200))
    bad = {
        "too few or too many fields": "s1,cut",
        "empty in every column that is used": ",,,,,",
        "the header again": "session,item,time,event,qty,price",
        "no session": f"undefined,lost,{START},view,1,5",
        "no item": f"s1,,{START},search,,",
        "no readable time": "s1,late,soon,view,1,5",
        "an event type that does not count": f"s1,a1,{START + 500},RemoveFromCart,1,99",
        "a return, with a negative quantity": f"s1,a1,{START + 501},purchase,-2,99",
        "delivered twice": f"s1,a1,{START + 1}000,view,1,5.00",
    }
    bot = "".join(f"crawler,a1,{START + number},view,1,99\n" for number in range(501))
    header = "session,item,time,event,qty,price\n"
    log = read(header + good + "".join(f"{row}\n" for row in bad.values()) + bot)
    report = log.reports[0]
    assert contents(log) == contents(read(header + good))
    assert (report.rows, report.kept) == (200 + len(bad) + 501, 200)
    assert report.dropped.pop("in 1 session(s) of over 500 events, taken for bots") == (501, "crawler")
    assert {reason: each.rows for reason, each in report.dropped.items()} == dict.fromkeys(bad, 1)
    assert "RemoveFromCart" in report.dropped["an event type that does not count"].example
    assert [reason for reason, each in report.dropped.items() if not each.example] == [list(bad)[1]]


def test_event_types_can_be_chosen(read):
    kinds = [
        "view",
        "Add to cart",
        "remove_from_cart",
        "Product Removed",
        "REFUND",
        "view_item_list",
        "buy",
        "",
    ]
    text = "session,item,event_type\n" + "".join(f"s,{number},{kind}\n" for number, kind in enumerate(kinds))
    assert contents(read(text))[0] == [["0", "1", "6", "7"]]
    assert contents(read(text, event_types="add_to_cart, buy, wishlist"))[0] == [["1", "6"]]


@pytest.mark.parametrize(
    "days",
    [
        ("2024-03-02", "2024-04-05"),
        ("2024-03-02 00:00:00", "2024-04-05 00:00:00"),
        ("2024-03-02T00:00:00+01:00", "2024-04-05T00:00:00+02:00"),
        ("02.03.2024", "05.04.2024"),
        ("20240302", "20240405"),
        ("2024030209", "2024040517"),
        ("1", "2"),
    ],
)
def test_a_repeat_stays_where_there_is_no_time_of_day(read, days):
    text = "session,item,time\n" + "".join(f"{day},a,{day}\n" * 2 for day in days)
    assert contents(read(text))[0] == [["a", "a"]] * 2


def test_a_repeat_stays_where_only_the_hour_is_known(read):
    text = "session,item,year,month,day,hour\n" + "s,a,2024,3,2,9\n" * 2 + "s,b,2024,3,2,8\n"
    assert contents(read(text, time_column="year,month,day,hour"))[0] == [["b", "a", "a"]]


def test_a_last_row_that_ends_within_its_last_field_is_dropped_but_a_whole_one_is_not(read):
    text = "item,session\n" + "\n".join(f"{number},{number // 3:032x}" for number in range(30))
    assert read(text).reports[0].kept == 30
    assert list(read(text[:-5]).reports[0].dropped) == ["the last row is cut short"]


def test_a_session_may_take_two_columns(read):
    text = "user,visit,item\nann,1,a\nbob,1,b\nann,1,c\nann,2,d\n"
    assert contents(read(text, session_column="user,visit"))[0] == [["a", "c"], ["b"], ["d"]]
    analytics = text.replace("user,visit", "user_pseudo_id,session_id")
    assert contents(read(analytics))[0] == [["a", "c"], ["b"], ["d"]]


def test_baskets_are_shuffled_only_when_declared_and_then_the_same_whatever_their_order(read):
    rows = [f"{basket},{item}" for basket in range(40) for item in "aabcdefg"]
    text, backwards = ("\n".join(["basket,item", *each]) for each in (rows, rows[::-1]))
    assert contents(read(text))[0] == [list("aabcdefg")] * 40
    shuffled = contents(read(text, shuffle_baskets=True))[0]
    assert shuffled == contents(read(backwards, shuffle_baskets=True))[0][::-1]
    assert all(sorted(basket) == list("aabcdefg") for basket in shuffled)
    assert len({basket[0] for basket in shuffled}) >= 6
    assert sum("aa" in "".join(basket) for basket in shuffled) < 20


def test_a_log_that_is_too_small_is_told_what_it_needs(read):
    assert "found 1" in shortfall(read("session,item\n1,a\n1,b"))
    assert "--session-column" in shortfall(read("session,item\n" + "".join(f"{n},a\n" for n in range(20))))
    assert shortfall(read("session,item\n" + "".join(f"{n // 2},{n}\n" for n in range(20)))) is None


def plainly_read(rows, gap, longest):
    """The docs' rules, one row at a time."""
    counted = [row for row in rows if row[4] != "refund" and row[5] >= 0]
    once = {
        (session or visitor, item, time, kind, price): None
        for session, visitor, item, time, kind, _, price in counted
    }
    sessions, latest, visits = {}, {}, Counter()
    for event in sorted(once, key=lambda event: event[2]):
        owner, _, time, *_ = event
        visits[owner] += owner.startswith("v") and time - latest.get(owner, time) > gap * 60
        latest[owner] = time
        sessions.setdefault((owner, visits[owner]), []).append(event)
    kept = [events for events in sessions.values() if len(events) <= longest]
    in_order = sorted(
        (event for event in once if any(event in events for events in kept)), key=lambda event: event[2]
    )
    prices = {item: None for _, item, *_ in in_order} | {
        item: price for _, item, *_, price in in_order if price
    }
    return [[event[1] for event in events] for events in kept], prices


ROWS = st.tuples(
    st.sampled_from(["s1", "s2", "", ""]),
    st.sampled_from(["v1", "v2"]),
    st.sampled_from("abc"),
    st.sampled_from([0, 1, 600, 1800, 1801, 3601, 9000]).map(START.__add__),
    st.sampled_from(["view", "view", "cart", "refund"]),
    st.sampled_from([1, 1, 0, -1]),
    st.sampled_from([None, 5, 7]),
)


@settings(max_examples=30)
@given(rows=st.lists(ROWS, min_size=12, max_size=30), gap=st.sampled_from([10, 30]))
def test_any_log_reads_as_the_rules_say(tmp_path_factory, rows, gap):
    rows = [*rows, ("s3", "v1", "a", START + 5, "view", 1, None)]
    header = ("session", "visitor", "item", "time", "event", "quantity", "price")
    path = write_csv(tmp_path_factory.mktemp("log") / "events.csv", [header, *rows])
    log = read_log(path, settings=InputSettings(session_gap=gap, max_session_events=8))
    sessions, features = contents(log)
    assert (sessions, {item: each[0] for item, each in features.items()}) == plainly_read(rows, gap, 8)
    assert (log.reports[0].rows, log.reports[0].kept) == (len(rows), sum(map(len, sessions)))
    assert log.catalogue.popularity.tolist() == [sum(item in each for each in sessions) for item in features]
