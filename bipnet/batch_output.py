"""The file that `bipnet recommend` writes: a row for each recommended item, as CSV or Parquet."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from bipnet.bundle.atomic import staged_file
from bipnet.bundle.errors import SettingsError
from bipnet.ingest.database import MEGABYTES_A_THREAD, literal, scratch_database
from bipnet.ingest.files import OPENERS, PARQUET
from bipnet.service.answers import Recommendations

COLUMNS = {
    "session_id": "VARCHAR",
    "rank": "INTEGER",
    "item_id": "VARCHAR",
    "score": "FLOAT",
    "price": "DOUBLE",
    "category": "VARCHAR",
    "brand": "VARCHAR",
    "title": "VARCHAR",
    "strategy": "VARCHAR",
    "model_version": "VARCHAR",
}
# A spreadsheet that expects another separator begins a cell after a semicolon, a tab or a line break too.
FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])|^(?=[\t\r])")
NUMBER = re.compile(r"-\d+")
NEEDS_QUOTES = re.compile(r'[,"\r\n]')
REMEMBERED_ITEMS = 2**16


class Rows:
    """Writes answers as lines of CSV. Parquet is made from such lines, and keeps its text as it is."""

    def __init__(self, out: Path) -> None:
        plain = Path(out.stem) if out.suffix.lower() in OPENERS else out
        self.for_parquet = out.suffix.lower() in PARQUET
        if not self.for_parquet and plain.suffix.lower() != ".csv":
            raise SettingsError(f"--out {out}: end its name in .parquet, .csv or .csv.gz")
        self._listing = lru_cache(REMEMBERED_ITEMS)(self._cells)

    def of(self, session: str, answer: Recommendations) -> str:
        first, last, cells = (
            self._cell(session),
            f"{answer['strategy']},{answer['model_version']}",
            self._listing,
        )
        lines = []
        for rank, item in enumerate(answer["items"], 1):
            item_id, features = cells(
                item["id"], item["price"], item["category"], item["brand"], item["title"]
            )
            lines.append(f"{first},{rank},{item_id},{item['score']:.9g},{features},{last}\n")
        return "".join(lines)

    def _cells(self, item: str, price: float | None, *texts: str | None) -> tuple[str, str]:
        return self._cell(item), ",".join(["" if price is None else repr(price), *map(self._cell, texts)])

    def _cell(self, text: str | None) -> str:
        if text is None or text.isalnum():
            return text or ""
        if not self.for_parquet and not NUMBER.fullmatch(text):
            text = FORMULA.sub(lambda found: f"{found[0]}'", text)
        return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text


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
                        auto_detect = false, delim = ',', quote = '"', escape = '"', new_line = '\\n'))
                    TO {literal(staging.absolute())} (FORMAT parquet, COMPRESSION zstd)"""
            )
