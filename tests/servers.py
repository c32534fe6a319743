"""A real Redis server, configured as it is shipped."""

import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import redis

CONFIGURATION = Path(__file__).parents[1] / "deploy" / "redis.conf"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class RedisServer:
    """It keeps its port and its files from one start to the next."""

    def __init__(self, folder, *options):
        self.port, self.folder, self.options = free_port(), folder, options
        self.url = f"redis://:hunter2@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, retry=None, socket_timeout=5)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        place = "--dir", self.folder.resolve(), "--bind", "127.0.0.1", "--port", self.port
        command = "redis-server", CONFIGURATION, *place, "--requirepass", "hunter2", *self.options
        self.process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            with suppress(redis.RedisError):
                return self.client.ping()
            time.sleep(0.01)
        raise RuntimeError("redis-server did not start")

    def start_empty(self):
        shutil.rmtree(self.folder)
        self.start()

    def kill(self):
        self.process.kill()
        self.process.wait()
