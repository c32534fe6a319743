"""Adds to FastAPI's OpenAPI document what FastAPI cannot see: the bare endpoints and the key."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from bipnet.service.access import is_public
from bipnet.service.answers import InvalidRequest, Refusal
from bipnet.service.endpoint import JsonEndpoint
from bipnet.service.requests import MAX_BODY_BYTES


def describe(app: FastAPI, endpoints: Sequence[JsonEndpoint], needs_key: bool) -> dict[str, Any]:
    document = FastAPI.openapi(app)
    components = document["components"]

    def json_of(shape: type, description: str) -> dict[str, Any]:
        schema = TypeAdapter(shape).json_schema(ref_template="#/components/schemas/{model}")
        components["schemas"] |= {**schema.pop("$defs", {}), shape.__name__: schema}
        reference = {"$ref": f"#/components/schemas/{shape.__name__}"}
        return {"description": description, "content": {"application/json": {"schema": reference}}}

    bare = {
        endpoint.path: {
            "post": {
                "summary": endpoint.summary,
                "operationId": endpoint.path.strip("/").replace("/", "_"),
                "requestBody": {**json_of(endpoint.request, "The request"), "required": True},
                "responses": {
                    "200": json_of(endpoint.response, "The answer"),
                    "413": json_of(Refusal, f"The body is over {MAX_BODY_BYTES} bytes"),
                    "422": json_of(InvalidRequest, "A field is malformed or past a limit"),
                },
            }
        }
        for endpoint in endpoints
    }
    document["paths"] = bare | document["paths"]
    if needs_key:
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, methods in document["paths"].items():
            for operation in () if is_public(path) else methods.values():
                operation["security"] = [{"key": []}]
                operation["responses"]["401"] = json_of(Refusal, "The key is missing or wrong")
    return document
