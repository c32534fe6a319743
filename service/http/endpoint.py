"""JSON endpoints as bare ASGI. FastAPI's own request handling would cost as much as the model."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.types import Receive, Scope, Send

from bipnet.bundle.problems import list_problems
from bipnet.service.http.admission import Room
from bipnet.service.requests import MAX_BODY_BYTES, Name
from bipnet.service.writes import ItemId

BODY_SECONDS = 10  # between two parts of a body; a stalled upload would keep its room for ever
ITEM_ID, SESSION_ID = TypeAdapter(ItemId), TypeAdapter(Name)
Header = tuple[bytes, bytes]


class HttpError(Exception):
    def __init__(self, status: int, detail: object, *headers: Header) -> None:
        self.status, self.detail, self.headers = status, detail, headers


@dataclass(frozen=True)
class JsonEndpoint:
    route: str  # a method and a path. The path may hold `{id}` once, which stands for any text, slashes too
    summary: str
    handle: Callable[..., Awaitable[object]]  # given the ID, if any, and then the request, if any
    bodies: Room
    request: type[BaseModel] | None = None
    response: type | None = None
    is_write: bool = False  # to the catalogue
    queue: Room | None = None  # while it is full, a body is not even read

    @cached_property
    def method(self) -> str:
        return self.route.split()[0]

    @cached_property
    def path(self) -> str:
        return self.route.split()[1]

    def id_in(self, path: str) -> str | None:
        before, marker, after = self.path.partition("{id}")
        if (
            marker
            and len(path) > len(before) + len(after)
            and path.startswith(before)
            and path.endswith(after)
        ):
            return path[len(before) : len(path) - len(after)]
        return None

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> int:
        """Returns the status that it sent."""
        if self.queue:
            self.queue.require()
        arguments: list[Any] = []
        if "{id}" in self.path:
            arguments.append(self._checked_id(scope["path"]))
        body = bytearray()
        try:
            if self.request:
                await self._read(receive, body)
                arguments.append(_parsed(self.request, body))
            result = await self.handle(*arguments)
        finally:
            self.bodies.give_back(len(body))
        if self.response is None:
            await send({"type": "http.response.start", "status": 204, "headers": []})
            await send({"type": "http.response.body"})
            return 204
        await send_json(send, 200, result)
        return 200

    def _checked_id(self, path: str) -> str:
        try:
            return (ITEM_ID if self.is_write else SESSION_ID).validate_python(self.id_in(path))
        except ValidationError as error:
            raise _invalid(error, "path", "id") from None

    async def _read(self, receive: Receive, body: bytearray) -> None:
        message = await receive()
        while True:
            part = message.get("body", b"")
            self.bodies.take(len(part))
            body += part
            if len(body) > MAX_BODY_BYTES:
                raise HttpError(413, f"the body is over the limit of {MAX_BODY_BYTES} bytes")
            if message["type"] == "http.disconnect":
                raise HttpError(400, "the caller left before the body was whole")
            if not message.get("more_body"):
                return
            try:
                message = await asyncio.wait_for(receive(), BODY_SECONDS)
            except TimeoutError:
                raise HttpError(408, "the rest of the body did not come", (b"connection", b"close")) from None


def _parsed(model: type[BaseModel], body: bytearray) -> BaseModel:
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise _invalid(error, "body") from None


def _invalid(error: ValidationError, *place: str) -> HttpError:
    return HttpError(422, [{**problem, "loc": [*place, *problem["loc"]]} for problem in list_problems(error)])


async def send_json(send: Send, status: int, content: object, *headers: Header) -> None:
    body = orjson.dumps(content)
    described = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body)), *headers]
    await send({"type": "http.response.start", "status": status, "headers": described})
    await send({"type": "http.response.body", "body": body})
