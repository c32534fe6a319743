"""Turns the rows of an item file into the table `listed`, and checks it against the log."""

from bipnet.bundle.errors import DataError
from bipnet.ingest.report import MOST_UNREADABLE, FileReport
from bipnet.ingest.tables import Database

FEATURES = "COLUMNS(['title', 'amount', 'category', 'brand'])"
YES = ["true", "t", "yes", "y", "instock", "available", "preorder", "backorder"]
NO = ["false", "f", "no", "n", "outofstock", "unavailable", "soldout", "discontinued"]
ON_SALE = f"""CASE WHEN regexp_replace(lower(available), '[ _-]', '', 'g') IN {YES} THEN true
                   WHEN regexp_replace(lower(available), '[ _-]', '', 'g') IN {NO} THEN false
                   ELSE try_cast(replace(available, ',', '.') AS DOUBLE) > 0 END"""
TOTAL = "(?i)(grand |sub)?(total[se]?|totaal|sum|summe|gesamt|somme):?"


def list_items(database: Database, report: FileReport) -> None:
    (totals,) = database.row(
        "DELETE FROM items WHERE regexp_full_match(item, ?) AND item NOT IN (SELECT item FROM logged)", TOTAL
    )
    report.note(totals, "with a spreadsheet's total: skipped")
    if unclear := database.row(f"SELECT min(available) FROM items WHERE ({ON_SALE}) IS NULL")[0]:
        raise DataError(
            f"{report.file}: {report.columns['available']!r} holds {unclear[:40]!r}; "
            "write true, false or a count of stock, or pass --available-column none"
        )
    database.run(
        f"""CREATE TABLE listed AS
            SELECT item, arg_max({FEATURES}, rowid), count(*) - 1 AS repeats,
                   coalesce(arg_max({ON_SALE}, rowid), true) AS available
            FROM items GROUP BY item"""
    )
    repeats, example = database.row("SELECT sum(repeats), min(item) FROM listed WHERE repeats > 0")
    report.note(repeats, "that repeat an item: later values win", example)
    _match_log(database, report)


def _match_log(database: Database, report: FileReport) -> None:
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
