"""Changes to a models folder: which version is live, and which are kept."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from bipnet.bundle.atomic import clear_leftovers, hidden_beside, replace_text
from bipnet.bundle.contents import BundleManifest
from bipnet.bundle.errors import BundleError, BusyError
from bipnet.bundle.versions import EARLIER, LIVE, VERSIONS, all_versions, earlier_versions, live_version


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


def promote(models: Path, version: str) -> None:
    with _changing(models):
        if version not in all_versions(models):
            raise BundleError(f"{models} has no version {version!r}; see `bipnet models list`")
        BundleManifest.verify(models / VERSIONS / version)
        # Readers pass over the live version in this list, so a crash between the two writes is harmless.
        _write_earlier(models, [*earlier_versions(models), *filter(None, [live_version(models)])])
        replace_text(models / LIVE, f"{version}\n")


def roll_back(models: Path) -> str:
    """Makes the version before the live one live, and returns it. Each call goes one further back."""
    with _changing(models):
        if not (earlier := earlier_versions(models)):
            raise BundleError(f"{models} has no earlier version to go back to")
        BundleManifest.verify(models / VERSIONS / earlier[-1])
        replace_text(models / LIVE, f"{earlier[-1]}\n")
        _write_earlier(models, earlier[:-1])
        return earlier[-1]


def prune(models: Path, keep: int) -> None:
    with _changing(models):
        spared = {live_version(models), *earlier_versions(models)[-1:]}
        for version in set(all_versions(models)[:-keep]) - spared:
            folder = models / VERSIONS / version
            shutil.rmtree(folder.rename(hidden_beside(folder)))  # so that no version is ever half there


def _changing(models: Path) -> FileLock:
    """Not the export's lock: a rollback must not wait for a night's training."""
    return FileLock(models / ".live.lock")


def _write_earlier(models: Path, versions: list[str]) -> None:
    replace_text(models / EARLIER, "".join(f"{version}\n" for version in versions))
