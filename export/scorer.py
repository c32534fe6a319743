"""The rough scorer: every item's score in 8-bit integers, and how far rounding may have moved it."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from bipnet.bundle.arrays import Floats

# On AVX2 without VNNI, products of full 8-bit weights saturate silently.
ITEM_RANGE = 63
# Each rounding has variance 1/12 and two scores are compared; allow three standard deviations.
SPREAD = 3 * (2 / 12) ** 0.5

GRAPH = """
<ir_version: 10, opset_import: ["" : 20]>
scorer (float[sessions, {columns}] queries) => (int32[sessions, {items}] scores, int32[sessions] tolerances)
<int64[1] along = {{1}}, float tiny = {{1e-20}}, uint8 middle = {{128}}>
{{
    mixed = MatMul(queries, mixing)
    sizes = Abs(mixed)
    # Each query has its own scale, so that it does not depend on the others in its batch.
    peaks = ReduceMax(sizes, along)
    floored = Max(peaks, tiny)
    shares = Div(mixed, floored)
    bytes = QuantizeLinear(shares, step, middle)
    scores = MatMulInteger(bytes, table, middle)

    lengths = ReduceL2 <keepdims = 0> (shares, along)
    item_noise = Mul(lengths, noise_per_length)
    noise = Add(item_noise, query_noise)
    tolerances = Cast <to = 6> (noise)
}}
"""


def write_scorer(embeddings: Floats, level_count: int, path: Path) -> None:
    # Adding the same amount to every item's score changes no ranking, so both sides can be centred.
    low, high = embeddings.min(axis=0), embeddings.max(axis=0)
    centres, reaches = (low + high) / 2, (high - low) / 2
    table = np.rint((embeddings - centres) * (ITEM_RANGE / np.where(reaches > 0, reaches, 1)))
    mixing = np.eye(len(reaches))
    first_level_column = len(reaches) - level_count
    levels = first_level_column + np.flatnonzero(high[first_level_column:])
    mixing[np.ix_(levels, levels)] -= 1 / len(levels)

    constants = {
        "mixing": (mixing * reaches).astype(np.float32),
        "table": table.T.astype(np.int8),
        "step": np.array(1 / 127, dtype=np.float32),
        "noise_per_length": np.array(SPREAD * 127, dtype=np.float32),
        "query_noise": np.array(1 + SPREAD * np.sqrt(table.var(axis=0).sum()), dtype=np.float32),
    }
    model = onnx.parser.parse_model(GRAPH.format(columns=len(reaches), items=len(embeddings)))
    model.graph.initializer.extend(
        numpy_helper.from_array(values, name) for name, values in constants.items()
    )
    onnx.save(model, path)
