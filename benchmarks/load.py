"""Runs a server on one core and wrk on another."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import httpx
import psutil

from tests.servers import free_port

# Many short rounds, since the speed of a shared machine drifts from one second to the next.
ROUNDS = 15
SECONDS = 1
CORES = sorted(os.sched_getaffinity(0))


class Server(NamedTuple):
    url: str
    pid: int
    port: int

    @property
    def processes(self) -> list[psutil.Process]:
        return [psutil.Process(self.pid), *psutil.Process(self.pid).children(recursive=True)]

    def pause(self) -> None:
        for process in self.processes:
            process.suspend()

    @contextmanager
    def awake(self) -> Iterator[None]:
        for process in self.processes:
            process.resume()
        yield
        self.pause()


def _on_core(place: int) -> list[str]:
    return ["taskset", "-c", str(CORES[place])]


def use_other_core() -> None:
    """Keeps this process, and what it starts, off the server's core."""
    os.sched_setaffinity(0, [CORES[1]])


@contextmanager
def serving(*command: object, **variables: str) -> Iterator[Server]:
    """The command gets a free port as its last word."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        [*_on_core(0), *map(str, command), str(port)], stdout=subprocess.DEVNULL, env=os.environ | variables
    ) as process:
        try:
            while True:
                try:
                    httpx.get(f"{url}/docs", timeout=60, trust_env=False)
                    break
                except httpx.ConnectError:
                    if process.poll() is not None:
                        raise
                    time.sleep(0.1)
            yield Server(url, process.pid, port)
        finally:
            if process.poll() is None:
                _stop(Server(url, process.pid, port).processes)


def _stop(processes: list[psutil.Process]) -> None:
    for process in processes:
        process.resume()
    processes[0].terminate()
    for process in psutil.wait_procs(processes, timeout=6)[1]:
        process.kill()


def compare(
    trials: dict[str, tuple[str, Sequence[object]]],
    connections: int,
    turn_of: Callable[[str], AbstractContextManager[object]] = nullcontext,
    may_fail: Container[str] = (),
    count: int = ROUNDS,
) -> dict[str, dict[str, float]]:
    """Each trial is a URL and bodies. They take turns, so that a drift in speed hits all alike."""

    def turn(name: str) -> dict[str, float]:
        with turn_of(name):
            return drive(*trials[name], connections, may_fail=name in may_fail)

    rounds = [{name: turn(name) for name in trials} for _ in range(count)]
    results = {}
    for name in trials:
        result = results[name] = {
            figure: statistics.median(each[name][figure] for each in rounds) for figure in rounds[0][name]
        }
        failed = sum(each[name]["errors"] for each in rounds)
        print(
            f"{name}, {connections} connection(s): {result['rate']:,.0f} requests/s, "
            f"median {result['median_ms']:.3f} ms, 99th percentile {result['p99_ms']:.2f} ms"
            + (f", {failed} failed" if failed else "")
        )
    return results


def drive(
    url: str, bodies: Sequence[object], connections: int, key: str = "", may_fail: bool = False
) -> dict[str, float]:
    with NamedTemporaryFile("w") as file:
        print(*map(json.dumps, bodies), sep="\n", file=file, flush=True)
        options = [
            "-t1",
            f"-c{connections}",
            f"-d{SECONDS}s",
            "-s",
            str(Path(__file__).with_name("replay.lua")),
        ]
        output = subprocess.check_output(
            [*_on_core(1), "wrk", *options, url, "--", file.name, key], text=True
        )
    result: dict[str, float] = json.loads(output.splitlines()[-1])
    if result["errors"] and not may_fail:
        raise SystemExit(f"{result['errors']} requests to {url} failed")
    return result
