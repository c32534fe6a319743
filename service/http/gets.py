"""The calls that only look, and the docs. FastAPI serves these."""

from importlib.metadata import version
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Path, Query, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.convertors import PathConvertor, register_url_convertor

from bipnet.bundle.catalogue import MAX_TEXT_LENGTH
from bipnet.bundle.errors import UnknownItemError
from bipnet.service.answers import (
    FoundItems,
    Health,
    ItemEmbedding,
    ItemState,
    ModelInfo,
    Refusal,
    SimilarItems,
)
from bipnet.service.http.access import DOCS_ASSETS
from bipnet.service.http.page import serve_page
from bipnet.service.live.worker import Worker
from bipnet.service.requests import MAX_K

NOT_READY = "the catalogue changes have not been read yet, so an answer could hold what is sold out"
ItemId = Annotated[str, Path(max_length=MAX_TEXT_LENGTH)]
Count = Annotated[int, Query(ge=1, le=MAX_K)]
UNKNOWN: dict[int | str, dict[str, Any]] = {404: {"model": Refusal, "description": "Unknown or deleted item"}}


class AnyText(PathConvertor):
    regex = "(?s:.+)"


def fastapi_routes(worker: Worker) -> FastAPI:
    register_url_convertor("text", AnyText())
    current = worker.current
    api: FastAPI = FastAPIOffline(
        title="bipnet",
        summary="Price-aware recommendations for anonymous sessions",
        version=version("bipnet"),
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=worker.running,
    )

    @api.exception_handler(UnknownItemError)
    async def unknown_item(_: Request, error: UnknownItemError) -> Response:
        return JSONResponse({"detail": str(error)}, 404)

    @api.get("/items")
    def search_items(q: Annotated[str, Query(max_length=MAX_TEXT_LENGTH)] = "", k: Count = 10) -> FoundItems:
        """Items whose ID, title, category and brand hold every word of `q`. Case and accents are ignored."""
        return current.recommender.search(q, k)  # in a thread, since it may read the whole catalogue

    @api.get("/items/{id:text}/similar", responses=UNKNOWN)
    async def similar_items(id: ItemId, k: Count = 10) -> SimilarItems:
        return current.recommender.similar(id, k)

    @api.get("/items/{id:text}/embedding", responses=UNKNOWN)
    async def item_embedding(id: ItemId) -> ItemEmbedding:
        embedding = current.recommender.embedding(id)
        worker.metrics.in_process.inc()
        return embedding

    @api.get("/items/{id:text}", responses=UNKNOWN)
    async def item(id: ItemId) -> ItemState:
        return current.recommender.item(id)

    @api.get("/model")
    async def model() -> ModelInfo:
        """The version being served, its settings and its validation scores."""
        return current.recommender.info()

    if worker.metrics.enabled:

        @api.get("/metrics", response_class=PlainTextResponse)
        async def metrics() -> Response:
            """For Prometheus, added up over this server's workers."""
            return Response(worker.metrics.render(), media_type=CONTENT_TYPE_LATEST)

    @api.get("/health/live")
    async def live() -> Health:
        return {"status": "ok"}

    @api.get("/health/ready", responses={503: {"model": Refusal, "description": "Not ready"}})
    async def ready() -> Health:
        """The model is loaded and the catalogue changes have been read. It stays so if the store fails."""
        if not worker.follower.ready.is_set():
            raise HTTPException(503, NOT_READY, {"Retry-After": "1"})
        return {"status": "ok"}

    serve_page(api)
    return api
