"""Builds the index of a large catalogue, and finds how much of it a search must read."""

import math
import sys

import faiss
import numpy as np

from bipnet.bundle.contents import INDEX, Bundle
from bipnet.service.finders.clusters import clustered
from bipnet.service.finders.index import FEW, IndexFinder
from bipnet.service.finders.recall import RecallTest
from bipnet.service.shelf import Shelf

SESSIONS = 1000
AIM = 0.99  # above the least recall by what another sample of sessions may differ
MOST_READ = 0.2  # of the catalogue; past this, the scan is as quick


def write_index(bundle: Bundle) -> dict[str, float] | None:
    """Returns its figures. Writes nothing if it would have to read too much to find the best items."""
    print(f"building an index of {len(bundle.catalogue):,} items", file=sys.stderr)
    index = clustered(bundle.embeddings, np.arange(len(bundle.catalogue)), bundle.manifest.dimension)
    shelf = Shelf(bundle)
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
