"""Holds `bipnet serve` to BentoML and LitServe, and draws latency against load. Needs Linux and wrk."""

import asyncio
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from matplotlib.figure import Figure

from benchmarks.common import BIPNET, Verdicts, exported, parser, test_sessions
from benchmarks.exact_network import write_network
from benchmarks.load import Server, compare, drive, serving, use_other_core
from benchmarks.open_loop import milliseconds, offer, request
from benchmarks.peers.network import Network

OURS = "bipnet, with its ranker"
K = 20
CONNECTIONS = 32
PEERS = Path(__file__).with_name("peers")
# The words of each peer's usage line.
SETTINGS = {
    "BentoML": [(16, 60_000, 1), (32, 60_000, 1), (32, 1000, 1), (32, 60_000, 2)],
    "LitServe": [(32, 0, 1), (16, 10, 1), (16, 50, 0), (16, 50, 1), (32, 100, 1)],
}
RATE_STEP = 250
TARGET_RATE = 1500
SECONDS = 2
ROUNDS = 3
HOPELESS_MS = 100


class Contender(NamedTuple):
    server: Server
    bodies: list[Any]

    @property
    def trial(self) -> tuple[str, list[Any]]:
        return f"{self.server.url}/recommend", self.bodies


def environment(kept: Path, name: str) -> Path:
    folder = (kept / "environments" / name.lower()).resolve()
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        wanted = PEERS / f"{name.lower()}.txt"
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", "-r", wanted], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


@contextmanager
def peer(python: object, name: str, network: Path, bodies: list[Any], *settings: int) -> Iterator[Contender]:
    """Yields it paused, once it has given the network's answer."""
    (expected,) = Network(network).answer([(bodies[0]["items"], K)])
    if name == "BentoML":  # a batchable method takes a list and returns one
        bodies = [{"requests": [body]} for body in bodies]
    with serving(python, "-m", f"benchmarks.peers.{name.lower()}_server", network, *settings) as server:
        contender = Contender(server, bodies)
        answer = (
            httpx.post(contender.trial[0], json=bodies[0], timeout=60, trust_env=False)
            .raise_for_status()
            .json()
        )
        items = (answer[0] if name == "BentoML" else answer)["items"]
        if [item["id"] for item in items] != [item["id"] for item in expected["items"]]:
            raise SystemExit(f"{name} gives other items")
        for _ in range(2):  # to warm it up, and to train BentoML's batching
            drive(*contender.trial, CONNECTIONS, may_fail=True)
        server.pause()  # some use the core even when idle
        yield contender


def race(contenders: dict[str, Contender], rounds: int) -> dict[str, dict[str, float]]:
    """A request that a framework refuses counts as answered, which favours it."""
    trials = {name: each.trial for name, each in contenders.items()}
    return compare(
        trials, CONNECTIONS, lambda name: contenders[name].server.awake(), set(trials) - {OURS}, rounds
    )


def tuned(python: Path, name: str, network: Path, bodies: list[Any]) -> tuple[int, ...]:
    tried = {f"{name} {settings}": settings for settings in SETTINGS[name]}
    with ExitStack() as stack:
        results = race(
            {
                label: stack.enter_context(peer(python, name, network, bodies, *settings))
                for label, settings in tried.items()
            },
            5,
        )
    return tried[max(results, key=lambda label: results[label]["rate"])]


def latencies(contenders: dict[str, Contender]) -> dict[str, dict[int, float]]:
    """The 99th percentile at rising rates, until each server falls behind."""
    curves: dict[str, dict[int, float]] = {name: {} for name in contenders}
    messages = {
        name: [request("POST /recommend", body) for body in each.bodies] for name, each in contenders.items()
    }
    for rate in count(RATE_STEP, RATE_STEP):
        running = [name for name, curve in curves.items() if max(curve.values(), default=0) < HOPELESS_MS]
        if not running:
            break
        for name in running:
            with contenders[name].server.awake():
                rounds = []
                for turn in range(ROUNDS):
                    sent = messages[name][turn * rate * SECONDS :]
                    outcomes = asyncio.run(
                        offer(contenders[name].server.port, sent, rate, SECONDS, seed=turn)
                    )
                    failed = any(each.status != httpx.codes.OK for each in outcomes)
                    rounds.append(max(milliseconds(outcomes, 99), HOPELESS_MS * failed))
                    time.sleep(0.1)
            curves[name][rate] = statistics.median(rounds)
            print(f"{name} at {rate:,} requests/s: p99 {curves[name][rate]:.1f} ms", flush=True)
    return curves


def plot(curves: dict[str, dict[int, float]], path: Path) -> None:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for (name, curve), marker in zip(curves.items(), "osD^", strict=True):
        axes.plot(list(curve), list(curve.values()), marker=marker, markersize=4, label=name)
    axes.set(xlabel="requests offered a second, to one core", ylabel="99th percentile, ms", yscale="log")
    axes.set(xlim=0, ylim=1)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> int:
    options, verdicts = parser(__doc__), Verdicts()
    options.add_argument("--plot", type=Path, default=Path("runs/latency.png"))
    arguments = options.parse_args()
    data, kept = arguments.data / "diginetica", arguments.models
    models, pythons = exported(data, kept), {name: environment(kept, name) for name in SETTINGS}
    network = write_network(models, kept / "network")
    bodies = [{"items": items, "k": K} for items in test_sessions(data)]
    use_other_core()
    best = {name: tuned(python, name, network, bodies) for name, python in pythons.items()}
    with ExitStack() as stack:
        ours = stack.enter_context(serving(*BIPNET, "serve", "--models", models, "--port"))
        contenders = {OURS: Contender(ours, bodies)}
        for name, python in (pythons | {"plain": sys.executable}).items():
            contenders[name] = stack.enter_context(peer(python, name, network, bodies, *best.get(name, ())))
        results = race(contenders, 15)
        curves = latencies(contenders)
    plot(curves, arguments.plot)
    own, better = results[OURS], max((results[each] for each in SETTINGS), key=lambda each: each["rate"])
    verdicts.hold("requests/s, times the better framework's", own["rate"] / better["rate"], least=2)
    verdicts.hold("p99, share of that framework's", own["p99_ms"] / better["p99_ms"], most=1)
    verdicts.hold("requests/s, times the plain server's", own["rate"] / results["plain"]["rate"], least=5)
    verdicts.hold(
        f"p99 at {TARGET_RATE:,} requests/s, ms", curves[OURS].get(TARGET_RATE, HOPELESS_MS), most=10
    )
    return verdicts.missed


if __name__ == "__main__":
    raise SystemExit(main())
