"""Sorts embeddings into a FAISS index of clusters, in 8 bits."""

import math

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned

from bipnet.bundle.arrays import Floats, Ints

LANES = 16
SAMPLED_PER_CLUSTER = 64


def aligned(values: Floats) -> Floats:
    """With columns of zeros added. FAISS is 16 times slower on a width that its registers do not divide."""
    rows, columns = values.shape
    padded = np.zeros((rows, columns + -columns % LANES), dtype=np.float32)
    padded[:, :columns] = values
    return padded


def clustered(embeddings: Floats, rows: Ints, dimension: int) -> faiss.IndexIVF:
    """`rows` name the embeddings. A cluster's centre scores about as its items do on average."""
    embeddings = aligned(embeddings)
    count, columns = embeddings.shape
    clusters = min(round(2 * math.sqrt(count)), count)
    # By the vectors alone. With bias and price level too, a search has to read five times as much.
    means = faiss.Kmeans(dimension, clusters, niter=10, min_points_per_centroid=1)
    sample = np.random.default_rng(0).permutation(count)[: SAMPLED_PER_CLUSTER * clusters]
    means.train(embeddings[np.sort(sample), :dimension])
    homes = faiss.knn(embeddings[:, :dimension], means.centroids, 1)[1].ravel()
    sizes = np.bincount(homes, minlength=clusters).clip(1)
    others = [np.bincount(homes, column, clusters) / sizes for column in embeddings.T[dimension:]]

    centres = faiss.IndexFlatIP(columns)
    centres.add(np.column_stack([means.centroids, *others]))
    index = faiss.IndexIVFScalarQuantizer(
        centres, columns, clusters, faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT, False
    )
    index.train(np.array([embeddings.min(axis=0), embeddings.max(axis=0)]))  # all it learns is the ranges
    add_preassigned(index, embeddings, homes, rows)
    return index
