"""The network under BentoML. Usage: FOLDER MOST_IN_A_BATCH MOST_LATENCY_MS THREADS PORT"""

import os
import sys
from pathlib import Path
from typing import Any

if __name__ == "__main__":  # BentoML's own command imports this file again
    home = str(Path(sys.argv[1]) / "bentoml")
    given = dict(zip(("FOLDER", "MOST", "LATENCY", "THREADS"), sys.argv[1:5], strict=True))
    command = "-m", "bentoml", "serve", f"{__spec__.name}:Recommendations", "--host", "127.0.0.1", "--port"
    quiet = {"BENTOML_DO_NOT_TRACK": "True", "BENTOML_HOME": home}
    os.execve(sys.executable, [sys.executable, *command, sys.argv[5]], os.environ | given | quiet)

import bentoml

from benchmarks.peers.network import Network


@bentoml.service(
    workers=1,
    threads=int(os.environ["THREADS"]),
    logging={"access": {"enabled": False}},
    metrics={"enabled": False},
)
class Recommendations:
    def __init__(self) -> None:
        self.network = Network(Path(os.environ["FOLDER"]))

    @bentoml.api(
        batchable=True, max_batch_size=int(os.environ["MOST"]), max_latency_ms=int(os.environ["LATENCY"])
    )
    def recommend(self, requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return self.network.answer([(each["items"], each["k"]) for each in requests])
