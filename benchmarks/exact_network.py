"""Writes a bundle's own encoder and embeddings as one fp32 ONNX graph, for the other servers."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bipnet.bundle.contents import SESSION_ENCODER, Bundle
from bipnet.bundle.versions import find_bundle


def write_network(models: Path, folder: Path) -> Path:
    bundle = Bundle.open(find_bundle(models))
    model, catalogue, manifest = onnx.load(bundle.folder / SESSION_ENCODER), bundle.catalogue, bundle.manifest
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(bundle.embeddings.T, "all_items"))
    graph.input.append(helper.make_tensor_value_info("k", onnx.TensorProto.INT64, [1]))
    graph.node.append(helper.make_node("MatMul", ["queries", "all_items"], ["all_scores"]))
    graph.node.append(helper.make_node("TopK", ["all_scores", "k"], ["best_scores", "best_rows"]))
    del graph.output[:]
    graph.output.extend(map(helper.make_empty_tensor_value_info, ("best_scores", "best_rows")))
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "network.onnx")
    np.save(folder / "vectors.npy", bundle.embeddings[:, : manifest.dimension])
    np.save(folder / "levels.npy", bundle.embeddings[:, bundle.first_level_column :].argmax(1))

    prices = [None if np.isnan(price) else price for price in catalogue.prices.tolist()]
    columns = (catalogue.ids, prices, catalogue.categories.values, catalogue.brands.values, catalogue.titles)
    names = ("id", "price", "category", "brand", "title")
    listings = [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]
    (folder / "shop.json").write_text(json.dumps([manifest.version, manifest.max_length, listings]))
    return folder.resolve()
