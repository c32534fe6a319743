"""What each part of the model is worth, on validation sessions. Never reads a test split."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import torch

from benchmarks.common import parser
from bipnet.evaluation.results import NETWORK_ALONE
from bipnet.ingest.log import read_log
from bipnet.model.settings import Refinement, TrainingSettings
from bipnet.model.trainer import Training

Changes = dict[str, Any]


class Study(NamedTuple):
    epochs: dict[str, int]  # the most, for each data set
    seeds: int
    shared: Changes
    variants: dict[str, Changes]


def without(*parts: str) -> dict[str, Changes]:
    return {"everything": {}} | {f"without {part}": {"without": part} for part in parts}


PRICED = {"eshop": 4, "grocery": 3}
STUDIES = {
    "features": Study({"eshop": 2, "grocery": 2}, 3, {}, without("price", "category", "brand")),
    "paper": Study(
        PRICED,
        1,
        {"ranker": False},
        without("logistic-levels", "co-occurrence", "gates", "multi-task")
        | {"rho = 5": {"price_levels": 5}, "rho = 30": {"price_levels": 30}}
        | {"r = 2": {"layers": 2}, "h = 1": {"heads": 1}},
    ),
    "contrastive": Study(
        {"diginetica": 2, "tmall": 2}, 1, {"model": "hgcc", "ranker": False}, without("contrastive")
    ),
    "refinements": Study(
        {"diginetica": 1, **PRICED},
        1,
        {"ranker": False},
        without(*get_args(Refinement)) | {"without all": {"without": get_args(Refinement)}},
    ),
}


def score(data: Path, changes: Changes) -> list[list[float]]:
    """P@20 and MRR@20 of the network alone, and then of the model as it would be exported."""
    torch.set_num_threads(1)
    log = read_log(data / "train.csv.gz", data / "items.csv.gz")
    results = Training(log, TrainingSettings(**changes)).rehearse().results
    stages = [results["baselines"].get(NETWORK_ALONE, results), results][: 1 + changes.get("ranker", True)]
    return [[stage["precision_at_20"], stage["mrr_at_20"]] for stage in stages]


def cells(seeds: list[list[list[float]]]) -> list[str]:
    """For each stage, the mean over the seeds and their standard deviation."""
    return [
        " / ".join(
            f"{each.mean():.2f}" + (f" ± {each.std(ddof=1):.2f}" if len(each) > 1 else "") for each in stage
        )
        for stage in np.transpose(seeds, (1, 2, 0))
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("study", choices=STUDIES)
    options.add_argument("--processes", type=int, default=2)
    arguments = options.parse_args()
    study = STUDIES[arguments.study]
    with ProcessPoolExecutor(arguments.processes) as pool:
        runs = {
            (variant, name): [
                pool.submit(
                    score, arguments.data / name, study.shared | changes | {"max_epochs": most, "seed": seed}
                )
                for seed in range(study.seeds)
            ]
            for variant, changes in study.variants.items()
            for name, most in study.epochs.items()
        }
        print("", *study.epochs, sep=" | ")
        for variant in study.variants:
            row = [
                cell for name in study.epochs for cell in cells([run.result() for run in runs[variant, name]])
            ]
            print(variant, *row, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
