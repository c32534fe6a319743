"""A models folder: `versions/NAME` holds each bundle, and the file `live` names the one to serve."""

import secrets
from datetime import UTC, datetime
from pathlib import Path

from bipnet.bundle.atomic import replace_text
from bipnet.bundle.errors import BundleError
from bipnet.bundle.manifest import MANIFEST

LIVE = "live"
VERSIONS = "versions"


def new_name() -> str:
    """Sorts by time, and is never given twice."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"


def new_version(models: Path) -> Path:
    return models / VERSIONS / new_name()


def promote(models: Path, version: str) -> None:
    replace_text(models / LIVE, f"{version}\n")


def find_bundle(path: Path) -> Path:
    """The live bundle of a models folder, or the path itself if that is a bundle."""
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
    version = (path / LIVE).read_text(encoding="utf-8", errors="replace").strip()
    if not version or not version.isprintable() or not (path / VERSIONS / version).is_dir():
        raise BundleError(f"{path / LIVE} is damaged: it names no folder of {path / VERSIONS}")
    return path / VERSIONS / version
