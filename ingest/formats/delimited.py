"""CSV and TSV: finds the header, and copies the rows below it for DuckDB."""

import csv
from collections import deque
from collections.abc import Iterator
from io import StringIO
from itertools import chain, islice
from pathlib import Path

from bipnet.ingest.columns import MOST_TITLE_LINES
from bipnet.ingest.formats.csv_body import SEPARATORS, Body, add_csv, refuse_swallowed_rows
from bipnet.ingest.report import Source
from bipnet.ingest.table import Table
from bipnet.ingest.text import text_of

LONGEST_HEADER = 100_000
ALIKE_LINES = 20  # that show a column's values to have one length
SHORTEST_ALIKE = 10  # shorter values, such as prices, may be alike by chance


def read_delimited(table: Table, path: Path) -> None:
    plain, has_quotes = table.database.folder / "body.csv", False
    with text_of(table, path) as blocks, plain.open("w", encoding="utf-8") as copy:
        head = list(islice(StringIO(first := next(blocks)), MOST_TITLE_LINES))
        if (header := table.layout.best_header(_splittings(head), table.settings)) is None:
            table.report.sources.append(Source(str(path)))
            return
        names, (separator, line) = header
        table.layout.match(names, table.settings, str(path))  # before a large file is copied
        last = deque([""], maxlen=3)
        for block in chain([first[sum(map(len, head[:line])) :]], blocks):
            last.append(block)
            has_quotes = has_quotes or '"' in block
            copy.write(block)
        if cut := _cut_in_last_field("".join(last), separator):
            copy.truncate(copy.tell() - len(cut.encode()))
    body = Body(plain, names, line, separator, table.settings.quotes or "double")
    if has_quotes and not table.settings.quotes:
        refuse_swallowed_rows(table, path, body)
    source = add_csv(table, str(path), body)
    source.rows += bool(cut)
    table.report.drop(bool(cut), "the last row is cut short", cut)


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
