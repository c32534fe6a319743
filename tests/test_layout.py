"""Holds the folders to the import table in docs/architecture.md."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import bipnet

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "bundle": set(),
    "ingest": {"bundle"},
    "evaluation": {"bundle", "ingest"},
    "service": {"bundle"},
    "model": {"bundle", "ingest", "evaluation", "torch"},
    "export": {"bundle", "ingest", "evaluation", "model", "service", "torch"},
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_what_it_may(folder):
    names = [name.split(".") for path in (ROOT / folder).rglob("*.py") for name in imported_by(path)]
    used = {
        parts[1] if parts[0] == "bipnet" else "torch" for parts in names if parts[0] in {"bipnet", "torch"}
    }
    assert names
    assert used - {folder} <= MAY_IMPORT[folder]


def test_serving_loads_no_training_library(models):
    script = (
        "import sys, bipnet.cli, bipnet.commands, bipnet.service.server;"
        "bipnet.Recommender.load(sys.argv[1]).recommend(['007']);"
        "print(sorted({'torch', 'duckdb', 'scipy', 'onnx', 'matplotlib', 'faiss'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, models], text=True) == "[]\n"


def test_public_names():
    assert bipnet.__all__ == [
        "BipnetError",
        "BundleError",
        "Recommender",
        "RequestError",
        "StoreError",
        "UnknownItemError",
    ]
    assert all(isinstance(getattr(bipnet, name), type) for name in bipnet.__all__)
