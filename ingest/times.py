"""Reads the times of an event log."""

import re
import time

from bipnet.bundle.errors import DataError
from bipnet.ingest.database import Database
from bipnet.ingest.settings import NO_COLUMN
from bipnet.ingest.table import Table

LIKE_A_TIME = re.compile(r"(?i:timestamp|(?:^|[\W_])(?:time|date|datetime|ts|at)$)|[a-z](?:Time|Date|At)$")
REMEDY = f"write times as 2024-03-14 13:05:00, or pass --time-column {NO_COLUMN} for row order"
DAY = 86_400
HOURS = "%Y%m%d%H"

_NAMED_MONTHS = [
    spelling.replace("%b", month)
    for spelling in ("%d %b %y", "%d %b %Y", "%b %d %y", "%b %d %Y")
    for month in ("%b", "%B")
]
PLAIN_DATES = ["%Y%m%d", "%d.%m.%y", "%d.%m.%Y", *_NAMED_MONTHS]
ORDERED_DATES = {
    "day-first": ["%d %m %y", "%d %m %Y"],
    "month-first": ["%m %d %y", "%m %d %Y"],
    "year-first": ["%y %m %d"],
}
ZONES = {
    name: offset
    for offset, names in {
        "+00": "Z UTC GMT WET",
        "+01": "CET MEZ BST WEST",
        "+02": "CEST MESZ EET",
        "+03": "EEST MSK",
        "+05:30": "IST",
        "+08": "SGT HKT",
        "+09": "JST KST",
        "+10": "AEST",
        "+11": "AEDT",
        "-03": "BRT",
        "-04": "EDT",
        "-05": "EST CDT",
        "-06": "CST MDT",
        "-07": "MST PDT",
        "-08": "PST",
    }.items()
    for name in names.split()
}
ISO = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]+( UTC|Z|[+-][\d:]+)?$"
# The date is whatever stands before and after the clock.
SPELT = (
    r"(?i)^(.*?)(?:[T,\s:]|^)(\d\d?:\d\d?(?::\d\d?(?:[.,]\d+)?)?)\s*(?:([AP])\.?M\.?)?\s*"
    rf"({'|'.join(ZONES)})?\s*([+-]\d\d(?::?\d\d)?)?\s*(\[?[a-z]+/[a-z_/]+\]?)?(?:\(.*\))?(.*)$"
)
PARTS = ["before", "clock", "half", "zone", "offset", "region", "after"]
WEEKDAY = "(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]* "

MACROS = rf"""
    CREATE MACRO words(text) AS
        text.regexp_replace('(?i)(\bat\b|\. |[-/,\s\[\]])+', ' ', 'g').trim()
            .regexp_replace('{WEEKDAY}', '').regexp_replace('(\d)(st|nd|rd|th)\b', '\1');
    CREATE MACRO day_of(text, formats) AS epoch(CASE
        WHEN regexp_matches(text, '^\d{{4}}\W')
            THEN try_strptime(replace(text, '.', ' '), ['%Y %m %d', '%Y %b %d', '%Y %B %d'])
        ELSE try_strptime(text, formats) END);
    CREATE MACRO clock_of(part) AS
        epoch(try_cast('1970-01-01 ' || replace(part.clock, ',', '.')
            || if(part.clock LIKE '%:%:%', '', ':00')
            || CASE WHEN part.offset != '' OR part.zone = '' THEN part.offset
                    ELSE (MAP {ZONES})[upper(part.zone)] END AS TIMESTAMPTZ))
        + CASE WHEN upper(part.half) = 'P' AND part.clock NOT LIKE '12:%' THEN 43200
               WHEN upper(part.half) = 'A' AND part.clock LIKE '12:%' THEN -43200 ELSE 0 END;
    CREATE MACRO on_day(day, clock) AS regexp_replace(day, '[T ]00:00:00[\d.:+Z]*$', '') || ' ' || clock;
    CREATE MACRO joined_time(day, clock) AS CASE
        WHEN day IS NULL OR clock IS NULL THEN coalesce(clock, day)
        WHEN regexp_matches(clock, '^\d\d?:') THEN on_day(day, clock)
        WHEN regexp_matches(clock, '^\d{{5,6}}$')
            THEN on_day(day, clock[:-5] || ':' || clock[-4:-3] || ':' || clock[-2:])
        -- 1305 or a count of steps. Either gives the order within the day.
        WHEN regexp_matches(clock, '^\d{{1,4}}$') THEN on_day(day, '00:00:00.' || lpad(clock, 4, '0'))
        ELSE clock END;
    CREATE MACRO whole_time(text) AS CASE
        WHEN regexp_matches(text, '{ISO}') THEN epoch(try_cast(text AS TIMESTAMPTZ))
        WHEN regexp_matches(text, '^(19|20)\d{{6}}[T ]?\d{{6}}(Z|[+-]\d+)?$')
            THEN coalesce(
                epoch(try_strptime(translate(text, 'TZ ', ''), ['%Y%m%d%H%M%S', '%Y%m%d%H%M%S%z'])),
                try_cast(text AS DOUBLE))
        WHEN regexp_matches(text, '^\d+([.,]\d+)?([eE]\+?\d\d?)?$') THEN replace(text, ',', '.')::DOUBLE END;
"""
# A moment as seconds since 1970, if it looks like a time from 1998 on, in seconds or in a thousandth part.
UNIX_SECONDS = "CASE {} END".format(
    " ".join(f"WHEN moment BETWEEN 9e{8 + n} AND 9e{9 + n} THEN moment / 1e{n}" for n in (0, 3, 6, 9))
)


def with_times(query: str) -> str:
    """Reads what needs no other row: all of a number or an ISO time, and the clock of any other.

    Those others keep their `day` as text. There are few different ones, and they settle each other's order.
    """
    return f"""
        SELECT * EXCLUDE (whole, part), coalesce(whole, if(part.clock = '', 0, clock_of(part))) AS seconds,
               if(part.clock = '', written, part.before || ' ' || part.after) AS day,
               if(part.offset = '', nullif(trim(part.region, '[]'), ''), NULL) AS region,
               coalesce(part.clock != '', true) AS has_clock
        FROM (SELECT *, CASE WHEN whole IS NULL THEN regexp_extract(written, '{SPELT}', {PARTS}) END AS part
        FROM (SELECT *, whole_time(written) AS whole
        FROM (SELECT * EXCLUDE ("time", "date"), joined_time("date", "time") AS written FROM ({query}))))"""


def check_time_columns(table: Table) -> bool:
    """Whether the log has times."""
    sources = [source for source in table.report.sources if source.columns]
    timeless = [source for source in sources if not source.columns.keys() & {"time", "date"}]
    for source in () if table.settings.time_column else sources:
        # Passing over a time would teach sessions backwards if the log is newest first.
        if "time" not in source.columns and (
            suspect := next(filter(LIKE_A_TIME.search, source.ignored), None)
        ):
            raise DataError(
                f"{source.name}: {suspect!r} may be the time of the events; "
                f"pass --time-column {suspect!r}, another column, or {NO_COLUMN} for row order"
            )
    if 0 < len(timeless) < len(sources):
        raise DataError(f"{timeless[0].name}: has no time column, though other files have; {REMEDY}")
    if timeless:
        table.report.notes.append("no time column: row order is the order")
    return not timeless


def read_days(table: Table) -> None:
    """Makes the table `days`: for each `day` and `region`, the `midnight` at which it began."""
    database = table.database
    readings = (
        f'day_of(words(day), {[*formats, *PLAIN_DATES]}) AS "{order}"'
        for order, formats in ORDERED_DATES.items()
    )
    database.run(
        f"""CREATE TABLE spelt_days AS
            SELECT day, region, {", ".join(readings)}
            FROM (SELECT DISTINCT day, region FROM {table.name} WHERE day NOT NULL)"""
    )
    day_first, month_first, differing = database.row(
        """SELECT count("day-first"), count("month-first"), min(day) FILTER ("day-first" != "month-first")
           FROM spelt_days"""
    )
    if day_first == month_first and differing and not table.settings.date_order:
        raise DataError(
            f"{table.report.file}: dates such as {differing.strip()!r} can be read two ways; "
            "pass --date-order day-first or --date-order month-first"
        )
    order = table.settings.date_order or ("day-first" if day_first >= month_first else "month-first")
    if not table.settings.date_order:
        _refuse_leading_years(table, order)
    # A region's offset is taken at noon, so the small hours of the two days on which clocks change are off.
    database.run(
        f"""CREATE TABLE days AS SELECT day, region, CASE WHEN region IS NULL THEN "{order}" ELSE
                epoch(try_cast(make_timestamp(("{order}" + 43200)::BIGINT * 1000000) || ' ' || region
                    AS TIMESTAMPTZ)) - 43200 END AS midnight
            FROM spelt_days"""
    )


def _refuse_leading_years(table: Table, order: str) -> None:
    """24-03-05 and 24-03-18 are far likelier to be days apart than years."""
    (example,) = table.database.row(
        f"""SELECT if(count("year-first") >= count("{order}")
                      AND max("year-first") - min("year-first") < max("{order}") - min("{order}"),
                      min(day), NULL)
            FROM spelt_days"""
    )
    if example:
        raise DataError(
            f"{table.report.file}: dates such as {example.strip()!r} may begin with the year; "
            f"pass --date-order year-first or --date-order {order}"
        )


def clock_seconds(database: Database, relation: str) -> str | None:
    """SQL for a `moment` as seconds since 1970, or None if the moments only give an order."""
    first, last, fractional, unix_share = database.row(
        f"""SELECT min(moment), max(moment), bool_or(moment % 1 > 0), count({UNIX_SECONDS}) / count(*)
            FROM {relation}"""
    )
    if fractional and first >= 36_526 and last <= 73_050:  # a spreadsheet's days, from 2000 to 2099
        return f"round((moment - 25569) * {DAY}, 3)"
    for scale, spelling in ((1, "%Y%m%d"), (100, HOURS), (10_000, "%Y%m%d%H%M")):
        # As Unix times, hours would lie in the future.
        if (
            first >= 20_000_101 * scale
            and last < 21_000_000 * scale
            and (scale != 100 or first > time.time())
        ):
            return f"epoch(try_strptime(moment::BIGINT::TEXT, '{spelling}'))"
    return UNIX_SECONDS if unix_share > 0.5 else None
