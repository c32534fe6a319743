"""A models folder: `versions/NAME` holds each bundle, and the file `live` names the one to serve."""

import secrets
from datetime import UTC, datetime
from pathlib import Path

from bipnet.bundle.errors import BundleError
from bipnet.bundle.manifest import MANIFEST

LIVE = "live"
EARLIER = "earlier"  # the versions that were live before, the latest last
REFUSED = "refused"  # those that the gate turned away
VERSIONS = "versions"
UNFINISHED = ".unfinished"  # what an interrupted training needs to resume


def new_name() -> str:
    """Sorts by time, and is never given twice."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"


def new_version(models: Path) -> Path:
    return models / VERSIONS / new_name()


def all_versions(models: Path) -> list[str]:
    """Oldest first."""
    return sorted(path.name for path in models.glob(f"{VERSIONS}/[!.]*/"))


def live_version(models: Path) -> str | None:
    """None if the pointer is missing or names no version."""
    return next((name for name in _names_in(models / LIVE) if name in all_versions(models)), None)


def earlier_versions(models: Path) -> list[str]:
    """Those that were live before and are still there, the latest last."""
    versions, live = all_versions(models), live_version(models)
    if not (models / EARLIER).exists():  # a folder from 0.1 or 0.2, where each export went live
        return [name for name in versions if live and name < live]
    latest_first = dict.fromkeys(reversed(_names_in(models / EARLIER)))
    return [name for name in reversed(latest_first) if name in versions and name != live]


def refused_versions(models: Path) -> list[str]:
    versions = all_versions(models)
    return [name for name in _names_in(models / REFUSED) if name in versions]


def models_folder(path: Path) -> Path:
    """The folder that a version belongs to, or else the path itself."""
    return path.parent.parent if path.parent.name == VERSIONS else path


def find_bundle(path: Path) -> Path:
    """The live bundle of a models folder, or the path itself if that is a bundle."""
    if path.parent.name == VERSIONS and not path.exists():
        raise BundleError(f"there is no {path}; it may have been pruned, see `bipnet models list`")
    if (path / MANIFEST).exists() or path.parent.name == VERSIONS:
        return path
    if not (path / LIVE).is_file():
        if found := max(
            [*path.glob(f"[!.]*/{MANIFEST}"), *path.glob(f"{VERSIONS}/[!.]*/{MANIFEST}")], default=None
        ):
            raise BundleError(
                f"{path} has no file `{LIVE}`; name a models folder, or a bundle such as {found.parent}"
            )
        raise BundleError(f"no model in {path}; make one with `bipnet export EVENTS --models {path}`")
    if (version := live_version(path)) is None:
        raise BundleError(f"{path / LIVE} is damaged: it names no folder of {path / VERSIONS}")
    return path / VERSIONS / version


def _names_in(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.is_file() else []
    return [line.strip() for line in lines]
