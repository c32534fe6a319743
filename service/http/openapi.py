"""Adds to FastAPI's OpenAPI document what FastAPI cannot see: bare endpoints, keys and refusals."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from bipnet.bundle.catalogue import MAX_TEXT_LENGTH
from bipnet.service.answers import InvalidRequest, Refusal
from bipnet.service.http.access import is_public
from bipnet.service.http.endpoint import JsonEndpoint
from bipnet.service.requests import MAX_BODY_BYTES

ID = {
    "name": "id",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "minLength": 1, "maxLength": MAX_TEXT_LENGTH},
}


def describe(app: FastAPI, endpoints: Sequence[JsonEndpoint], needs_key: bool) -> dict[str, Any]:
    document = FastAPI.openapi(app)
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}

    def json_of(shape: type, description: str) -> dict[str, Any]:
        schema = TypeAdapter(shape).json_schema(ref_template="#/components/schemas/{model}")
        components["schemas"] |= {**schema.pop("$defs", {}), shape.__name__: schema}
        reference = {"$ref": f"#/components/schemas/{shape.__name__}"}
        return {"description": description, "content": {"application/json": {"schema": reference}}}

    def operation_of(endpoint: JsonEndpoint) -> dict[str, Any]:
        responses = {"422": json_of(InvalidRequest, "A field is malformed or past a limit")}
        operation: dict[str, Any] = {
            "summary": endpoint.summary,
            "operationId": endpoint.handle.__name__,
            "responses": responses,
        }
        if "{id}" in endpoint.path:
            operation["parameters"] = [ID]
        if endpoint.request:
            operation["requestBody"] = {**json_of(endpoint.request, "The request"), "required": True}
            responses["413"] = json_of(Refusal, f"The body is over {MAX_BODY_BYTES} bytes")
        if endpoint.response:
            responses["200"] = json_of(endpoint.response, "The answer")
        else:
            responses["204"] = {"description": "Done"}
        if endpoint.is_write:
            responses["403"] = json_of(Refusal, "No admin key is set, or the API key was sent")
        return operation

    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation_of(endpoint)
    for path, methods in document["paths"].items():
        paths.setdefault(path, {}).update(methods)
    for path, methods in paths.items():
        for operation in () if is_public(path) else methods.values():
            responses = operation["responses"]
            responses["503"] = json_of(Refusal, "Overloaded, not ready or without its store; see Retry-After")
            if needs_key or "403" in responses:
                operation["security"] = [{"key": []}]
                responses["401"] = json_of(Refusal, "The key is missing or wrong")
    return document | {"paths": paths}
