"""The file that `bipnet recommend` writes: a row for each recommended item, as CSV or Parquet."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from bipnet.bundle.atomic import staged_file
from bipnet.bundle.errors import SettingsError
from bipnet.ingest.database import MEGABYTES_A_THREAD, literal, scratch_database
from bipnet.ingest.files import OPENERS, PARQUET
from bipnet.service.recommender import Outcome, Recommender

COLUMNS = {
    "session_id": "VARCHAR",
    "rank": "INTEGER",
    "item_id": "VARCHAR",
    "price": "DOUBLE",
    "category": "VARCHAR",
    "brand": "VARCHAR",
    "title": "VARCHAR",
    "score": "FLOAT",
    "strategy": "VARCHAR",
    "model_version": "VARCHAR",
}
# A spreadsheet that expects another separator begins a cell after a semicolon, a tab or a line break too.
FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])|^(?=[\t\r])")
NUMBER = re.compile(r"-\d+")
NEEDS_QUOTES = re.compile(r'[,"\r\n]')


def check_name(out: Path) -> None:
    plain = Path(out.stem) if out.suffix.lower() in OPENERS else out
    if out.suffix.lower() not in PARQUET and plain.suffix.lower() != ".csv":
        raise SettingsError(f"--out {out}: end its name in .parquet, .csv or .csv.gz")


class Rows:
    """Writes recommendations as lines of CSV. Parquet is made from such lines too."""

    def __init__(self, recommender: Recommender, out: Path) -> None:
        self._version, listings = recommender.version, recommender.shelf.listings
        self._cell = cell = quoted if out.suffix.lower() in PARQUET else defused

        @cache
        def item_cells(row: int) -> str:
            item, price, *texts = listings[row]
            return ",".join([cell(item), "" if price is None else repr(price), *map(cell, texts)])

        self._item_cells = item_cells

    def of(self, session_id: str, outcome: Outcome) -> str:
        session, ranked, _ = outcome
        first, last = self._cell(session_id), f"{session.strategy},{self._version}"
        items = zip(map(self._item_cells, ranked.rows.tolist()), ranked.scores.tolist(), strict=True)
        return "".join(
            [f"{first},{rank},{item},{score:.7g},{last}\n" for rank, (item, score) in enumerate(items, 1)]
        )


def quoted(text: str | None) -> str:
    return '"' + text.replace('"', '""') + '"' if text and NEEDS_QUOTES.search(text) else text or ""


def defused(text: str | None) -> str:
    """An apostrophe makes a spreadsheet take what follows as text."""
    return quoted(FORMULA.sub(r"\g<0>'", text) if text and not NUMBER.fullmatch(text) else text)


@contextmanager
def writing(out: Path) -> Iterator[Callable[[bytes], object]]:
    """Gives a function to write lines with. The file appears whole or not at all."""
    with staged_file(out) as staging:
        if out.suffix.lower() not in PARQUET:
            with OPENERS.get(out.suffix.lower(), open)(staging, "wb") as file:
                file.write(f"{','.join(COLUMNS)}\n".encode())
                yield file.write
            return
        with scratch_database(MEGABYTES_A_THREAD) as database:
            with OPENERS[".zst"](lines := database.folder / "rows.csv.zst", "wb") as file:
                yield file.write
            database.run(
                f"""COPY (FROM read_csv({literal(lines)}, columns = {COLUMNS}, header = false,
                        auto_detect = false, delim = ',', quote = '"', escape = '"', new_line = '\\n',
                        buffer_size = {2**22}))
                    TO {literal(staging.absolute())} (FORMAT parquet, COMPRESSION zstd)"""
            )
