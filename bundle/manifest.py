"""The manifest of a stored folder: what it is, how it was made, and a checksum of every file."""

import hashlib
import json
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Self

import orjson
from pydantic import BaseModel, ValidationError

from bipnet.bundle.errors import BundleError

MANIFEST = "manifest.json"


class Description(BaseModel):
    """How a model came to be."""

    created: datetime
    settings: dict[str, Any]
    data: dict[str, int]
    metrics: dict[str, Any]


class Manifest(Description):
    FORMAT: ClassVar[str]
    FORMAT_VERSION: ClassVar[int]

    def seal(self, folder: Path) -> None:
        """Writes the manifest, which vouches for the files now in the folder and for itself."""
        content = {
            "format": self.FORMAT,
            "format_version": self.FORMAT_VERSION,
            **self.model_dump(mode="json"),
            "checksums": {path.name: _file_checksum(path) for path in sorted(folder.iterdir())},
        }
        content["checksum"] = _content_checksum(content)
        (folder / MANIFEST).write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2))

    @classmethod
    def verify(cls, folder: Path, files: bool = True) -> Self:
        """Reads the manifest and checks it and, unless told not to, every file."""
        try:
            content = orjson.loads((folder / MANIFEST).read_bytes())
            if content["format"] != cls.FORMAT:
                raise BundleError(f"{folder} is a {content['format']}, not a {cls.FORMAT}")
            if content["format_version"] > cls.FORMAT_VERSION:
                raise BundleError(
                    f"{folder} has format version {content['format_version']}, "
                    f"and this bipnet reads versions up to {cls.FORMAT_VERSION}; upgrade bipnet"
                )
            if content.pop("checksum") != _content_checksum(content):
                raise BundleError(f"{folder} is damaged: {MANIFEST} does not match its checksum")
            for name, checksum in content["checksums"].items() if files else ():
                if _file_checksum(folder / name) != checksum:
                    raise BundleError(f"{folder} is damaged: {name} does not match its checksum")
            return cls.model_validate(content)
        except OSError as error:
            name = Path(error.filename or MANIFEST).name
            raise BundleError(f"{folder} is not a whole {cls.FORMAT}: {name}: {error.strerror}") from None
        except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError):
            raise BundleError(f"{folder} is damaged: {MANIFEST} cannot be read") from None


def _file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _content_checksum(content: dict[str, Any]) -> str:
    # The standard library spells floats alike in every release, which stored checksums rely on.
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
