"""Reads an event log, and an item file if there is one, into sessions and a catalogue."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bipnet.bundle.catalogue import MAX_TEXT_LENGTH, Catalogue
from bipnet.bundle.errors import DataError
from bipnet.ingest.columns import EVENT_LOG, ITEM_FILE, Layout, require_named_columns
from bipnet.ingest.items import FEATURES, list_items
from bipnet.ingest.prices import add_amounts
from bipnet.ingest.report import FileReport
from bipnet.ingest.sessions import Sessions
from bipnet.ingest.settings import InputSettings
from bipnet.ingest.tables import Database, load_table, scratch_database
from bipnet.ingest.times import add_moments

# What trackers write for a visitor without a session. Taken as an ID, it would join strangers.
NO_SESSION = ["none", "undefined", "unknown", "-"]


@dataclass(frozen=True)
class Log:
    sessions: Sessions
    catalogue: Catalogue
    reports: list[FileReport]


def read_log(events: Path, items: Path | None = None, settings: InputSettings | None = None) -> Log:
    settings = settings or InputSettings()
    with scratch_database() as database:
        reports = [_load(database, "events", events, EVENT_LOG, settings)]
        if items:
            reports.append(_load(database, "items", items, ITEM_FILE, settings))
        require_named_columns(settings, [report.columns for report in reports])
        add_moments(database, reports[0], settings)

        database.run(
            f"""CREATE TABLE logged AS
                SELECT item, arg_max({FEATURES}, (moment, rowid)), count(DISTINCT session) AS popularity
                FROM events GROUP BY item"""
        )
        if items:
            list_items(database, reports[1])
        else:
            database.run("CREATE TABLE listed AS SELECT *, true AS available FROM logged")
        catalogue = _catalogue(database)
        return Log(_sessions(database), catalogue, reports)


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


def _sessions(database: Database) -> Sessions:
    """Sessions in the order of their first events. Among equal times, file order decides."""
    events = database.run(
        """WITH numbered AS (SELECT item, row_number() OVER (ORDER BY item) - 1 AS number
                             FROM (SELECT item FROM logged UNION SELECT item FROM listed)),
                starts AS (SELECT session, row_number() OVER (ORDER BY min((moment, rowid))) - 1 AS place
                           FROM events GROUP BY session)
           SELECT number, place FROM events JOIN numbered USING (item) JOIN starts USING (session)
           ORDER BY place, moment, events.rowid"""
    ).fetchnumpy()
    return Sessions(np.asarray(events["number"]), np.bincount(events["place"]))
