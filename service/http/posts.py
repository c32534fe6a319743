"""The calls that bring a body or change something."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace

from bipnet.service.answers import BatchReceipt, BatchResults, ItemState, Recommendations, SessionReceipt
from bipnet.service.http.admission import Room
from bipnet.service.http.batching import Batcher
from bipnet.service.http.endpoint import JsonEndpoint
from bipnet.service.live.worker import Worker
from bipnet.service.requests import BatchRequest, RecommendRequest
from bipnet.service.writes import ChangeBatch, ItemChange, SessionEvents

HELD_BYTES = 32 * 2**20  # of bodies, for each kind of call


def recommending(worker: Worker) -> list[JsonEndpoint]:
    batcher, bodies = Batcher(worker.current, worker.metrics, worker.settings.max_queue), Room(HELD_BYTES)

    async def look_up(request: RecommendRequest) -> None:
        if request.session_id:
            request.items = await worker.sessions.read(request.session_id)

    async def recommend_stored(request: RecommendRequest) -> Recommendations:
        await look_up(request)
        return await batcher.submit(request)

    def recommend(request: RecommendRequest) -> Awaitable[Recommendations]:
        return recommend_stored(request) if request.session_id else batcher.submit(request)

    async def recommend_batch(batch: BatchRequest) -> BatchResults:
        await asyncio.gather(*(look_up(request) for request in batch.requests if request.session_id))
        return {"results": await batcher.answer_all(batch.requests)}

    endpoints = [
        JsonEndpoint(
            "POST /recommend", "Recommend for a session", recommend, bodies, RecommendRequest, Recommendations
        ),
        JsonEndpoint(
            "POST /recommend/batch",
            "Recommend for many sessions",
            recommend_batch,
            bodies,
            BatchRequest,
            BatchResults,
        ),
    ]
    return [replace(endpoint, queue=batcher.room) for endpoint in endpoints]


def catalogue_writes(worker: Worker) -> list[JsonEndpoint]:
    bodies = Room(HELD_BYTES)

    async def put_item(item: str, change: ItemChange) -> ItemState:
        await worker.writer.write([(item, change.given)])
        return worker.current.recommender.shelf.state(item)

    async def delete_item(item: str) -> None:
        await worker.writer.write([], [item])

    async def write_items(batch: ChangeBatch) -> BatchReceipt:
        added = await worker.writer.write([(change.id, change.given) for change in batch.items], batch.delete)
        return {"written": len(batch.items), "deleted": len(batch.delete), "added": added}

    endpoints = [
        JsonEndpoint("PUT /items/{id}", "Add or change an item", put_item, bodies, ItemChange, ItemState),
        JsonEndpoint("DELETE /items/{id}", "Delete an item", delete_item, bodies),
        JsonEndpoint(
            "POST /items/batch", "Change or delete many items", write_items, bodies, ChangeBatch, BatchReceipt
        ),
    ]
    return [replace(endpoint, is_write=True) for endpoint in endpoints]


def session_writes(worker: Worker) -> list[JsonEndpoint]:
    bodies = Room(HELD_BYTES)

    async def add_events(session: str, events: SessionEvents) -> SessionReceipt:
        return {"length": await worker.sessions.append(session, events.items)}

    async def delete_session(session: str) -> None:
        await worker.sessions.forget(session)

    return [
        JsonEndpoint(
            "POST /sessions/{id}/events",
            "Add to a stored session",
            add_events,
            bodies,
            SessionEvents,
            SessionReceipt,
        ),
        JsonEndpoint("DELETE /sessions/{id}", "Delete a stored session", delete_session, bodies),
    ]
