"""What the benchmarks share: their arguments, their bundles and their verdicts."""

import csv
import re
import subprocess
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bipnet.ingest.log import read_log
from bipnet.ingest.sessions import Sessions

BIPNET = [sys.executable, "-m", "bipnet"]
VARIANTS = {"default": (), "no-ranker": ("--no-ranker",), "hgcc": ("--model", "hgcc", "--no-ranker")}


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def parser(description: str | None) -> ArgumentParser:
    arguments = ArgumentParser(description=description)
    arguments.add_argument(
        "data", type=Path, help="a folder a data set: train.csv.gz, test.csv.gz, items.csv.gz"
    )
    arguments.add_argument(
        "--models", type=Path, default=Path("runs/benchmarks"), help="where bundles are kept"
    )
    return arguments


def measure(*words: object) -> Cost:
    """Runs a bipnet command, start to finish."""
    start, peak = time.perf_counter(), 0.0
    process = subprocess.Popen([*BIPNET, *map(str, words)], stdout=sys.stderr)
    # The system's own count for a child begins at its parent's size.
    while process.poll() is None:
        peak = max(peak, peak_megabytes(process.pid))
        time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"bipnet {words[0]} failed")
    return Cost(time.perf_counter() - start, peak)


def peak_megabytes(pid: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0  # it has just ended


def export(data: Path, models: Path, variant: str) -> Cost:
    files = data / "train.csv.gz", "--items", data / "items.csv.gz"
    epochs = ("--max-epochs", 1) if data.name.startswith("generated") else ()  # more would only take longer
    return measure("export", *files, "--models", models, *VARIANTS[variant], *epochs)


def exported(data: Path, kept: Path, variant: str = "default") -> Path:
    models = kept / variant / data.name
    if not (models / "live").exists():
        export(data, models, variant)
    return models


def test_sessions(data: Path) -> list[list[str]]:
    """What came before every test case, shuffled."""
    log = read_log(data / "test.csv.gz")
    ids, earlier = [log.catalogue.ids[row] for row in log.sessions.items], log.sessions.earlier
    return [
        ids[case - earlier[case] : case] for case in np.random.default_rng(0).permutation(log.sessions.cases)
    ]


def write_sessions(path: Path, sessions: Sessions, ids: list[str]) -> Path:
    rows = zip(sessions.owners.tolist(), map(ids.__getitem__, sessions.items.tolist()), strict=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("session_id", "item_id"), *rows])
    return path


class Verdicts:
    def __init__(self) -> None:
        self.missed = False

    def hold(self, name: str, value: float, *, least: float = -np.inf, most: float = np.inf) -> None:
        met = least <= value <= most
        self.missed |= not met
        target = f"= {most}" if least == most else f">= {least}" if most == np.inf else f"<= {most}"
        print(f"{name:52}{value:10.2f}   target {target:9} {'met' if met else 'MISSED'}", flush=True)
