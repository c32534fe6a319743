"""JSON POST endpoints as bare ASGI. FastAPI's own request handling would cost as much as the model."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import orjson
from pydantic import BaseModel, ValidationError
from starlette.types import Receive, Scope, Send

from bipnet.bundle.problems import list_problems
from bipnet.service.requests import MAX_BODY_BYTES


@dataclass(frozen=True)
class JsonEndpoint:
    path: str
    summary: str
    request: type[BaseModel]
    response: type
    handle: Callable[[Any], Awaitable[object]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body, more = bytearray(), True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                await send_json(
                    send, 413, {"detail": f"the body is over the limit of {MAX_BODY_BYTES} bytes"}
                )
                return
        try:
            request = self.request.model_validate_json(body)
        except ValidationError as error:
            problems = [{**problem, "loc": ["body", *problem["loc"]]} for problem in list_problems(error)]
            await send_json(send, 422, {"detail": problems})
        else:
            await send_json(send, 200, await self.handle(request))


async def send_json(send: Send, status: int, content: object, *headers: tuple[bytes, bytes]) -> None:
    body = orjson.dumps(content)
    described = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body)), *headers]
    await send({"type": "http.response.start", "status": status, "headers": described})
    await send({"type": "http.response.body", "body": body})
