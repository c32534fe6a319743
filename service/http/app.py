"""The front door: routes a call, checks its key, turns errors into statuses, and times it."""

import logging
from collections.abc import Awaitable
from time import perf_counter

from starlette.types import Message, Receive, Scope, Send

from bipnet.bundle.errors import OverloadError, StoreError
from bipnet.service.http import posts
from bipnet.service.http.access import Keys, is_public
from bipnet.service.http.endpoint import HttpError, JsonEndpoint, send_json
from bipnet.service.http.gets import NOT_READY, fastapi_routes
from bipnet.service.http.openapi import describe
from bipnet.service.live.worker import Worker
from bipnet.service.logs import report

RETRY_AFTER = b"retry-after", b"1"
NEEDS_NO_CATALOGUE = {"/model", "/metrics"}
STORE_FAILED = "the store failed or is too slow; the server's log says why"
UNSURE = f"{STORE_FAILED}. The change may or may not have been kept, so send it again"
QUIET_SECONDS = 10


class App:
    def __init__(self, worker: Worker) -> None:
        self._keys, self._metrics, self._ready = Keys(worker.settings), worker.metrics, worker.follower.ready
        self._endpoints = [
            *posts.recommending(worker),
            *posts.catalogue_writes(worker),
            *posts.session_writes(worker),
        ]
        self._fixed = {(each.method, each.path): each for each in self._endpoints if "{id}" not in each.path}
        self._quiet_until = 0.0
        self._api = fastapi_routes(worker)
        document = describe(self._api, self._endpoints, needs_key=worker.settings.api_key is not None)
        self._api.openapi = lambda: document  # type: ignore[method-assign]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._api(scope, receive, send)
            return
        started, status = perf_counter(), 500
        method, path = scope["method"], scope["path"]
        endpoint = self._fixed.get((method, path)) or next(
            (each for each in self._endpoints if each.method == method and each.id_in(path)), None
        )
        try:
            status = await (
                self._call(endpoint, scope, receive, send) if endpoint else self._look(scope, receive, send)
            )
        except HttpError as error:
            await send_json(send, status := error.status, {"detail": error.detail}, *error.headers)
        except OverloadError:
            self._metrics.shed.inc()
            await send_json(send, status := 503, {"detail": "too many requests are waiting"}, RETRY_AFTER)
        except StoreError as error:
            self._metrics.store_errors.inc()
            self._report(error)
            detail = UNSURE if endpoint and endpoint.is_write else STORE_FAILED
            await send_json(send, status := 503, {"detail": detail}, RETRY_AFTER)
        finally:
            if self._metrics.enabled:
                self._metrics.request(
                    endpoint.route if endpoint else _route(scope), status, perf_counter() - started
                )

    def _call(self, endpoint: JsonEndpoint, scope: Scope, receive: Receive, send: Send) -> Awaitable[int]:
        (self._keys.require_admin if endpoint.is_write else self._keys.require_reader)(scope)
        self._require_ready()
        return endpoint.answer(scope, receive, send)

    async def _look(self, scope: Scope, receive: Receive, send: Send) -> int:
        path, status = scope["path"], 500
        if not is_public(path):
            self._keys.require_reader(scope)
            if path not in NEEDS_NO_CATALOGUE:
                self._require_ready()
        allowed = [each.method for each in self._endpoints if each.path == path or each.id_in(path)]
        looks_at_item = path.startswith("/items/")
        if allowed and not (looks_at_item and scope["method"] == "GET"):
            methods = ", ".join(["GET", *allowed] if looks_at_item else allowed)
            raise HttpError(405, "Method Not Allowed", (b"allow", methods.encode()))

        async def watched(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        await self._api(scope, receive, watched)
        return status

    def _require_ready(self) -> None:
        if not self._ready.is_set():
            raise HttpError(503, NOT_READY, RETRY_AFTER)

    def _report(self, error: StoreError) -> None:
        """An outage is a line now and then, not one for each call."""
        if perf_counter() > self._quiet_until:
            self._quiet_until = perf_counter() + QUIET_SECONDS
            report(logging.ERROR, "a call to the store failed", reason=str(error))


def _route(scope: Scope) -> str:
    """The pattern and never the path, which holds IDs."""
    pattern = getattr(scope.get("route"), "path_format", None)
    return f"GET {pattern}" if pattern else "other"
