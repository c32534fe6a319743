"""Where catalogue changes, sessions and cached embeddings are kept."""

from pathlib import Path

from bipnet.bundle.versions import models_folder
from bipnet.service.stores.interface import Change, Cursor, Store, read_all
from bipnet.service.stores.sqlite import SqliteStore


def store_folder(models: Path, chosen: Path | None) -> Path:
    return chosen or models_folder(models)


def left_behind(models: Path, chosen: Path | None, redis_url: str | None) -> list[Change]:
    """The changes in SQLite files that this server may have used before it was given another store."""
    folders = {models_folder(models), store_folder(models, chosen)}
    if redis_url is None:
        folders.remove(store_folder(models, chosen))
    return [change for folder in folders for change in read_all(SqliteStore(folder), Cursor()).changes]


def open_store(folder: Path, redis_url: str | None) -> Store:
    """Neither store is touched until it is used."""
    if redis_url is None:
        return SqliteStore(folder)
    from bipnet.service.stores.redis import RedisStore  # the client is slow to import

    return RedisStore(redis_url)
