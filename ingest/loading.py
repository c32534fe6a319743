"""Fills a table from files of any kind."""

import csv
import lzma
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from zipfile import BadZipFile

import duckdb
from python_calamine import CalamineError
from pyzstd import ZstdError

from bipnet.bundle.errors import DataError
from bipnet.ingest.columns import USUAL_NAMES, column_flag, listed, plain_name
from bipnet.ingest.files import PARQUET, kind_of
from bipnet.ingest.formats.delimited import read_delimited
from bipnet.ingest.formats.typed import read_json, read_parquet
from bipnet.ingest.formats.workbook import read_workbook
from bipnet.ingest.settings import NO_COLUMN
from bipnet.ingest.table import Table

READERS = (
    dict.fromkeys(PARQUET, read_parquet)
    | dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json)
    | dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook)
)
UNREADABLE = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    ZstdError,
    BadZipFile,
    CalamineError,
    csv.Error,
    duckdb.Error,
)


def load_files(table: Table, paths: Sequence[Path]) -> None:
    report = table.report
    for path in paths:
        table.files[table.stored] = path
        try:
            READERS.get(kind_of(path), read_delimited)(table, path)
        except OSError as error:
            raise DataError(f"{error.filename or path}: {error.strerror or error}") from None
        except UNREADABLE as error:
            raise DataError(f"{path}: cannot be read: {str(error).splitlines()[0]}") from None
    empty = [source.name for source in report.sources if not source.columns]
    if len(empty) == len(report.sources):
        raise DataError(f"{report.file}: " + ("; ".join(report.drops()) or "the file is empty"))
    report.note(len(empty), "empty file(s)", min(empty, default=None))


def require_rows(table: Table) -> None:
    if not table.report.kept:
        why = "; ".join(table.report.drops())
        raise DataError(f"{table.report.file}: no row is {f'left; {why}' if why else 'under the header'}")


def require_named_columns(tables: Sequence[Table], excused: Collection[str] = ()) -> None:
    """A flag that names a column of no file is a mistake, not something to pass over."""
    sources = [source for table in tables for source in table.report.sources]
    for role in USUAL_NAMES:
        named = tables[0].settings.column(role)
        found = {plain_name(",".join(source.columns[role])) for source in sources if role in source.columns}
        if named and named != NO_COLUMN and role not in excused and plain_name(named) not in found:
            unused = list(dict.fromkeys(name for source in sources for name in source.ignored))
            raise DataError(
                f"{column_flag(role)}: no column {named!r}; those not in use are: {listed(unused)}"
            )


def refuse_rounded(table: Table, texts: str, role: str) -> None:
    """`texts` is a query for one column."""
    (rounded,) = table.database.row(
        rf"""SELECT min(text) FROM ({texts}) _(text) WHERE strlen(text) < 25 AND contains(text, '+')
             AND regexp_full_match(text, '-?\d[.,]\d+[eE]\+\d+')"""
    )
    if rounded:
        raise DataError(
            f"{table.report.file}: the {role} ID {rounded!r} was rounded as a number; save IDs as text"
        )
