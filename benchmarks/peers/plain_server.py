"""The server that most would write: a sync FastAPI handler, a response model, one fp32 ONNX run with TopK.

It has the bundle's own encoder and precomputed embeddings, and the same uvicorn set-up as `bipnet serve`.
"""

import sys
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.peers.network import Network


class Request(BaseModel):
    items: list[str]
    k: int = 10


class Item(BaseModel):
    id: str
    score: float
    price: float | None
    category: str | None
    brand: str | None
    title: str | None


class Response(BaseModel):
    items: list[Item]
    strategy: str
    unknown_items: list[str]
    model_version: str
    request_id: str


def create_app(network: Network) -> FastAPI:
    app = FastAPI()

    @app.post("/recommend", response_model=Response)
    def recommend(request: Request) -> dict[str, object]:
        return network.answer([(request.items, request.k)])[0]

    return app


if __name__ == "__main__":
    plain = create_app(Network(Path(sys.argv[1])))
    uvicorn.run(plain, port=int(sys.argv[2]), log_level="warning", access_log=False)
