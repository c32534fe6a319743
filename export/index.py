"""Builds the index of a large catalogue, and finds how much of it a search must read."""

import math
import sys

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned

from bipnet.bundle.arrays import Floats
from bipnet.bundle.contents import INDEX, Bundle
from bipnet.service.finders.index import FEW, IndexFinder, aligned, nearest_clusters
from bipnet.service.finders.recall import RecallTest
from bipnet.service.shelf import Shelf

SESSIONS = 1000
AIM = 0.99  # above the least recall by what another sample of sessions may differ
MOST_READ = 0.2  # of the catalogue; past this, the scan is as quick
SAMPLED_PER_CLUSTER = 64


def write_index(bundle: Bundle) -> dict[str, float] | None:
    """Returns its figures. Writes nothing if it would have to read too much to find the best items."""
    print(f"building an index of {len(bundle.catalogue):,} items", file=sys.stderr)
    index, shelf = _clustered(bundle.embeddings, bundle.manifest.dimension), Shelf(bundle)
    recall = RecallTest(bundle, shelf, SESSIONS)
    index.nprobe = math.ceil(FEW / index.ntotal * index.nlist)
    while index.nprobe <= MOST_READ * index.nlist and recall(IndexFinder(bundle, shelf, index)) < AIM:
        index.nprobe = math.ceil(index.nprobe * 1.2)
    if index.nprobe > MOST_READ * index.nlist:
        print("an index would read too much of the catalogue, so the service will scan", file=sys.stderr)
        return None
    faiss.write_index(index, str(bundle.folder / INDEX))
    # Other sessions than those that set it, and the file as the service opens it.
    found = RecallTest(bundle, shelf, SESSIONS, seed=1)(IndexFinder.open(bundle, shelf))
    share = index.nprobe / index.nlist
    print(f"the index finds {found:.1%} of the top 20 by reading {share:.1%} of the items", file=sys.stderr)
    return {"recall": round(found, 4), "share_read": round(share, 4)}


def _clustered(embeddings: Floats, dimension: int) -> faiss.IndexIVF:
    """Of 8-bit rows. Each cluster's centre scores as its items do on average."""
    embeddings = aligned(embeddings)
    count, columns = embeddings.shape
    clusters = round(2 * math.sqrt(count))
    means = faiss.Kmeans(dimension, clusters, niter=10, min_points_per_centroid=1)
    sample = np.random.default_rng(0).permutation(count)[: SAMPLED_PER_CLUSTER * clusters]
    means.train(embeddings[np.sort(sample), :dimension])
    homes = nearest_clusters(embeddings, means.centroids)
    sizes = np.bincount(homes, minlength=clusters).clip(1)
    others = [np.bincount(homes, column, clusters) / sizes for column in embeddings.T[dimension:]]

    centres = faiss.IndexFlatIP(columns)
    centres.add(np.column_stack([means.centroids, *others]))
    index = faiss.IndexIVFScalarQuantizer(
        centres, columns, clusters, faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT, False
    )
    index.train(np.array([embeddings.min(axis=0), embeddings.max(axis=0)]))  # all it learns is the ranges
    add_preassigned(index, embeddings, homes)
    return index
