"""Reads the times of an event log."""

import re

from bipnet.bundle.errors import DataError
from bipnet.ingest.report import FileReport
from bipnet.ingest.settings import NO_COLUMN, InputSettings
from bipnet.ingest.tables import Database

LIKE_A_TIME = re.compile(r"(?i:timestamp|(?:^|[\W_])(?:time|date|datetime|ts|at)$)|[a-z](?:Time|Date|At)$")
REMEDY = f"write times as 2024-03-14 13:05:00, or pass --time-column {NO_COLUMN} for row order"

_NAMED_MONTHS = [
    spelling.replace("%b", month)
    for spelling in ("%d %b %y", "%d %b %Y", "%b %d %y", "%b %d %Y")
    for month in ("%b", "%B")
]
PLAIN_DATES = ["%Y%m%d", "%d.%m.%y", "%d.%m.%Y", *_NAMED_MONTHS]
ORDERED_DATES = {"day-first": ["%d %m %y", "%d %m %Y"], "month-first": ["%m %d %y", "%m %d %Y"]}
CLOCK = (
    r"(?i)[T,\s]*(\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*([AP]M)?\s*(?:Z|UTC|GMT)?\s*([+-]\d\d(?::?\d\d)?)?$"
)
WEEKDAY = "(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "

MACROS = rf"""
    CREATE OR REPLACE MACRO day_of(text, formats) AS CASE
        WHEN regexp_matches(text, '^\d{{4}}\W')
            THEN try_strptime(regexp_replace(text, '\W', ' ', 'g'), '%Y %m %d')
        ELSE try_strptime(
            regexp_replace(regexp_replace(text, '{WEEKDAY}', ''), '[-/, ]+', ' ', 'g'), formats)
        END;
    CREATE OR REPLACE MACRO clock_of(part) AS CASE WHEN part.clock = '' THEN 0 ELSE
        epoch(try_cast('1970-01-01 ' || replace(part.clock, ',', '.')
            || if(part.clock LIKE '%:%:%', '', ':00') || part.zone AS TIMESTAMPTZ))
        + CASE WHEN upper(part.half) = 'PM' AND NOT part.clock LIKE '12:%' THEN 43200
               WHEN upper(part.half) = 'AM' AND part.clock LIKE '12:%' THEN -43200 ELSE 0 END
        END;
    CREATE OR REPLACE MACRO seconds(text, formats) AS CASE
        WHEN regexp_matches(text, '^\d+([.,]\d+)?$') THEN replace(text, ',', '.')::DOUBLE
        WHEN regexp_matches(text, '^\d{{4}}-\d\d-\d\d([T ]\d\d:\d\d:[\d.]+( UTC|Z|[+-][\d:]+)?)?$')
            THEN epoch(try_cast(text AS TIMESTAMPTZ))
        WHEN regexp_matches(text, '^\d{{8}}T\d{{6}}')
            THEN epoch(try_strptime(replace(text, 'Z', ''), ['%Y%m%dT%H%M%S', '%Y%m%dT%H%M%S%z']))
        ELSE epoch(day_of(regexp_replace(text, '{CLOCK}', ''), formats))
            + clock_of(regexp_extract(text, '{CLOCK}', ['clock', 'half', 'zone']))
        END;
"""
# Some logs keep the date and the time of day in two columns.
WRITTEN = r"""CASE WHEN regexp_matches("time", '^\d{1,2}:') THEN coalesce("date" || ' ' || "time", "time")
    ELSE {} END"""
# A moment as seconds since 1970, if it looks like a time from 1998 on, in seconds or in a thousandth part.
UNIX_SECONDS = "CASE {} END".format(
    " ".join(f"WHEN moment BETWEEN 9e{8 + n} AND 9e{9 + n} THEN moment / 1e{n}" for n in (0, 3, 6, 9))
)


def clock_seconds(database: Database) -> str:
    """SQL for an event's seconds since 1970. It is null where the moment only gives an order."""
    first, last, fractional = database.row(
        "SELECT min(moment), max(moment), bool_or(moment % 1 > 0) FROM events"
    )
    if fractional and first >= 36_526 and last <= 73_050:  # a spreadsheet's days, from 2000 to 2099
        return "round((moment - 25569) * 86400)"
    if first >= 20_000_101 and last <= 20_991_231:
        return "epoch(try_strptime(moment::BIGINT::TEXT, '%Y%m%d'))"
    return UNIX_SECONDS


def add_moments(database: Database, report: FileReport, settings: InputSettings) -> None:
    """Gives `events` a column `moment` to sort by, and drops the rows whose time cannot be read."""
    database.run("ALTER TABLE events ADD COLUMN moment DOUBLE DEFAULT 0")
    # Passing over a time would teach sessions backwards if the log is newest first.
    suspect = next(filter(LIKE_A_TIME.search, report.ignored), None)
    if suspect and "time" not in report.columns and not settings.time_column:
        raise DataError(
            f"{report.file}: {suspect!r} may be the time of the events; "
            f"pass --time-column {suspect!r}, another column, or {NO_COLUMN} for row order"
        )
    if not report.columns.keys() & {"time", "date"}:
        report.notes.append("no time column: row order is the order")
        return
    written = WRITTEN.replace("{}", '"time"' if "time" in report.columns else '"date"')
    database.run(MACROS)
    order = settings.date_order or _date_order(database, written, report)
    database.run(f"UPDATE events SET moment = seconds({written}, {_formats(order)})")
    count, example = database.row(f"SELECT count(*), min({written}) FROM events WHERE moment IS NULL")
    report.unreadable(count, "no readable time", example, "dropped", REMEDY)
    database.run("DELETE FROM events WHERE moment IS NULL")


def _date_order(database: Database, written: str, report: FileReport) -> str:
    day_first, month_first, differing = database.row(
        rf"""SELECT count(day_first), count(month_first), min(day) FILTER (day_first != month_first)
        FROM (SELECT day, day_of(day, {_formats("day-first")}) AS day_first,
                          day_of(day, {_formats("month-first")}) AS month_first
              FROM (SELECT DISTINCT regexp_extract({written}, '^\D*(\d\d?[-/ ]\d\d?[-/ ]\d\d+)', 1) AS day
                    FROM events))"""
    )
    if day_first == month_first and differing:
        raise DataError(
            f"{report.file}: dates such as {differing!r} can be read two ways; "
            "pass --date-order day-first or --date-order month-first"
        )
    return "day-first" if day_first >= month_first else "month-first"


def _formats(order: str) -> str:
    return str([*ORDERED_DATES[order], *PLAIN_DATES])
