"""Trains RecBole's CORE for a given time, then scores it. Runs in RecBole's environment, without bipnet.

Usage: python recbole_core.py DATA SECONDS
To favour CORE, it trains on all the data, only its training steps are timed, and every epoch is scored.
"""

import csv
import gzip
import json
import os
import sys
import time
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from recbole.config import Config
from recbole.data import create_dataset
from recbole.data.interaction import Interaction
from recbole.model.sequential_recommender import CORE
from recbole.utils import init_seed

MAX_LENGTH = 50
BATCH = 1024  # half RecBole's default, for more steps in the time
# The size is the one that CORE's authors use. The rest are RecBole's defaults, which are theirs too.
SETTINGS = {"embedding_size": 100, "MAX_ITEM_LIST_LENGTH": MAX_LENGTH, "train_neg_sample_args": None}


def write_cases(source: Path, destination: Path) -> None:
    with gzip.open(source, "rt", newline="") as file, destination.open("w") as cases:
        print("session_id:token\titem_id_list:token_seq\titem_id:token", file=cases)
        for session, rows in groupby(csv.DictReader(file), lambda row: row["session_id"]):
            items = [row["item_id"] for row in rows]
            for end in range(1, len(items)):
                print(session, " ".join(items[:end][-MAX_LENGTH:]), items[end], sep="\t", file=cases)


def batches(cases: Interaction, size: int) -> list[Interaction]:
    """Of cases alike in length and cut to it, which spares CORE the cost of padding. In random order."""
    order = (cases["item_length"] + torch.rand(len(cases))).argsort().split(size)
    found = []
    for place in torch.randperm(len(order)):
        batch = cases[order[place]]
        batch["item_id_list"] = batch["item_id_list"][:, : batch["item_length"].max()]
        found.append(batch)
    return found


@torch.no_grad()
def score(model: CORE, cases: Interaction) -> dict[str, float]:
    model.eval()
    ranks = []
    for batch in batches(cases, 256):
        scores = model.full_sort_predict(batch)
        ranks.append(1 + (scores[:, 1:] > scores.gather(1, batch["item_id"][:, None])).sum(1))
    rank = torch.cat(ranks)
    hits = (rank <= 20).double() * 100
    return {
        "cases": len(rank),
        "precision_at_20": hits.mean().item(),
        "mrr_at_20": (hits / rank).mean().item(),
    }


def main(data: Path, seconds: float) -> None:
    Path("shop").mkdir()
    for part in ("train", "test"):
        write_cases(data / f"{part}.csv.gz", Path(f"shop/shop.{part}.inter"))
    layout = {
        "data_path": ".",
        "USER_ID_FIELD": "session_id",
        "load_col": None,
        "benchmark_filename": ["train", "test"],
        "alias_of_item_id": ["item_id_list"],
    }
    config = Config(CORE, "shop", config_dict=SETTINGS | layout | {"use_gpu": False})
    init_seed(config["seed"], reproducibility=True)
    dataset = create_dataset(config)
    train, test = (part.inter_feat for part in dataset.build())
    model = CORE(config, dataset)
    adam = torch.optim.Adam(model.parameters(), config["learning_rate"], fused=True)

    spent, trained = 0.0, 0
    while spent < seconds:
        model.train()
        for batch in batches(train, BATCH):
            start = time.perf_counter()
            adam.zero_grad()
            model.calculate_loss(batch).backward()
            adam.step()
            spent, trained = spent + time.perf_counter() - start, trained + len(batch)
            if spent >= seconds:
                break
        print(json.dumps({"epochs": trained / len(train), **score(model, test)}), flush=True)


if __name__ == "__main__":
    folder, allowed = Path(sys.argv[1]).resolve(), float(sys.argv[2])
    del sys.argv[1:]  # RecBole would read them
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(folder, allowed)
