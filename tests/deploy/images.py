"""Follows the Dockerfile and the Compose files without Docker. It takes minutes: run `make image-check`.

A folder stands for a container's root, and an empty virtual environment for its base image.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from tests.deploy.tools import GPU, ROOT, compose, instructions
from tests.servers import RedisServer, free_port
from tests.service.live import eventually
from tests.service.test_devices import HAS_CUDA
from tests.shops import environment, write_csv

NOT_SENT = shutil.ignore_patterns("__pycache__")


class Image:
    def __init__(self, root, target, **arguments):
        self.root, self.variables, self.settings = root, {}, {}
        self._path = f"{root}/env/bin{os.pathsep}{os.environ['PATH']}"
        subprocess.run([sys.executable, "-m", "venv", root / "env"], check=True)
        self.place("/tmp").mkdir()
        self.place("/tmp").chmod(0o1777)
        for word, rest in instructions(target):
            if word == "ENV":
                self.variables |= dict(pair.split("=", 1) for pair in shlex.split(rest))
            elif word == "ARG":
                arguments.setdefault(*rest.split("=", 1))
            elif word == "WORKDIR":
                self.folder = self.place(rest)
                self.folder.mkdir(exist_ok=True)
            elif word == "COPY":
                self._copy(*rest.split())
            elif word == "RUN":
                # pip keeps this machine's settings. Only root can give a folder away.
                command = rest.replace("-o 10001 -g 10001", "") if os.getuid() else rest
                given = environment({"PATH": self._path, "PIP_COMPILE": "0", **arguments})
                subprocess.run(command, shell=True, cwd=self.folder, env=given, check=True)
            else:
                assert word in ("USER", "EXPOSE", "ENTRYPOINT", "CMD", "HEALTHCHECK"), (
                    f"{word} is not followed"
                )
                self.settings[word] = rest
        shutil.rmtree(self.place("/src"))  # what runs must be what was installed

    def place(self, path):
        return self.root / path.lstrip("/")

    def _copy(self, *names):
        *sources, destination = names
        for name in sources:
            assert f"!{name}" in (ROOT / ".dockerignore").read_text().split()
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, self.folder / destination, ignore=NOT_SENT)
            else:
                shutil.copy(ROOT / name, self.folder / destination)

    def start(self, words=None, entrypoint=None, **variables):
        command = (entrypoint or json.loads(self.settings["ENTRYPOINT"])) + (
            json.loads(self.settings["CMD"]) if words is None else list(map(str, words))
        )
        if not os.getuid():  # the image's user may read anything, since Python may lie in root's home
            user, group = self.settings["USER"].split(":")
            reading = "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"
            command = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", *reading, *command]
        own = {"PATH": self._path, "HOME": str(self.place("/tmp")), "TMPDIR": str(self.place("/tmp"))}
        # Nothing was compiled at the install, and the user cannot write there.
        own |= {"PYTHONPYCACHEPREFIX": str(self.place("/tmp")), "OMP_NUM_THREADS": "1"}
        given = self.variables | own | variables
        return subprocess.Popen(command, cwd=self.folder, env=given, stderr=subprocess.PIPE, text=True)

    def run(self, *words, **options):
        process = self.start(list(words) or None, **options)
        printed = process.communicate(timeout=500)[1]
        return process.returncode, printed

    def is_healthy(self, **variables):
        first, *others = json.loads(self.settings["HEALTHCHECK"].partition(" CMD ")[2])
        return self.run(*others, entrypoint=[first], **variables)[0] == 0


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    roots = []

    def built(service, *overrides):
        roots.append(tmp_path_factory.mktemp(service))
        # A pinned torch from the usual index, which needs no other host.
        return Image(roots[-1], compose(*overrides)[service]["build"]["target"], TORCH_INDEX="")

    yield built
    for root in roots:
        shutil.rmtree(root)


@pytest.fixture(scope="module")
def train(build):
    image = build("train")
    code, printed = image.run()
    assert code == 0, printed
    return image


@pytest.fixture
def api_variables(tmp_path):
    services = compose()
    with RedisServer(tmp_path / "redis") as redis:
        given = {name: value for name, value in services["api"]["environment"].items() if value is not None}
        assert given["BIPNET_REDIS_URL"] == "redis://redis:6379/0"
        yield given | {"BIPNET_REDIS_URL": redis.url, "BIPNET_PORT": str(free_port())}


def mount_models(api, train):
    (api.folder / "artifacts").rmdir()
    (api.folder / "artifacts").symlink_to(train.folder / "artifacts")


@contextmanager
def serving(api, variables):
    assert not api.is_healthy(**variables)
    with (
        api.start(**variables) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{variables['BIPNET_PORT']}", trust_env=False) as client,
    ):
        try:
            eventually(lambda: process.poll() is not None or api.is_healthy(**variables))
            assert process.poll() is None, process.stderr.read()
            yield client
        finally:
            process.terminate()


def test_up_serves_the_demo_and_run_replaces_it(build, train, api_variables):
    api = build("api")
    assert api.run("-c", "import torch", entrypoint=["python"])[0] == 1
    mount_models(api, train)
    with serving(api, api_variables) as client:
        assert client.get("/model").json()["demo"] is True
        assert "<title>" in client.get("/").text
        (popular,) = client.post("/recommend", json={"items": [], "k": 1}).json()["items"]
        key = {"Authorization": f"Bearer {(api.folder / 'keys/admin').read_text().strip()}"}
        assert client.delete(f"/items/{popular['id']}").status_code == 401
        assert client.delete(f"/items/{popular['id']}", headers=key).is_success

        events = write_csv(
            train.place("/events.csv"), [("session", "item"), *((n // 3, n % 30) for n in range(900))]
        )
        code, printed = train.run("export", events, "--max-epochs", 2)
        assert code == 0, printed
        eventually(lambda: not client.get("/model").json()["demo"])
        assert client.post("/recommend", json={"items": [3, 4], "k": 1}).json()["items"][0]["id"] == "5"

    assert train.run()[0] == 0  # a second `up`
    with serving(api, api_variables) as client:
        assert client.get("/model").json()["demo"] is False
        assert client.delete("/items/5", headers=key).is_success


def test_the_gpu_image_serves_on_cuda_or_says_why_not(build, train, api_variables):
    api = build("api", GPU)
    mount_models(api, train)
    if not HAS_CUDA:
        code, printed = api.run(**api_variables)
        assert (code, "--device cuda: CUDA does not work here" in printed) == (1, True), printed
        api_variables["BIPNET_DEVICE"] = "auto"
    with serving(api, api_variables) as client:
        assert client.get("/model").json()["device"] == ("cuda" if HAS_CUDA else "cpu")
