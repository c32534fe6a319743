"""What every other server serves: one fp32 ONNX run with TopK, on the files of `exact_network.py`."""

import gc
import json
import os
import uuid
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime


class Network:
    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / "network.onnx", options)
        self._vectors, self._levels = np.load(folder / "vectors.npy"), np.load(folder / "levels.npy")
        self._version, self._longest, self._listings = json.loads((folder / "shop.json").read_bytes())
        self._row_of = {listing["id"]: row for row, listing in enumerate(self._listings)}
        gc.freeze()

    def answer(self, requests: list[tuple[list[str], int]]) -> list[dict[str, Any]]:
        """Each request is a session's items, of which at least one is known, and k."""
        seen = [[self._row_of[item] for item in items if item in self._row_of] for items, _ in requests]
        read = [rows[-self._longest :] for rows in seen]
        rows, lengths = np.concatenate(read), np.array([len(each) for each in read])
        owners, latest = np.arange(len(read)).repeat(lengths), lengths.cumsum() - 1
        inputs = {
            "vectors": self._vectors[rows],
            "levels": self._levels[rows],
            "owners": owners,
            "positions": latest[owners] - np.arange(len(rows)),
            "latest": latest,
            "k": np.array([max(k + len(set(own)) for (_, k), own in zip(requests, seen, strict=True))]),
        }
        scores, best = (each.tolist() for each in self._session.run(None, inputs))
        return list(map(self._answer, requests, map(set, seen), best, scores))

    def _answer(
        self, request: tuple[list[str], int], seen: set[int], rows: list[int], scores: list[float]
    ) -> dict[str, Any]:
        (items, k), unseen = request, [pair for pair in zip(rows, scores, strict=True) if pair[0] not in seen]
        return {
            "items": [{**self._listings[row], "score": score} for row, score in unseen[:k]],
            "strategy": "model",
            "unknown_items": [item for item in items if item not in self._row_of],
            "model_version": self._version,
            "request_id": uuid.uuid4().hex,
        }
