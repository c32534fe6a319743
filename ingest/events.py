"""Turns a log's rows of text into events of a few numbers each, and drops the rows that are none.

It leaves these tables:
- `log_rows`: the text of each row;
- `facts`: each different thing that rows say of an item, numbered by `fact`;
- `events`: the `row`, `who` did it, the `fact`, and the `moment` to sort by.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bipnet.bundle.errors import DataError
from bipnet.ingest import times
from bipnet.ingest.columns import EVENT_LOG, ITEM_FILE
from bipnet.ingest.database import Database
from bipnet.ingest.event_types import choose_event_types
from bipnet.ingest.features import SPACED, check_labels
from bipnet.ingest.loading import load_files, refuse_rounded, require_rows
from bipnet.ingest.prices import map_prices
from bipnet.ingest.settings import InputSettings
from bipnet.ingest.table import Table

FACT = ["item", "price", "category", "brand", "title", "event_type", "quantity"]
SURE_REPEAT = 30  # rows, among which some item comes twice
NO_CLOCK = "NULL::DOUBLE"
NEGATIVE = r"^([-\x{2212}(].*[1-9].*|.*[1-9].*-)$"
# Reasons to drop a row. The first that holds is reported.
EMPTY, HEADER, NO_SESSION, NO_ITEM, NO_TIME, UNWANTED, RETURNED = FAULTS = (
    "empty in every column that is used",
    "the header again",
    "no session",
    "no item",
    "no readable time",
    "an event type that does not count",
    "a return, with a negative quantity",
)


class Events(NamedTuple):
    table: Table
    clock: str  # SQL for an event's seconds since 1970, which may be null

    @property
    def has_clock(self) -> bool:
        return self.clock != NO_CLOCK


def read_events(database: Database, paths: Sequence[Path], settings: InputSettings) -> Events:
    database.run(times.MACROS)
    table = Table(database, "log_rows", EVENT_LOG, settings, _shaped)
    load_files(table, paths)
    has_times = times.check_time_columns(table)
    refuse_rounded(table, "SELECT owner FROM log_rows", "session or visitor")
    _gather_facts(table)
    times.read_days(table)

    moment = "seconds + if(r.day IS NULL, 0, midnight)" if has_times else "0::DOUBLE"
    conditions = {
        EMPTY: "coalesce(owner, r.item, written, r.price, r.category, r.brand, r.title) IS NULL",
        HEADER: "is_header",
        NO_SESSION: "owner IS NULL",
        NO_ITEM: "r.item IS NULL",
        NO_TIME: "moment IS NULL",
        UNWANTED: "NOT wanted",
        RETURNED: "returned",
    }
    same_fact = " AND ".join(f"r.{role} IS NOT DISTINCT FROM facts.written_{role}" for role in FACT)
    # The chance that any two of ten million IDs share such a hash is 1 in 200,000.
    database.run(
        f"""CREATE TABLE events AS
            SELECT r.rowid AS row, (md5_number(owner) >> 65)::BIGINT AS who, is_visitor, fact, sameness,
                   {moment} AS moment, has_clock,
                   CASE {" ".join(f"WHEN {conditions[fault]} THEN {at}" for at, fault in enumerate(FAULTS))}
                   END::TINYINT AS fault
            FROM log_rows r
            LEFT JOIN days ON r.day = days.day AND r.region IS NOT DISTINCT FROM days.region
            JOIN facts ON {same_fact}"""
    )
    faults = database.run(
        "SELECT fault, count(*), min(row) FROM events WHERE fault NOT NULL GROUP BY 1 ORDER BY 1"
    )
    for fault, count, row in faults.fetchall():
        if FAULTS[fault] == NO_TIME:
            (written,) = database.row(f"SELECT coalesce(written, '') FROM log_rows WHERE rowid = {row}")
            table.report.refuse_many(count, NO_TIME, written, times.REMEDY)
        table.report.drop(count, FAULTS[fault], example(database, row))
    database.run("DELETE FROM events WHERE fault NOT NULL")
    require_rows(table)
    return Events(table, (has_times and times.clock_seconds(database, "events")) or NO_CLOCK)


def example(database: Database, row: int) -> str:
    columns = "owner, item, written, event_type, quantity, price"
    return str(database.row(f"SELECT concat_ws(', ', {columns}) FROM log_rows WHERE rowid = {row}")[0])


def _shaped(query: str) -> str:
    return times.with_times(
        f"""SELECT * EXCLUDE (session, visitor), coalesce(session, visitor) AS owner,
                   session IS NULL AS is_visitor FROM ({query})"""
    )


def _gather_facts(table: Table) -> None:
    database = table.database
    database.run(
        f"CREATE TABLE counted AS SELECT {', '.join(FACT)}, count(*) AS rows FROM log_rows GROUP BY ALL"
    )
    said = f"(FROM counted WHERE item NOT NULL AND NOT {table.repeats_header})"
    check_labels(table, said)
    _refuse_line_numbers(table)
    choose_event_types(table, said)
    map_prices(table, said, "log_prices")
    database.run(
        f"""CREATE TABLE facts AS
            SELECT row_number() OVER ()::INTEGER AS fact, item, log_prices.value AS amount, {SPACED},
                   coalesce(wanted_types.value, {not table.settings.event_types}) AS wanted,
                   {table.repeats_header} AS is_header,
                   regexp_matches(quantity, '{NEGATIVE}') AS returned,
                   dense_rank() OVER (ORDER BY item, lower(event_type), amount)::INTEGER AS sameness,
                   {", ".join(f"counted.{role} AS written_{role}" for role in FACT)}
            FROM counted LEFT JOIN log_prices ON price = log_prices.text
            LEFT JOIN wanted_types ON event_type = wanted_types.text"""
    )


def _refuse_line_numbers(table: Table) -> None:
    """Some shops' order lines have an `item_id` that numbers the lines, and the item in another column."""
    source = next(source for source in table.report.sources if source.columns)
    others = [
        name
        for name in source.ignored
        if name.lower() != "id" and ITEM_FILE.is_header([name], table.settings)
    ]
    if others and not table.settings.item_column:
        items, rows = table.database.row("SELECT count(DISTINCT item), sum(rows) FROM counted")
        if items == rows >= SURE_REPEAT:
            raise DataError(
                f"{source.name}: no value of {source.columns['item'][0]!r} comes twice, so the item may be "
                f"{others[0]!r}; choose with --item-column"
            )
