"""Reads an item file into the table `listed`, and checks it against the log's items in `logged`."""

from collections.abc import Sequence
from pathlib import Path

from bipnet.bundle.errors import DataError
from bipnet.ingest.columns import ITEM_FILE
from bipnet.ingest.database import Database
from bipnet.ingest.features import COLUMN_OF, SPACED, check_labels
from bipnet.ingest.loading import load_files, require_rows
from bipnet.ingest.prices import map_prices
from bipnet.ingest.report import MOST_UNREADABLE, Report
from bipnet.ingest.settings import InputSettings
from bipnet.ingest.table import Table

YES = ["true", "t", "yes", "y", "instock", "available", "preorder", "backorder"]
NO = ["false", "f", "no", "n", "outofstock", "unavailable", "soldout", "discontinued"]
ON_SALE = f"""CASE WHEN regexp_replace(lower(available), '[ _-]', '', 'g') IN {YES} THEN true
                   WHEN regexp_replace(lower(available), '[ _-]', '', 'g') IN {NO} THEN false
                   ELSE try_cast(replace(available, ',', '.') AS DOUBLE) > 0 END"""
TOTAL = "(?i)(grand |sub)?(total[se]?|totaal|sum|summe|gesamt|somme):?"


def read_items(database: Database, paths: Sequence[Path], settings: InputSettings) -> Table:
    table = Table(database, "item_rows", ITEM_FILE, settings)
    load_files(table, paths)
    _drop(table, "item IS NULL", "no item")
    _drop(table, table.repeats_header, "the header again")
    require_rows(table)
    check_labels(table, table.name)
    return table


def list_items(table: Table) -> None:
    database, report = table.database, table.report
    total = f"regexp_full_match(item, '{TOTAL}') AND item NOT IN (SELECT item FROM logged)"
    _drop(table, total, "a spreadsheet's total")
    if unclear := database.row(f"SELECT min(available) FROM item_rows WHERE ({ON_SALE}) IS NULL")[0]:
        column = next(each.columns["available"][0] for each in report.sources if "available" in each.columns)
        raise DataError(
            f"{report.file}: {column!r} holds {unclear[:40]!r}; "
            "write true, false or a count of stock, or pass --available-column none"
        )
    map_prices(table, "(SELECT price, 1 AS rows FROM item_rows)", "item_prices")
    database.run(
        f"""CREATE TABLE listed AS
            SELECT item, arg_max(COLUMNS({list(COLUMN_OF.values())}), row), count(*) - 1 AS repeats,
                   coalesce(arg_max({ON_SALE}, row), true) AS available, max(row) AS row
            FROM (SELECT item_rows.rowid AS row, item, value AS amount, {SPACED}, available
                  FROM item_rows LEFT JOIN item_prices ON price = text)
            GROUP BY item"""
    )
    repeats, example = database.row("SELECT sum(repeats), min(item) FROM listed WHERE repeats > 0")
    report.note(repeats, "that repeat an item: later values win", example)
    _match_log(database, report)


def _drop(table: Table, condition: str, reason: str) -> None:
    (example,) = table.database.row(
        f"SELECT arg_min(concat_ws(', ', *COLUMNS(*)), rowid) FROM item_rows WHERE {condition}"
    )
    table.report.drop(table.database.row(f"DELETE FROM item_rows WHERE {condition}")[0], reason, example)


def _match_log(database: Database, report: Report) -> None:
    (logged,) = database.row("SELECT count(*) FROM logged")
    unlisted, example = database.row("SELECT count(*), min(item) FROM logged ANTI JOIN listed USING (item)")
    if unlisted == logged:
        (listed,) = database.row("SELECT min(item) FROM listed")
        raise DataError(
            f"{report.file}: lists no item of the log; it has {listed!r}, the log has {example!r}"
        )
    twins, pair = database.row(
        """SELECT count(*), min([unseen.item, unlisted.item])
           FROM (FROM logged ANTI JOIN listed USING (item)) unlisted
           JOIN (FROM listed ANTI JOIN logged USING (item)) unseen
               ON ltrim(unlisted.item, '0') = ltrim(unseen.item, '0')"""
    )
    if twins > max(1, logged * MOST_UNREADABLE):
        raise DataError(
            f"{report.file}: {twins:,} IDs differ from the log's in their leading zeros; "
            f"it has {pair[0]!r}, the log has {pair[1]!r}"
        )
    report.note(unlisted, "items of the log are not listed: learnt from, never recommended", example)
    unseen, example = database.row("SELECT count(*), min(item) FROM listed ANTI JOIN logged USING (item)")
    report.note(unseen, "items are not in the log: recommended as new items", example)
