"""Writes that appear whole or not at all, even across a power cut."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged_folder(destination: Path) -> Iterator[Path]:
    """A hidden folder to fill. If all goes well its files turn read-only and it becomes the destination."""
    staging = hidden_beside(destination)
    staging.mkdir(parents=True)
    try:
        yield staging
        for path in staging.iterdir():
            _sync(path)
            path.chmod(path.stat().st_mode & 0o444)
        _sync(staging)
        staging.rename(destination)
        _sync(destination.parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def staged_file(destination: Path) -> Iterator[Path]:
    """A hidden file to write. If all goes well it takes the destination's place."""
    staging = hidden_beside(destination)
    try:
        yield staging
        _sync(staging)
        staging.replace(destination)
        _sync(destination.parent)
    finally:
        staging.unlink(missing_ok=True)


def replace_text(path: Path, text: str) -> None:
    with staged_file(path) as staging:
        staging.write_text(text, encoding="utf-8")


def hidden_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")


def clear_leftovers(folder: Path) -> None:
    """Removes the hidden folders of a process that was killed outright."""
    for path in folder.glob(".*.partial"):
        shutil.rmtree(path, ignore_errors=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
