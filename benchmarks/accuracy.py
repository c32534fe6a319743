"""Exports each data set on default settings, and scores the bundle on its test split."""

import json
import subprocess
from pathlib import Path
from typing import Any

from benchmarks.common import BIPNET, VARIANTS, Verdicts, export, parser
from bipnet.evaluation.table import format_results

CASES = {"diginetica": 60_858, "tmall": 25_898, "eshop": 14_783, "grocery": 25_073}
# P@20 and MRR@20 with seen items allowed, and then as served by default.
TARGETS = {
    "default": {
        "diginetica": (57.5, 21.1, 50.26, 15.73),
        "tmall": (52.5, 24.0, 19.22, 6.11),
        "eshop": (73.0, 28.0, 73.74, 29.34),
        "grocery": (14.0, 4.3, 13.88, 4.21),
    },
    "no-ranker": {
        "diginetica": (54.6, 19.3),
        "tmall": (36.5, 16.5),
        "eshop": (71.5, 26.0),
        "grocery": (12.8, 3.8),
    },
    "hgcc": {"diginetica": (54.57,), "tmall": (35.59,)},
}
EXPORT_MINUTES_AND_GB = {"default": (15, 4), "no-ranker": (12, 3)}
METRICS = {"precision_at_20": "P@20", "mrr_at_20": "MRR@20"}


def against_core(python: Path, data: Path, seconds: float, ours: dict[str, Any], verdicts: Verdicts) -> None:
    command = [python, Path(__file__).parent / "peers/recbole_core.py", data, str(seconds)]
    lines = subprocess.check_output(command, text=True).splitlines()
    print(f"CORE, trained for {seconds:.0f} s:", *lines, sep="\n")
    epochs = list(map(json.loads, lines))
    verdicts.hold("CORE's cases", epochs[0]["cases"], least=ours["cases"], most=ours["cases"])
    for metric, label in METRICS.items():
        best = max(epoch[metric] for epoch in epochs)
        verdicts.hold(f"lead over CORE's best epoch, {label}", ours[metric] - best, least=0.01)


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=CASES)
    options.add_argument("--variant", choices=VARIANTS, default="default")
    options.add_argument("--peer", type=Path, metavar="PYTHON", help="that of an environment with RecBole")
    arguments, verdicts = options.parse_args(), Verdicts()
    variant = arguments.variant
    for name, targets in TARGETS[variant].items():
        if arguments.only and name not in arguments.only:
            continue
        data, models = arguments.data / name, arguments.models / variant / name
        cost = export(data, models, variant)
        command = [*BIPNET, "evaluate", data / "test.csv.gz", "--models", models, "--json"]
        scores = json.loads(subprocess.check_output([*command, "--reports", models / "reports"]))
        print(
            f"{name}: export took {cost.seconds:.0f} s and {cost.megabytes:.0f} MB",
            format_results(scores),
            sep="\n",
        )
        verdicts.hold(f"{name} cases", scores["cases"], least=CASES[name], most=CASES[name])
        measured = {
            f"{name} {label}{mode}": part[metric]
            for mode, part in (("", scores), (", unseen", scores["unseen"]))
            for metric, label in METRICS.items()
        }
        for (title, value), least in zip(measured.items(), targets, strict=False):
            verdicts.hold(title, value, least=least)
        if name == "diginetica" and variant in EXPORT_MINUTES_AND_GB:
            minutes, gigabytes = EXPORT_MINUTES_AND_GB[variant]
            verdicts.hold(f"{name} export, minutes", cost.seconds / 60, most=minutes)
            verdicts.hold(f"{name} export, GB", cost.megabytes / 1000, most=gigabytes)
        if name == "diginetica" and arguments.peer:
            against_core(arguments.peer, data, 2 * cost.seconds, scores, verdicts)
    return verdicts.missed


if __name__ == "__main__":
    raise SystemExit(main())
