"""Exports each data set on default settings, and scores the bundle on its test split."""

import json
import subprocess

from benchmarks.common import BIPNET, Verdicts, export, parser

# Test cases, P@20 and MRR@20.
TARGETS = {
    "diginetica": (60_858, 54.6, 19.3),
    "eshop": (14_783, 71.5, 26.0),
    "grocery": (25_073, 12.8, 3.8),
    "tmall": (25_898, 36.5, 16.5),
}


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=TARGETS, default=TARGETS)
    arguments, verdicts = options.parse_args(), Verdicts()
    for name in arguments.only:
        data, models = arguments.data / name, arguments.models / name
        cost = export(data, models)
        command = [*BIPNET, "evaluate", data / "test.csv.gz", "--models", models, "--json"]
        scores = json.loads(subprocess.check_output(command))
        print(
            f"{name}: export took {cost.seconds:.0f} s and {cost.megabytes:.0f} MB; unseen {scores['unseen']}"
        )
        cases, precision, mrr = TARGETS[name]
        verdicts.hold(f"{name} cases", scores["cases"], least=cases, most=cases)
        verdicts.hold(f"{name} P@20", scores["precision_at_20"], least=precision)
        verdicts.hold(f"{name} MRR@20", scores["mrr_at_20"], least=mrr)
        if name == "diginetica":
            verdicts.hold(f"{name} export, minutes", cost.seconds / 60, most=12)
            verdicts.hold(f"{name} export, GB", cost.megabytes / 1000, most=3)
    return verdicts.missed


if __name__ == "__main__":
    raise SystemExit(main())
