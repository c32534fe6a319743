"""The server that most would write: a sync FastAPI handler, a response model, one fp32 ONNX run with TopK.

It has the bundle's own encoder and precomputed embeddings, and the same uvicorn set-up as `bipnet serve`.
"""

import gc
import sys
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import uvicorn
from fastapi import FastAPI
from onnx import helper, numpy_helper
from pydantic import BaseModel

from bipnet.bundle.contents import SESSION_ENCODER, Bundle
from bipnet.bundle.versions import find_bundle
from bipnet.service.runtime import Graph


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


class ExactModel:
    def __init__(self, models: Path) -> None:
        bundle = self.bundle = Bundle.open(find_bundle(models))
        self.levels = bundle.embeddings[:, bundle.first_level_column :].argmax(1)
        model = onnx.load(bundle.folder / SESSION_ENCODER)
        graph = model.graph
        graph.initializer.append(numpy_helper.from_array(bundle.embeddings.T, "all_items"))
        graph.input.append(helper.make_tensor_value_info("k", onnx.TensorProto.INT64, [1]))
        graph.node.append(helper.make_node("MatMul", ["queries", "all_items"], ["all_scores"]))
        graph.node.append(helper.make_node("TopK", ["all_scores", "k"], ["best_scores", "best_rows"]))
        del graph.output[:]
        graph.output.extend(map(helper.make_empty_tensor_value_info, ("best_scores", "best_rows")))
        with TemporaryDirectory() as folder:
            onnx.save(model, Path(folder) / "plain.onnx")
            self.graph = Graph(Path(folder) / "plain.onnx")

    def best(self, seen: list[int], k: int) -> list[tuple[int, float]]:
        rows, barred = np.array(seen[-self.bundle.manifest.max_length :]), set(seen)
        scores, best = self.graph(
            vectors=self.bundle.embeddings[rows, : self.bundle.manifest.dimension],
            levels=self.levels[rows],
            owners=np.zeros_like(rows),
            positions=np.arange(len(rows) - 1, -1, -1),
            latest=np.array([len(rows) - 1]),
            k=np.array([k + len(barred)]),
        )
        return [
            pair for pair in zip(best[0].tolist(), scores[0].tolist(), strict=True) if pair[0] not in barred
        ][:k]


def create_app(model: ExactModel) -> FastAPI:
    app, catalogue = FastAPI(), model.bundle.catalogue
    prices = [None if np.isnan(price) else price for price in catalogue.prices.tolist()]
    columns = (catalogue.ids, prices, catalogue.categories.values, catalogue.brands.values, catalogue.titles)
    names = ("id", "price", "category", "brand", "title")
    listings = [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]

    @app.post("/recommend", response_model=Response)
    def recommend(request: Request) -> dict[str, object]:
        seen = [catalogue.row_of[item] for item in request.items if item in catalogue.row_of]
        best = model.best(seen, request.k) if seen else []
        return {
            "items": [{**listings[row], "score": score} for row, score in best],
            "strategy": "model",
            "unknown_items": [item for item in request.items if item not in catalogue.row_of],
            "model_version": model.bundle.manifest.version,
            "request_id": uuid.uuid4().hex,
        }

    return app


if __name__ == "__main__":
    plain = create_app(ExactModel(Path(sys.argv[1])))
    gc.freeze()
    uvicorn.run(plain, port=int(sys.argv[2]), log_level="warning", access_log=False)
