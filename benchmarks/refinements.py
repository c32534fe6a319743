"""What each refinement of the paper is worth, and what prices are worth. Never reads a test split."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
import torch

from benchmarks.common import parser
from bipnet.ingest.log import read_log
from bipnet.model.settings import Refinement, TrainingSettings
from bipnet.model.trainer import validation_curve

EPOCHS = {"diginetica": 1, "eshop": 4, "grocery": 3}
TURNED_OFF = {
    "nothing": (),
    **{name: (name,) for name in get_args(Refinement)},
    "all": get_args(Refinement),
    "prices": (),
}


def score(data: Path, variant: str) -> str:
    torch.set_num_threads(1)
    log = read_log(data / "train.csv.gz", data / "items.csv.gz")
    if variant == "prices":
        if np.isnan(log.catalogue.prices).all():
            return "no prices"
        log = replace(log, catalogue=replace(log.catalogue, prices=log.catalogue.prices * np.nan))
    best, curve = validation_curve(
        log, TrainingSettings(max_epochs=EPOCHS[data.name], without=TURNED_OFF[variant])
    )
    return "{precision_at_20:.2f} / {mrr_at_20:.2f}".format_map(curve[best - 1]["validation"])


def main() -> None:
    data = parser(__doc__).parse_args().data
    with ProcessPoolExecutor(2) as pool:
        scores = {
            (variant, name): pool.submit(score, data / name, variant)
            for variant, name in product(TURNED_OFF, EPOCHS)
        }
        print("turned off", *EPOCHS, sep=" | ")
        for variant in TURNED_OFF:
            print(variant, *(scores[variant, name].result() for name in EPOCHS), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
