"""Holds `bipnet recommend` to the HTTP service on one core, and to flat memory. Needs Linux and wrk."""

import os
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import BIPNET, Cost, Verdicts, exported, measure, parser, write_sessions
from benchmarks.load import CORES, drive, serving
from bipnet.ingest.log import read_log
from bipnet.ingest.sessions import Sessions

K = 10
CONNECTIONS = 32
ROUNDS = 2
HTTP_SECONDS = 8  # before and after each run of the command


def on_one_core(sessions: Path, out: Path, models: Path) -> Cost:
    os.sched_setaffinity(0, CORES[:1])
    try:
        return measure("recommend", sessions, "--out", out, "--models", models, "-k", K)
    finally:
        os.sched_setaffinity(0, CORES)


def distinct_sessions(data: Path) -> tuple[Sessions, list[str]]:
    """The training log's sessions, shuffled. None comes twice, so no answer can be used again."""
    log = read_log(data / "train.csv.gz")
    each = list(dict.fromkeys(map(tuple, np.split(log.sessions.items, log.sessions.lengths.cumsum()[:-1]))))
    each = [each[at] for at in np.random.default_rng(0).permutation(len(each))]
    return Sessions(np.concatenate(each), np.array(list(map(len, each)))), log.catalogue.ids


def against_http(data: Path, models: Path, folder: Path, verdicts: Verdicts) -> None:
    sessions, ids = distinct_sessions(data)
    file = write_sessions(folder / "sessions.csv", sessions, ids)
    lists = np.split(sessions.items, sessions.lengths.cumsum()[:-1])
    bodies = [{"items": [ids[row] for row in rows], "k": K} for rows in lists[:30_000]]
    with serving(*BIPNET, "serve", "--models", models, "--port") as server:

        def http_rates() -> list[float]:
            return [
                drive(f"{server.url}/recommend", bodies, CONNECTIONS)["rate"] for _ in range(HTTP_SECONDS)
            ]

        ratios, before = [], http_rates()
        for out in ["out.parquet", "out.csv"] * ROUNDS:
            rate = len(sessions) / on_one_core(file, folder / out, models).seconds
            after = http_rates()
            http, before = statistics.mean(before + after), after
            ratios.append(rate / http)
            print(
                f"{len(sessions):,} sessions to {out}: {rate:,.0f} a second; over HTTP {http:,.0f}",
                flush=True,
            )
    verdicts.hold("sessions/s, times HTTP's", statistics.median(ratios), least=1.5)


def memory(data: Path, models: Path, folder: Path, verdicts: Verdicts) -> None:
    sessions, ids = distinct_sessions(data)
    peaks = []
    for count in (100_000, 1_000_000):
        copies = -(-count // len(sessions))
        many = Sessions(np.tile(sessions.items, copies), np.tile(sessions.lengths, copies))
        file = write_sessions(folder / "sessions.csv", many.split(len(many) - count)[0], ids)
        peaks.append(
            measure("recommend", file, "--out", folder / "out.parquet", "--models", models).megabytes
        )
        print(f"{count:,} sessions: {peaks[-1]:.0f} MB", flush=True)
    verdicts.hold("memory for ten times the sessions, times", peaks[1] / peaks[0], most=1.25)


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--only", default="diginetica", help="the data set")
    arguments, verdicts = options.parse_args(), Verdicts()
    data = arguments.data / arguments.only
    with TemporaryDirectory() as folder:
        for benchmark in (against_http, memory):
            benchmark(data, exported(data, arguments.models), Path(folder), verdicts)
    return verdicts.missed


if __name__ == "__main__":
    raise SystemExit(main())
