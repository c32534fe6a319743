"""Loads a CSV or Parquet file into a DuckDB table: one text column for each role, rows in file order."""

import csv
import glob
import gzip
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import duckdb

from bipnet.bundle.errors import DataError
from bipnet.ingest.columns import Layout
from bipnet.ingest.report import FileReport
from bipnet.ingest.settings import InputSettings

PARQUET = {".parquet", ".pq"}
SEPARATORS = ",;\t|"
MOST_TITLE_LINES = 50
LONGEST_HEADER = 100_000
TIDY = r"""
    CREATE MACRO unless_missing(text) AS
        CASE WHEN lower(text) NOT IN ('', 'null', '\n', 'nan', 'n/a', '#n/a', '(not set)')
            THEN text END;
    CREATE MACRO tidy(text) AS unless_missing(trim(text, ' ' || chr(9) || chr(160)));
"""


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.connection = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": str(folder / "spill")}
        )
        self.run("SET TimeZone = 'UTC'; SET enable_progress_bar = false;" + TIDY)

    def run(self, query: str, *parameters: object) -> duckdb.DuckDBPyConnection:
        return self.connection.execute(query, parameters)

    def row(self, query: str, *parameters: object) -> tuple[Any, ...]:
        return self.run(query, *parameters).fetchall()[0]


@contextmanager
def scratch_database() -> Iterator[Database]:
    with TemporaryDirectory(prefix="bipnet-") as folder:
        database = Database(Path(folder))
        with database.connection:
            yield database


def load_table(
    database: Database, table: str, path: Path, layout: Layout, settings: InputSettings
) -> FileReport:
    suffix = path.suffix.lower()
    if suffix in {".xlsx", ".xls", ".json", ".jsonl", ".zip", ".zst", ".bz2", ".xz"}:
        raise DataError(f"{path}: {suffix} files cannot be read; give CSV, gzipped CSV or Parquet")
    load = _load_parquet if suffix in PARQUET else _load_csv
    try:
        return load(database, table, path, layout, settings)
    except UnicodeError:
        flag = f"--{layout.encoding_setting.replace('_', '-')}"
        raise DataError(
            f"{path}: not {layout.encoding(settings)} text; name its encoding with {flag} "
            "(Excel writes cp1252 or utf-16), or end its name in .gz or .parquet if it is such a file"
        ) from None
    except OSError as error:
        raise DataError(f"{path}: {error.strerror or error}") from None
    except (EOFError, zlib.error, csv.Error, duckdb.Error) as error:
        raise DataError(f"{path}: cannot be read: {str(error).splitlines()[0]}") from None


def _load_parquet(
    database: Database, table: str, path: Path, layout: Layout, settings: InputSettings
) -> FileReport:
    path.stat()  # for a plain message if it is missing, and so that a URL is never fetched
    source = glob.escape(str(path.resolve()))
    described = database.run("DESCRIBE FROM read_parquet(?)", source).fetchall()
    names = [column[0] for column in described]
    positions = layout.match(names, settings, str(path))
    values = {}
    for role, position in positions.items():
        value, type_name = f"#{position + 1}", described[position][1]
        text = f"{value}::VARCHAR"
        if type_name.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
            # An exponent marks a price's point as decimal. IDs turn into floats where a column has gaps.
            whole = rf"regexp_replace({text}, '\.0+$', '')"
            text = rf"regexp_replace({text}, '^([\d.]+)$', '\1e0')" if role == "price" else whole
        values[role] = text
    report = FileReport.of_header(str(path), names, positions)
    report.rows = _create(database, table, layout, values, "read_parquet(?)", source)
    return report


def _load_csv(
    database: Database, table: str, path: Path, layout: Layout, settings: InputSettings
) -> FileReport:
    # DuckDB gets the rows below the header as UTF-8 with one kind of line ending.
    body = database.folder / f"{table}.csv"
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with (
        opener(path, "rt", encoding=layout.encoding(settings)) as text,
        body.open("w", encoding="utf-8") as copy,
    ):
        separator, names, header_line = _find_header(text, layout, settings, path)
        positions = layout.match(names, settings, str(path))
        shutil.copyfileobj(text, copy)

    reader = f"""read_csv(?, delim = ?, columns = ?, header = false, auto_detect = false, quote = '"',
        escape = '"', rejects_table = '{table}_rejects', rejects_scan = '{table}_scan')"""
    columns = {f"c{position}": "VARCHAR" for position in range(len(names))}
    values = {role: f"c{position}" for role, position in positions.items()}
    report = FileReport.of_header(str(path), names, positions)
    report.rows = _create(database, table, layout, values, reader, str(body), separator, columns)
    body.unlink()

    # Files that were joined end to end repeat their header.
    repeats = " AND ".join(f"{role} = ?" for role in layout.required)
    (headers,) = database.row(
        f"DELETE FROM {table} WHERE {repeats}", *map(report.columns.get, layout.required)
    )
    report.note(headers, "that repeat the header: skipped")

    broken, line, example, swallowed = database.row(
        f"""SELECT count(DISTINCT line), min(line), arg_min(csv_line, line),
                   min(line) FILTER (error_type::VARCHAR LIKE '%QUOTE%' AND trim(csv_line, chr(10)) LIKE ?)
            FROM {table}_rejects WHERE trim(csv_line, ?) != ''""",
        "%\n%",
        SEPARATORS + " \n\x1a",
    )
    if swallowed:
        raise DataError(f"{path}: the quote that opens on line {swallowed + header_line} is not closed")
    if broken:
        report.rows += broken
        what = f"fields that do not fit the header's {len(names)}, first on line {line + header_line}"
        report.unreadable(broken, what, example.strip(), "dropped")
    return report


def _find_header(
    text: IO[str], layout: Layout, settings: InputSettings, path: Path
) -> tuple[str, list[str], int]:
    """The first line that names the required columns, or else the widest, for the error message to list."""
    widest: tuple[str, list[str], int] = (",", [], 0)
    for number in range(1, MOST_TITLE_LINES + 1):
        line = text.readline(LONGEST_HEADER).removeprefix("\ufeff")
        for separator in SEPARATORS:
            names = [
                name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ]
            if layout.is_header(names, settings):
                return separator, names, number
            if len(names) > len(widest[1]):
                widest = (separator, names, number)
    if not widest[1]:
        raise DataError(f"{path}: the file is empty")
    return widest


def _create(
    database: Database, table: str, layout: Layout, values: dict[str, str], source: str, *parameters: object
) -> int:
    """Fills the table and returns how many of its rows hold anything."""
    roles = (*layout.required, *layout.optional)
    columns = ", ".join(f'tidy({values.get(role, "NULL::VARCHAR")}) AS "{role}"' for role in roles)
    filled = ", ".join(f'"{role}"' for role in values)
    query = (
        f"CREATE TABLE {table} AS FROM (SELECT {columns} FROM {source}) WHERE coalesce({filled}) IS NOT NULL"
    )
    return int(database.row(query, *parameters)[0])
