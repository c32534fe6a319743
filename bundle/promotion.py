"""Changes to a models folder: which version is live, and which are kept."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from bipnet.bundle.atomic import clear_leftovers, hidden_beside, replace_text
from bipnet.bundle.contents import Bundle, BundleManifest
from bipnet.bundle.errors import BundleError, BusyError
from bipnet.bundle.versions import (
    EARLIER,
    LIVE,
    REFUSED,
    VERSIONS,
    all_versions,
    earlier_versions,
    find_bundle,
    live_version,
    refused_versions,
)
from bipnet.bundle.withheld import WITHHELD, withhold


@contextmanager
def sole_export(models: Path) -> Iterator[None]:
    """The system frees the lock when its holder dies, however it dies."""
    lock = FileLock(models / ".export.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BusyError(f"another export is running in {models}") from None
    try:
        clear_leftovers(models / VERSIONS)
        yield
    finally:
        lock.release()


def promote(models: Path, version: str, restock: bool = False) -> None:
    """With `restock`, the version's own item file decides what is on sale, though a newer one was live."""
    with _changing(models):
        if version not in all_versions(models):
            raise BundleError(f"{models} has no version {version!r}; see `bipnet models list`")
        BundleManifest.verify(models / VERSIONS / version)
        # Readers pass over the live version in this list, so a crash before the switch is harmless.
        _write(models / EARLIER, [*earlier_versions(models), *_to_go_back_to(models)])
        _switch(models, version, restock)
        if version in (refused := refused_versions(models)):
            _write(models / REFUSED, [name for name in refused if name != version])


def roll_back(models: Path, restock: bool = False) -> None:
    """Makes the version before the live one live. Each call goes one further back."""
    with _changing(models):
        if not (earlier := earlier_versions(models)):
            raise BundleError(f"{models} has no earlier version to go back to")
        BundleManifest.verify(models / VERSIONS / earlier[-1])
        _switch(models, earlier[-1], restock)
        _write(models / EARLIER, earlier[:-1])


def mark_refused(models: Path, version: str) -> None:
    with _changing(models):
        _write(models / REFUSED, [*refused_versions(models), version])


def prune(models: Path, keep: int) -> None:
    with _changing(models):
        spared = {live_version(models), *earlier_versions(models)[-1:]}
        for version in set(all_versions(models)[:-keep]) - spared:
            folder = models / VERSIONS / version
            shutil.rmtree(folder.rename(hidden_beside(folder)))  # so that no version is ever half there


def _to_go_back_to(models: Path) -> list[str]:
    """The live version, unless it is the demo, whose groceries a shop's visitors must never be offered."""
    if (live := live_version(models)) is None:
        return []
    with suppress(BundleError):
        if BundleManifest.verify(models / VERSIONS / live, files=False).demo:
            return []
    return [live]


def _changing(models: Path) -> FileLock:
    """Not the export's lock: a rollback must not wait for a night's training."""
    return FileLock(models / ".live.lock")


def _switch(models: Path, version: str, restock: bool) -> None:
    if not restock:
        with suppress(BundleError):  # the live version may be leaving because it is damaged
            withhold(models, Bundle.open(find_bundle(models)))
    _write(models / LIVE, [version])
    if restock:  # only now, or a crash could restock the version that was to leave
        (models / WITHHELD).unlink(missing_ok=True)


def _write(path: Path, versions: list[str]) -> None:
    replace_text(path, "".join(f"{version}\n" for version in versions))
