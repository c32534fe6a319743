"""CSV and TSV."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from itertools import chain, islice
from pathlib import Path

from bipnet.bundle.errors import DataError
from bipnet.ingest.columns import MOST_TITLE_LINES
from bipnet.ingest.database import literal
from bipnet.ingest.files import open_bytes
from bipnet.ingest.report import Source, such_as
from bipnet.ingest.table import Table
from bipnet.ingest.text import Text

SEPARATORS = ",;\t|"
LONGEST_HEADER = 100_000
ALIKE_LINES = 20  # that show a column's values to have one length
SHORTEST_ALIKE = 10  # shorter values, such as prices, may be alike by chance


@contextmanager
def text_of(table: Table, path: Path) -> Iterator[Iterator[str]]:
    """A file's text in blocks, with a note where its encoding was a guess."""
    flag = table.layout.flag("encoding")
    with open_bytes(path) as stream:
        text = Text(stream, table.layout.setting("encoding", table.settings))
        try:
            blocks = iter(text)
            yield chain([next(blocks).removeprefix("\ufeff")], blocks)
        except UnicodeError:
            raise DataError(
                f"{path}: not {text.encoding or 'readable'} text throughout; name its encoding with {flag}"
            ) from None
    if text.guessed:
        table.report.notes.append(
            f"{path} was read as {text.encoding}{such_as(text.guessed)}; if that looks wrong, pass {flag}"
        )


def read_delimited(table: Table, path: Path) -> None:
    # DuckDB gets the rows below the header as UTF-8 with one kind of line ending.
    body = table.database.folder / "body.csv"
    with text_of(table, path) as blocks, body.open("w", encoding="utf-8") as copy:
        head = list(islice(StringIO(first := next(blocks)), MOST_TITLE_LINES))
        if (header := table.layout.best_header(_splittings(head), table.settings)) is None:
            table.report.sources.append(Source(str(path)))
            return
        names, (separator, line) = header
        table.layout.match(names, table.settings, str(path))  # before a large file is copied
        last = deque([""], maxlen=3)
        for block in chain([first[sum(map(len, head[:line])) :]], blocks):
            last.append(block)
            copy.write(block)
        if cut := _cut_in_last_field("".join(last), separator):
            copy.truncate(copy.tell() - len(cut.encode()))
    source = add_csv(table, str(path), body, names, separator, line)
    source.rows += bool(cut)
    table.report.drop(bool(cut), "the last row is cut short", cut)


def add_csv(
    table: Table, name: str, body: Path, names: list[str], separator: str, header_line: int
) -> Source:
    database, report, first = table.database, table.report, table.stored
    columns = {f"c{position}": "VARCHAR" for position in range(len(names))}
    rows = f"""read_csv({literal(body)}, delim = {literal(separator)}, columns = {columns}, header = false,
        auto_detect = false, quote = '"', escape = '"', store_rejects = true)"""
    source = table.add(name, names, lambda at, _: f"c{at}", rows)
    body.unlink()

    broken, line, example, swallowed = database.row(
        """SELECT count(DISTINCT line), min(line), arg_min(csv_line, line),
                  min(line) FILTER (error_type::VARCHAR LIKE '%QUOTE%' AND trim(csv_line, chr(10)) LIKE ?)
           FROM reject_errors WHERE trim(csv_line, ?) != ''""",
        "%\n%",
        SEPARATORS + " \n\x1a",
    )
    database.run("DROP TABLE reject_errors; DROP TABLE reject_scans")
    if swallowed:
        raise DataError(f"{name}: the quote that opens on line {swallowed + header_line} is not closed")
    if broken:
        source.rows += broken
        example = f"line {line + header_line}: {example.strip()}"
        what = f"fields that do not fit the header's {len(names)}"
        report.refuse_many(broken, what, example, "quote any value that holds the separator", source)
        report.drop(broken, "too few or too many fields", f"{name} {example}" if first else example)
    return source


def _splittings(lines: list[str]) -> Iterator[tuple[list[str], tuple[str, int]]]:
    for number, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line[:LONGEST_HEADER]], delimiter=separator, skipinitialspace=True))
            yield [cell.strip() for cell in cells], (separator, number)


def _cut_in_last_field(tail: str, separator: str) -> str:
    """The last line, if it lacks its ending and stops short of the one length that its last field has."""
    *whole, last = tail.rsplit("\n", ALIKE_LINES + 1)
    *before, final = (line.rpartition(separator)[2].strip(' "\x1a') for line in (*whole[1:], last))
    # Times and long IDs have digits. A category may be the same for many rows and then get shorter.
    lengths = {len(value) if any(map(str.isdigit, value)) else 0 for value in before}
    alike = len(before) == ALIKE_LINES and len(lengths) == 1 and min(lengths) >= SHORTEST_ALIKE
    return last if alike and 0 < len(final) < min(lengths) else ""
