"""Reads an event log, and an item file if there is one, into sessions and a catalogue."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.catalogue import Catalogue
from bipnet.bundle.freshness import FIELDS, Freshness
from bipnet.ingest.database import Database, scratch_database
from bipnet.ingest.events import Events, read_events
from bipnet.ingest.features import COLUMN_OF
from bipnet.ingest.files import find_files
from bipnet.ingest.items import list_items, read_items
from bipnet.ingest.loading import require_named_columns
from bipnet.ingest.report import Report
from bipnet.ingest.sessions import Sessions
from bipnet.ingest.settings import InputSettings
from bipnet.ingest.table import Table
from bipnet.ingest.timeline import Timeline
from bipnet.ingest.visits import group_sessions, ordered


@dataclass(frozen=True)
class Log:
    sessions: Sessions
    catalogue: Catalogue
    reports: list[Report]
    freshness: Freshness
    timeline: Timeline
    began: float  # seconds since 1970; NaN without clock times
    ended: float

    @property
    def sizes(self) -> dict[str, int]:
        return {
            "events": len(self.sessions.items),
            "sessions": len(self.sessions),
            "cases": len(self.sessions.items) - len(self.sessions),
            "items": len(self.catalogue),
            "available_items": int(self.catalogue.available.sum()),
        }


def read_log(
    events: Path | Sequence[Path], items: Path | None = None, settings: InputSettings | None = None
) -> Log:
    """Each path may be a pattern."""
    settings = settings or InputSettings()
    event_files = find_files([events] if isinstance(events, Path) else events)
    item_files = find_files([items] if items else [])
    # A pattern such as *.csv catches the item file too.
    event_files = [path for path in event_files if not any(map(path.samefile, item_files))] or event_files
    with scratch_database() as database:
        listing = read_items(database, item_files, settings) if items else None
        log = read_events(database, event_files, settings)
        tables = [log.table, listing] if listing else [log.table]
        require_named_columns(tables)
        group_sessions(log, settings.max_session_events)

        written = _date_files(log.table, "log_files")
        _log_items(database)
        if listing:
            list_items(listing)
            _date_files(listing, "item_files")
        else:
            database.run(
                """CREATE TABLE listed AS SELECT *, true AS available, 0 AS row FROM logged;
                   CREATE TABLE item_files AS SELECT 0 AS row, NULL::DOUBLE AS written"""
            )
        sessions, starts = _sessions(log)
        catalogue, freshness = _catalogue(database, sessions), _freshness(database)
        (latest,) = database.row("SELECT coalesce(max(seconds), 'NaN') FROM latest")
    timeline = Timeline.of(sessions, catalogue.ids, starts, float(np.minimum(latest, written)))
    reports = [table.report for table in tables]
    return Log(sessions, catalogue, reports, freshness, timeline, float(np.fmin.reduce(starts)), latest)


def _date_files(table: Table, name: str) -> float:
    """Makes a table of each file's first `row` and when it was `written`. Returns the latest such time.

    A nightly job reads its files hours after they were dumped, and the shop has moved on since.
    """
    told = table.settings.data_time
    times = {
        row: min(told.timestamp() if told else path.stat().st_mtime, time.time())
        for row, path in table.files.items()
    }
    query = f"CREATE TABLE {name} AS SELECT unnest(?) AS row, unnest(?) AS written"
    table.database.run(query, list(times), list(times.values()))
    return max(times.values())


def _log_items(database: Database) -> None:
    """Makes `logged`: the latest value of each field of each item, and when it was true."""
    fields = (
        # `least` passes over a null, so a log without clock times counts as of its file's time.
        f"""arg_max({column}, last) AS {column},
            max(least(seconds, written)) FILTER ({column} NOT NULL) AS {field}_time"""
        for field, column in COLUMN_OF.items()
    )
    database.run(
        f"""CREATE TABLE latest AS
            SELECT fact, max(struct_pack(moment, "row")) AS last, max(seconds) AS seconds
            FROM visits ANTI JOIN bots USING (session) GROUP BY fact;
            CREATE TABLE logged AS SELECT item, {", ".join(fields)}
            FROM latest ASOF JOIN log_files ON last.row >= log_files.row JOIN facts USING (fact)
            GROUP BY item"""
    )


def _sessions(log: Events) -> tuple[Sessions, Floats]:
    """Sessions as catalogue rows, and the times of their first events."""
    database = log.table.database
    database.run(
        """CREATE TABLE numbered AS SELECT fact, item, number FROM facts JOIN (
               SELECT item, (row_number() OVER (ORDER BY item) - 1)::INTEGER AS number
               FROM (SELECT item FROM logged UNION SELECT item FROM listed)) USING (item)"""
    )
    items = np.asarray(database.run(ordered(log, "number", "numbered")).fetchnumpy()["number"])
    starts = database.run(
        "SELECT coalesce(start, 'NaN') AS start, length FROM starts ORDER BY place"
    ).fetchnumpy()
    return Sessions(items.astype(np.int64), np.asarray(starts["length"])), np.asarray(starts["start"])


def _catalogue(database: Database, sessions: Sessions) -> Catalogue:
    columns = database.run(
        """SELECT item AS id, coalesce(listed.title, logged.title) AS title,
                  coalesce(listed.amount, logged.amount) AS price,
                  coalesce(listed.category, logged.category) AS category,
                  coalesce(listed.brand, logged.brand) AS brand,
                  coalesce(listed.available, false) AS available
           FROM logged FULL JOIN listed USING (item) ORDER BY id"""
    ).fetchnumpy()
    popularity: Ints = sessions.holding(len(columns["id"]))
    return Catalogue.from_columns(
        {name: values.tolist() for name, values in {**columns, "popularity": popularity}.items()}
    )


def _freshness(database: Database) -> Freshness:
    times = (
        f"coalesce(if(listed.{column} IS NULL, NULL, written), logged.{field}_time, 0) AS {field}"
        for field, column in COLUMN_OF.items()
    )
    columns = database.run(
        f"""SELECT {", ".join(times)}, coalesce(written, 0) AS available
            FROM logged FULL JOIN (
                SELECT listed.*, written FROM listed ASOF JOIN item_files ON listed.row >= item_files.row
            ) listed USING (item) ORDER BY item"""
    ).fetchnumpy()
    return Freshness(np.stack([columns[field] for field in FIELDS], axis=1, dtype=np.float64))
