"""Builds the index of a large catalogue, and finds how much of it a search must read."""

import math
import sys

import faiss
import numpy as np

from bipnet.bundle.arrays import Floats
from bipnet.bundle.contents import INDEX, Bundle
from bipnet.service.finders.index import IndexFinder
from bipnet.service.finders.recall import RecallTest
from bipnet.service.shelf import Shelf

SESSIONS = 1000
AIM = 0.987  # above the least recall by what another sample of sessions may differ
MOST_READ = 0.1  # of the catalogue; past this, the scan is as quick
SAMPLED_PER_CLUSTER = 64


def write_index(bundle: Bundle) -> dict[str, float] | None:
    """Returns its figures. Writes nothing if it would have to read too much to find the best items."""
    print(f"building an index of {len(bundle.catalogue):,} items", file=sys.stderr)
    index, shelf = _clustered(bundle.embeddings), Shelf(bundle)
    recall = RecallTest(bundle, shelf, SESSIONS)
    while recall(IndexFinder(bundle, shelf, index)) < AIM:
        index.nprobe = math.ceil(index.nprobe * 1.2)
        if index.nprobe > MOST_READ * index.nlist:
            print("the index misses too many of the best items, so the service will scan", file=sys.stderr)
            return None
    faiss.write_index(index, str(bundle.folder / INDEX))
    # Other sessions than those that set it, and the file as the service opens it.
    found = RecallTest(bundle, shelf, SESSIONS, seed=1)(IndexFinder.open(bundle, shelf))
    share = index.nprobe / index.nlist
    print(f"the index finds {found:.1%} of the top 20 by reading {share:.1%} of the items", file=sys.stderr)
    return {"recall": round(found, 4), "share_read": round(share, 4)}


def _clustered(embeddings: Floats) -> faiss.IndexIVF:
    count, columns = embeddings.shape
    clusters = round(2 * math.sqrt(count))
    index = faiss.IndexIVFScalarQuantizer(
        faiss.IndexFlatL2(columns),
        columns,
        clusters,
        faiss.ScalarQuantizer.QT_8bit,
        faiss.METRIC_INNER_PRODUCT,
        False,
    )
    index.cp.niter, index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = (
        10,
        SAMPLED_PER_CLUSTER,
        1,
    )
    index.cp.spherical = False
    index.train(np.asarray(embeddings))
    index.add(np.asarray(embeddings))
    return index
