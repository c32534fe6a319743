"""Keeps shop data from callers without the API key."""

import secrets

from starlette.types import ASGIApp, Receive, Scope, Send

from bipnet.service.endpoint import send_json

DOCS_ASSETS = "/docs/assets"


def is_public(path: str) -> bool:
    return path in {"/", "/docs", "/openapi.json"} or path.startswith(("/health/", f"{DOCS_ASSETS}/"))


def require_key(app: ASGIApp, key: str) -> ASGIApp:
    expected = key.encode()

    def has_key(scope: Scope) -> bool:
        scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        return bool(scheme.lower() == b"bearer") and secrets.compare_digest(given.strip(), expected)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or has_key(scope) or is_public(scope["path"]):
            await app(scope, receive, send)
        else:
            refusal = {"detail": "send the API key as `Authorization: Bearer KEY`"}
            await send_json(send, 401, refusal, (b"www-authenticate", b"Bearer"))

    return guarded
