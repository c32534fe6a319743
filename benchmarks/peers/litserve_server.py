"""The network under LitServe. Usage: FOLDER MOST_IN_A_BATCH WAIT_MS ZEROMQ PORT"""

import sys
from pathlib import Path
from typing import Any

import litserve

from benchmarks.peers.network import Network


class Recommendations(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.network = Network(Path(sys.argv[1]))

    def decode_request(self, request: dict[str, Any]) -> tuple[list[str], int]:
        return request["items"], request["k"]

    def batch(self, inputs: list[Any]) -> list[Any]:
        return inputs

    def predict(self, requests: list[tuple[list[str], int]]) -> list[dict[str, Any]]:
        return self.network.answer(requests)


if __name__ == "__main__":
    most, wait, zeromq, port = map(int, sys.argv[2:])
    api = Recommendations(max_batch_size=most, batch_timeout=wait / 1000, api_path="/recommend")
    server = litserve.LitServer(api, accelerator="cpu", fast_queue=bool(zeromq))
    server.run("127.0.0.1", port, log_level="warning", generate_client_file=False)
