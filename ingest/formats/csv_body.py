"""Has DuckDB read rows of CSV, and accounts for those that it cannot."""

from pathlib import Path
from typing import NamedTuple

from bipnet.bundle.errors import DataError
from bipnet.ingest.database import literal
from bipnet.ingest.report import Source, such_as
from bipnet.ingest.table import Table

SEPARATORS = ",;\t|"
QUOTING = {"double": ('"', '"'), "backslash": ('"', "\\"), "none": ("", "")}
QUOTES_REMEDY = 'pass --quotes none if no value is quoted, or --quotes backslash for \\" within quotes'


class Body(NamedTuple):
    """The rows below a header, as UTF-8 with one kind of line ending."""

    path: Path
    names: list[str]
    header_line: int
    separator: str = ","
    quotes: str = "double"

    def rows(self, on_errors: str) -> str:
        columns = {f"c{at}": "VARCHAR" for at in range(len(self.names))}
        quote, escape = QUOTING[self.quotes]
        return f"""read_csv({literal(self.path)}, delim = {literal(self.separator)}, columns = {columns},
            header = false, auto_detect = false, quote = '{quote}', escape = '{escape}',
            {on_errors} = true)"""


def add_csv(table: Table, name: str, body: Body) -> Source:
    database, report, first = table.database, table.report, table.stored
    source = table.add(name, body.names, lambda at, _: f"c{at}", body.rows("store_rejects"))
    body.path.unlink()
    # A broken row that spans lines and is far too wide has swallowed other rows.
    rejects = database.run(
        f"""SELECT misquoted, count(*), min(line), arg_min(text, line),
                   min(line) FILTER (contains(text, chr(10))
                                     AND (misquoted OR fields > {1.5 * len(body.names)}))
            FROM (SELECT line, trim(min(csv_line), chr(10)) AS text, len(split(text, ?)) AS fields,
                         bool_or(error_type::VARCHAR LIKE '%QUOTE%') AS misquoted
                  FROM reject_errors WHERE trim(csv_line, ?) != '' GROUP BY line)
            GROUP BY 1 ORDER BY 1 DESC""",
        body.separator,
        SEPARATORS + " \n\x1a",
    ).fetchall()
    database.run("DROP TABLE reject_errors; DROP TABLE reject_scans")
    source.rows += sum(count for _, count, *_ in rejects)
    for misquoted, count, line, text, swallowing in rejects:
        if swallowing:
            line = swallowing + body.header_line
            raise DataError(f"{name}: the quote that opens on line {line} is not closed; {QUOTES_REMEDY}")
        what = "a stray quote" if misquoted else "too few or too many fields"
        remedy = QUOTES_REMEDY if misquoted else f"the header has {len(body.names)}"
        example = f"line {line + body.header_line}: {text.strip()}"
        report.refuse_many(count, what, example, remedy, source)
        report.drop(count, what, f"{name} {example}" if first else example)
    return source


def refuse_swallowed_rows(table: Table, path: Path, body: Body) -> None:
    """Where no value is quoted, all from a "Deluxe to a 32" would pass for one value with line breaks."""
    last = len(body.names) - 1
    values = ", ".join(f"{{place: {at}, text: c{at}}}" for at in range(last + 1))
    spanning, like_rows, example = table.database.row(
        f"""SELECT count(*), count(*) FILTER (
                       NOT contains(text, '"') AND marks[1] = {last} - place AND marks[-1] = place
                       AND list_sum(marks) = (len(marks) - 1) * {last}),
                   min(text)
            FROM (SELECT *, [len(split(line, $1)) - 1 FOR line IN regexp_split_to_array(text, '\\n+')]
                             AS marks
                  FROM (SELECT unnest([{values}], recursive := true) FROM {body.rows("ignore_errors")}
                        WHERE contains(concat(*COLUMNS(*)), chr(10)))
                  WHERE contains(text, chr(10)))""",
        body.separator,
    )
    if last and spanning and like_rows == spanning:
        raise DataError(
            f"{path}: a quoted value seems to hold whole rows{such_as(example)}; "
            "pass --quotes none if no value is quoted, or --quotes double if it does hold them"
        )
