"""Reads an event log, and an item file if there is one, into sessions and a catalogue."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bipnet.bundle.arrays import Floats
from bipnet.bundle.catalogue import MAX_TEXT_LENGTH, Catalogue
from bipnet.bundle.errors import DataError
from bipnet.bundle.freshness import FIELDS, Freshness
from bipnet.ingest.columns import EVENT_LOG, ITEM_FILE, Layout, require_named_columns
from bipnet.ingest.items import FEATURES, list_items
from bipnet.ingest.prices import add_amounts
from bipnet.ingest.report import FileReport
from bipnet.ingest.sessions import Sessions
from bipnet.ingest.settings import InputSettings
from bipnet.ingest.tables import Database, load_table, scratch_database
from bipnet.ingest.timeline import Timeline
from bipnet.ingest.times import add_moments, clock_seconds

# What trackers write for a visitor without a session. Taken as an ID, it would join strangers.
NO_SESSION = ["none", "undefined", "unknown", "-"]
COLUMN_OF = {"price": "amount", "category": "category", "brand": "brand", "title": "title"}


@dataclass(frozen=True)
class Log:
    sessions: Sessions
    catalogue: Catalogue
    reports: list[FileReport]
    freshness: Freshness
    timeline: Timeline

    @property
    def sizes(self) -> dict[str, int]:
        return {
            "events": len(self.sessions.items),
            "sessions": len(self.sessions),
            "cases": len(self.sessions.items) - len(self.sessions),
            "items": len(self.catalogue),
            "available_items": int(self.catalogue.available.sum()),
        }


def read_log(events: Path, items: Path | None = None, settings: InputSettings | None = None) -> Log:
    settings = settings or InputSettings()
    with scratch_database() as database:
        reports = [_load(database, "events", events, EVENT_LOG, settings)]
        if items:
            reports.append(_load(database, "items", items, ITEM_FILE, settings))
        require_named_columns(settings, [report.columns for report in reports])
        add_moments(database, reports[0], settings)

        logged_at, clock = _written(events, settings), clock_seconds(database)
        # `least` passes over a null, so a log without clock times counts as of its file's time.
        dated = (
            f"max(least({clock}, {logged_at})) FILTER ({column} IS NOT NULL) AS {field}_time"
            for field, column in COLUMN_OF.items()
        )
        database.run(
            f"""CREATE TABLE logged AS
                SELECT item, arg_max({FEATURES}, (moment, rowid)), count(DISTINCT session) AS popularity,
                       {", ".join(dated)}
                FROM events GROUP BY item"""
        )
        if items:
            list_items(database, reports[1])
        else:
            database.run("CREATE TABLE listed AS SELECT *, true AS available FROM logged")
        catalogue, (sessions, starts) = _catalogue(database), _sessions(database, clock)
        (latest,) = database.row(f"SELECT max({clock}) FROM events")
        timeline = Timeline.of(sessions, catalogue.ids, starts, min(latest, logged_at) if latest else np.nan)
        freshness = _freshness(database, _written(items, settings) if items else None)
        return Log(sessions, catalogue, reports, freshness, timeline)


def _written(path: Path, settings: InputSettings) -> float:
    """A nightly job reads its files hours after they were dumped, and the shop has moved on since."""
    written = settings.data_time.timestamp() if settings.data_time else path.stat().st_mtime
    return min(written, time.time())


def _load(database: Database, table: str, path: Path, layout: Layout, settings: InputSettings) -> FileReport:
    report = load_table(database, table, path, layout, settings)
    if "session" in layout.required:
        database.run(f"UPDATE {table} SET session = NULL WHERE lower(session) IN ?", NO_SESSION)
    for role in layout.required:
        query = rf"SELECT min({role}) FROM {table} WHERE regexp_full_match({role}, '\d[.,]\d+[eE]\+\d+')"
        if rounded := database.row(query)[0]:
            raise DataError(f"{path}: the {role} ID {rounded!r} was rounded as a number; save IDs as text")
        (count,) = database.row(f"DELETE FROM {table} WHERE {role} IS NULL")
        report.note(count, f"with no {role}: dropped")
    if not database.row(f"SELECT count(*) FROM {table}")[0]:
        raise DataError(f"{path}: no row has a value for {' and '.join(layout.required)}")
    for role in ("item", "category", "brand"):
        (example,) = database.row(
            f"SELECT min({role}) FROM {table} WHERE length({role}) > ?", MAX_TEXT_LENGTH
        )
        if example:
            raise DataError(
                f"{path}: the {role} {example[:40]!r}... is over {MAX_TEXT_LENGTH} characters long"
            )
    # A no-break space looks like any other, so it must not split a category in two.
    spaced = (f"{role} = replace({role}, chr(160), ' ')" for role in ("category", "brand", "title"))
    database.run(f"UPDATE {table} SET {', '.join(spaced)}")
    add_amounts(database, table, report, settings)
    return report


def _catalogue(database: Database) -> Catalogue:
    columns = database.run(
        """SELECT item AS id, coalesce(listed.title, logged.title) AS title,
                  coalesce(listed.amount, logged.amount) AS price,
                  coalesce(listed.category, logged.category) AS category,
                  coalesce(listed.brand, logged.brand) AS brand,
                  coalesce(listed.available, false) AS available, coalesce(logged.popularity, 0) AS popularity
           FROM logged FULL JOIN listed USING (item) ORDER BY id"""
    ).fetchnumpy()
    return Catalogue.from_columns({name: values.tolist() for name, values in columns.items()})


def _freshness(database: Database, listed_at: float | None) -> Freshness:
    listed = listed_at or "NULL"
    times = (
        f"coalesce(if(listed.{column} IS NULL, NULL, {listed}), logged.{field}_time, 0) AS {field}"
        for field, column in COLUMN_OF.items()
    )
    columns = database.run(
        f"""SELECT {", ".join(times)}, if(listed.item IS NULL, 0, {listed_at or 0}) AS available
            FROM logged FULL JOIN listed USING (item) ORDER BY item"""
    ).fetchnumpy()
    return Freshness(np.stack([columns[field] for field in FIELDS], axis=1, dtype=np.float64))


def _sessions(database: Database, clock: str) -> tuple[Sessions, Floats]:
    """Sessions in the order of their first events, and those events' times. File order breaks ties."""
    database.run(
        f"""CREATE TABLE starts AS
            SELECT session, row_number() OVER (ORDER BY min((moment, rowid))) - 1 AS place,
                   coalesce(min({clock}), 'NaN') AS start
            FROM events GROUP BY session"""
    )
    events = database.run(
        """WITH numbered AS (SELECT item, row_number() OVER (ORDER BY item) - 1 AS number
                             FROM (SELECT item FROM logged UNION SELECT item FROM listed))
           SELECT number, place FROM events JOIN numbered USING (item) JOIN starts USING (session)
           ORDER BY place, moment, events.rowid"""
    ).fetchnumpy()
    starts = database.run("SELECT start FROM starts ORDER BY place").fetchnumpy()["start"]
    return Sessions(np.asarray(events["number"]), np.bincount(events["place"])), np.asarray(starts)
