"""Finds the files that a user means, and opens compressed ones."""

import bz2
import glob
import gzip
import lzma
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import pyzstd

from bipnet.bundle.errors import DataError

PARQUET = {".parquet", ".pq"}
OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": pyzstd.open,
}
COMPRESSED = {*OPENERS, ".zip"}


def find_files(names: Sequence[Path]) -> list[Path]:
    """In the order given, each once. A pattern's files come by name, with part-2 before part-10."""
    found = [path for name in names for path in _matching(name)]
    return list({path.resolve(): path for path in found}.values())


def _matching(name: Path) -> list[Path]:
    if name.is_dir():
        if not holds_parquet(name):
            raise DataError(f"{name} is a folder; name its files, or a pattern such as '{name / '*.csv'}'")
        pattern = f"{glob.escape(str(name))}/**/*.parquet"
    elif name.exists():
        return [name]
    else:
        pattern = str(name.expanduser())
    paths = [path for path in map(Path, glob.glob(pattern, recursive=True)) if path.is_file()]  # noqa: PTH207
    if not paths:
        raise DataError(f"{name}: No such file" + (" matches the pattern" if "*" in pattern else ""))
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(path)))


def holds_parquet(folder: Path) -> bool:
    """As Spark and pandas write a table: parts, perhaps in folders such as day=3, and nothing else."""
    shown = [path for path in folder.glob("[!._]*") if not (path.is_dir() and "=" in path.name)]
    parts = folder.glob("**/*.parquet")
    return folder.suffix.lower() in PARQUET or (
        all(path.suffix == ".parquet" for path in shown) and any(parts)
    )


def kind_of(path: Path) -> str:
    """The suffix under any compression, such as `.csv`."""
    if path.suffix.lower() == ".zip":
        with ZipFile(path) as archive:
            return Path(_only_member(archive)).suffix.lower()
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    if path.suffix.lower() == ".zip":
        with ZipFile(path) as archive, archive.open(_only_member(archive)) as member:
            yield member
    else:
        with OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
            yield stream


def _only_member(archive: ZipFile) -> str:
    members = [
        name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")
    ]
    if len(members) != 1:
        raise DataError(f"{archive.filename}: holds {len(members)} files; unpack it and name those to read")
    return members[0]
