"""The rough scorer: every item's score in 8-bit integers, and how far rounding may have moved it."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from bipnet.bundle.arrays import Floats
from bipnet.bundle.quantisation import quantise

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
    constants = quantise(embeddings, level_count) | {"step": np.array(1 / 127, dtype=np.float32)}
    model = onnx.parser.parse_model(GRAPH.format(columns=embeddings.shape[1], items=len(embeddings)))
    model.graph.initializer.extend(
        numpy_helper.from_array(values, name) for name, values in constants.items()
    )
    onnx.save(model, path)
