"""Turns a file's bytes into text with one kind of line ending."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

from charset_normalizer import CharsetMatch, from_bytes

from bipnet.bundle.errors import DataError
from bipnet.ingest.files import open_bytes
from bipnet.ingest.report import such_as
from bipnet.ingest.table import Table

BLOCK = 2**20
SAMPLED_CELLS = 200
SHORTEST_SAMPLE = 16  # a currency sign by itself would look like noise
WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
NARROW = ["utf_8", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp932", "gb18030", "cp949"]
# Other text is hardly ever valid UTF-8, and a few accents fit many code pages equally well.
HEAD_STARTS = {"utf_8": 1000, "cp1252": 0.7}


class Text:
    """Iterates over blocks of text. `encoding` stays None for as long as they are plain ASCII."""

    def __init__(self, stream: IO[bytes], encoding: str | None) -> None:
        self._stream, self.encoding = stream, encoding
        self.guessed: str | None = None  # some cells as a detected code page reads them

    def __iter__(self) -> Iterator[str]:
        decoder, newlines = None, io.IncrementalNewlineDecoder(None, translate=True)
        while block := self._stream.read(BLOCK):
            if self.encoding is None and b"\0" in block[:8]:
                self._detect(block, WIDE)
            elif self.encoding is None and not block.isascii():
                block += self._stream.readline(BLOCK)
                cells = [
                    cell for cell in dict.fromkeys(re.split(rb"[,;\t\r\n]", block)) if not cell.isascii()
                ]
                if len(cells) > 1 and block.endswith(cells[-1]):  # it may end in half a character
                    cells.pop()
                self._detect(b" ".join(cells[:SAMPLED_CELLS]).ljust(SHORTEST_SAMPLE), NARROW)
            if decoder is None and self.encoding:
                decoder = codecs.getincrementaldecoder(self.encoding)()
            # It is never told of the end, where a file that was cut off may hold half a character.
            yield newlines.decode(decoder.decode(block) if decoder else block.decode("ascii"))
        yield newlines.decode("", final=True)

    def _detect(self, sample: bytes, candidates: list[str]) -> None:
        matches = from_bytes(sample, cp_isolation=candidates, threshold=1000, preemptive_behaviour=False)
        if (match := min(matches, key=_oddness, default=None)) is None:
            raise UnicodeError
        self.encoding = min(match.could_be_from_charset, key=candidates.index)
        self.guessed = None if self.encoding.startswith("utf") else str(match)


def _oddness(match: CharsetMatch) -> float:
    head_start = max(HEAD_STARTS.get(name, 0) for name in match.could_be_from_charset)
    return match.chaos - match.coherence - head_start


@contextmanager
def text_of(table: Table, path: Path) -> Iterator[Iterator[str]]:
    """A file's text in blocks, with a note where its encoding was a guess."""
    flag = table.layout.flag("encoding")
    with open_bytes(path) as stream:
        text = Text(stream, table.layout.setting("encoding", table.settings))
        try:
            blocks = iter(text)
            if "\0" in (first := next(blocks).removeprefix("\ufeff"))[:10]:
                raise UnicodeError
            yield chain([first], blocks)
        except UnicodeError:
            raise DataError(
                f"{path}: not {text.encoding or 'plain'} text; name its encoding with {flag}, "
                "or end its name in .gz, .parquet or .xlsx if it is such a file"
            ) from None
    if text.guessed:
        table.report.notes.append(
            f"{path} was read as {text.encoding}{such_as(text.guessed)}; if that looks wrong, pass {flag}"
        )
