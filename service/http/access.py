"""The two keys: one to read shop data, and one that may also change the catalogue."""

import hashlib
import secrets

from starlette.types import Scope

from bipnet.service.http.endpoint import HttpError
from bipnet.service.settings import ServerSettings

DOCS_ASSETS = "/docs/assets"
PAGE_ASSETS = "/page"
CHALLENGE = b"www-authenticate", b"Bearer"


def is_public(path: str) -> bool:
    return path in {"/", "/docs", "/openapi.json"} or path.startswith(
        ("/health/", f"{DOCS_ASSETS}/", f"{PAGE_ASSETS}/")
    )


class Keys:
    def __init__(self, settings: ServerSettings) -> None:
        # A key that is not set is one that nobody can send.
        self._api, self._admin = (
            _digest(key.encode()) if key else secrets.token_bytes(32)
            for key in (settings.api_key, settings.admin_key)
        )
        self._guards_reads, self._takes_writes = bool(settings.api_key), bool(settings.admin_key)

    def require_reader(self, scope: Scope) -> None:
        if self._guards_reads and not any(self._matches(scope)):
            raise HttpError(401, "the key is missing or wrong; send the API key as a bearer token", CHALLENGE)

    def require_admin(self, scope: Scope) -> None:
        if not self._takes_writes:
            raise HttpError(403, "catalogue writes are off; start the server with BIPNET_ADMIN_KEY set")
        is_api, is_admin = self._matches(scope)
        if is_api:
            raise HttpError(403, "catalogue writes need the admin key, not the API key")
        if not is_admin:
            raise HttpError(
                401, "the key is missing or wrong; send the admin key as a bearer token", CHALLENGE
            )

    def _matches(self, scope: Scope) -> tuple[bool, bool]:
        scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        digest = _digest(given if scheme.lower() == b"bearer" else b"")
        return secrets.compare_digest(digest, self._api), secrets.compare_digest(digest, self._admin)


def _digest(key: bytes) -> bytes:
    """Comparing digests takes the same time whatever the keys' lengths."""
    return hashlib.sha256(key.strip()).digest()
