"""The HTTP interface."""

import asyncio
from importlib.metadata import version
from typing import Annotated

from fastapi import FastAPI, HTTPException, Path, Query
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from bipnet.bundle.catalogue import MAX_TEXT_LENGTH
from bipnet.bundle.errors import UnknownItemError
from bipnet.service.access import DOCS_ASSETS, require_key
from bipnet.service.answers import BatchResults, Health, ModelInfo, Recommendations, Refusal, SimilarItems
from bipnet.service.batching import Batcher
from bipnet.service.endpoint import JsonEndpoint
from bipnet.service.openapi import describe
from bipnet.service.recommender import SESSIONS_PER_RUN, Recommender
from bipnet.service.requests import MAX_K, BatchRequest, RecommendRequest


def create_app(recommender: Recommender, api_key: str | None = None) -> ASGIApp:
    batcher = Batcher(recommender)

    async def recommend_batch(batch: BatchRequest) -> BatchResults:
        results = []
        for start in range(0, len(batch.requests), SESSIONS_PER_RUN):
            results += recommender.recommend_batch(batch.requests[start : start + SESSIONS_PER_RUN])
            await asyncio.sleep(0)  # a long batch must not hold up other callers
        return {"results": results}

    endpoints = [
        JsonEndpoint(
            "/recommend", "Recommend for a session", RecommendRequest, Recommendations, batcher.submit
        ),
        JsonEndpoint(
            "/recommend/batch", "Recommend for many sessions", BatchRequest, BatchResults, recommend_batch
        ),
    ]
    api = _fastapi_routes(recommender)
    # FastAPI only gets the calls to these that use another method, and answers them with 405.
    api.router.routes += [Route(endpoint.path, endpoint, methods=["POST"]) for endpoint in endpoints]
    document = describe(api, endpoints, needs_key=api_key is not None)
    api.openapi = lambda: document  # type: ignore[method-assign]
    direct: dict[str, ASGIApp] = {endpoint.path: endpoint for endpoint in endpoints}

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        handler = direct.get(scope["path"], api) if scope.get("method") == "POST" else api
        await handler(scope, receive, send)

    return require_key(app, api_key) if api_key else app


def _fastapi_routes(recommender: Recommender) -> FastAPI:
    api: FastAPI = FastAPIOffline(
        title="bipnet",
        summary="Price-aware recommendations for anonymous sessions",
        version=version("bipnet"),
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    @api.get("/items/{id:path}/similar", responses={404: {"model": Refusal, "description": "Unknown item"}})
    async def similar_items(
        id: Annotated[str, Path(max_length=MAX_TEXT_LENGTH)], k: Annotated[int, Query(ge=1, le=MAX_K)] = 10
    ) -> SimilarItems:
        try:
            return recommender.similar(id, k)
        except UnknownItemError as error:
            raise HTTPException(404, str(error)) from None

    @api.get("/model")
    async def model() -> ModelInfo:
        """The version being served, its settings and its validation scores."""
        return recommender.info()

    @api.get("/health/live")
    async def live() -> Health:
        return {"status": "ok"}

    @api.get("/health/ready")
    async def ready() -> Health:
        """A worker takes connections only once its model is loaded."""
        return {"status": "ok"}

    @api.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("docs")

    return api
