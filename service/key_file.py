"""An admin key that is made at the first start, and read from its file from then on."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from bipnet.bundle.errors import SettingsError
from bipnet.service.settings import ServerSettings


def with_admin_key(settings: ServerSettings) -> ServerSettings:
    """BIPNET_ADMIN_KEY comes before the file."""
    if settings.admin_key or (path := settings.admin_key_file) is None:
        return settings
    if not path.exists():
        _generate(path)
    key = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not (key and key.isprintable()) or key == settings.api_key:
        raise SettingsError(
            f"{path} must hold one line, a key other than the API key; delete it to get a new one"
        )
    return settings.model_copy(update={"admin_key": key})


def _generate(path: Path) -> None:
    """Only its owner can read the file. Of replicas that start together, the first one's key stands."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile("w", dir=path.parent) as file, suppress(FileExistsError):
        print(secrets.token_urlsafe(32), file=file, flush=True)
        os.fsync(file.fileno())
        path.hardlink_to(file.name)
