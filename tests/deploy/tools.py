"""The programs that read the deployment files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.shops import environment

ROOT = Path(__file__).parents[2]
GPU = "deploy/compose.gpu.yml"


def program(name):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    if not (found := shutil.which(name, path=path)) and "CI" not in os.environ:
        pytest.skip(f"needs {name}")
    return found or name


def output(name, *words):
    done = subprocess.run(
        [program(name), *words], cwd=ROOT, env=environment({}), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compose(*overrides):
    files = [word for name in ("docker-compose.yml", *overrides) for word in ("-f", name)]
    return json.loads(output("docker-compose", *files, "config", "--format", "json"))["services"]


def instructions(target):
    """Those of a stage of the Dockerfile, after those of the stages that it builds on."""
    stages = {}
    for line in (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines():
        word, _, rest = line.partition(" ")
        if word == "FROM":
            base, _, name = rest.split()
            stage = stages[name] = list(stages.get(base, []))
        elif word and not word.startswith("#"):
            stage.append((word, rest))
    return stages[target]
