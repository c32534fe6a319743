"""Reads an event log, and an item file if there is one, into sessions and a catalogue."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bipnet.bundle.catalogue import MAX_TEXT_LENGTH, Catalogue
from bipnet.bundle.errors import DataError
from bipnet.ingest.columns import EVENT_LOG, ITEM_FILE, Layout, require_named_columns
from bipnet.ingest.prices import add_amounts
from bipnet.ingest.report import FileReport
from bipnet.ingest.sessions import Sessions
from bipnet.ingest.settings import InputSettings
from bipnet.ingest.tables import Database, load_table, scratch_database
from bipnet.ingest.times import add_moments

YES = ["true", "t", "yes", "y", "1", "1.0", "in stock", "in_stock", "instock"]
NO = ["false", "f", "no", "n", "0", "0.0", "out of stock", "out_of_stock", "outofstock", "sold out"]
FEATURES = "COLUMNS(['title', 'amount', 'category', 'brand'])"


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
            _list_items(database, reports[1])
        else:
            database.run("CREATE TABLE listed AS SELECT *, true AS available FROM logged")
        catalogue = _catalogue(database)
        return Log(_sessions(database), catalogue, reports)


def _load(database: Database, table: str, path: Path, layout: Layout, settings: InputSettings) -> FileReport:
    report = load_table(database, table, path, layout, settings)
    for role in layout.required:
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


def _list_items(database: Database, report: FileReport) -> None:
    (totals,) = database.row(
        """DELETE FROM items WHERE regexp_full_match(item, '(?i)(grand |sub)?(totals?|sum):?')
               AND item NOT IN (SELECT item FROM logged)"""
    )
    report.note(totals, "with a spreadsheet's total: skipped")
    (unclear,) = database.row("SELECT min(available) FROM items WHERE NOT lower(available) IN ?", YES + NO)
    if unclear:
        raise DataError(f"{report.file}: availability must be true or false, not {unclear[:40]!r}")
    database.run(
        f"""CREATE TABLE listed AS
            SELECT item, arg_max({FEATURES}, rowid), count(*) - 1 AS repeats,
                   coalesce(arg_max(lower(available) IN ?, rowid), true) AS available
            FROM items GROUP BY item""",
        YES,
    )
    repeats, example = database.row("SELECT sum(repeats), min(item) FROM listed WHERE repeats > 0")
    report.note(repeats, "that repeat an item: later values win", example)

    unlisted, example = database.row("SELECT count(*), min(item) FROM logged ANTI JOIN listed USING (item)")
    if unlisted == database.row("SELECT count(*) FROM logged")[0]:
        (listed,) = database.row("SELECT min(item) FROM listed")
        raise DataError(
            f"{report.file}: lists no item of the log; it has {listed!r}, the log has {example!r}"
        )
    report.note(unlisted, "items of the log are not listed: learnt from, never recommended", example)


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
