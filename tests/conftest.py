import gc
import os
import shutil
from dataclasses import replace
from functools import cache

import httpx
import pytest
import torch
from hypothesis import settings
from playwright.sync_api import sync_playwright

from benchmarks.generated_shop import generated_shop
from bipnet import Recommender
from bipnet.bundle.versions import find_bundle
from bipnet.export.job import export_run
from bipnet.export.settings import JobSettings
from bipnet.ingest.log import read_log
from bipnet.model.trainer import train
from tests import shops
from tests.servers import RedisServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")
gc.set_threshold(20_000)  # as the command line does
torch.set_num_threads(1)  # the tests' networks are too small to share among threads


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    shops.write_events(folder / "events.csv", sessions=3000, seed=1)
    shops.write_events(folder / "test.csv", sessions=200, seed=2)
    shops.write_items(folder / "items.csv")
    return folder


@pytest.fixture(scope="session")
def log(shop):
    return read_log(shop / "events.csv", shop / "items.csv")


@pytest.fixture(scope="session")
def built(log, tmp_path_factory):
    """Gives a network's run and its models folder, made once."""

    @cache
    def build(network):
        run, folder = (
            train(log, shops.SMALL.model_copy(update={"model": network})),
            tmp_path_factory.mktemp("models"),
        )
        assert run.ranker is not None, run.description.metrics["ranker"]
        export_run(run, folder)
        return run, folder

    return build


@pytest.fixture(scope="session")
def run(built):
    return built("bipnet")[0]


@pytest.fixture(scope="session")
def models(built):
    return built("bipnet")[1]


@pytest.fixture(scope="session")
def indexed_models(tmp_path_factory):
    """Of a generated shop that is large enough for an index to skip most of it."""
    folder = tmp_path_factory.mktemp("indexed")
    data = generated_shop(folder, 16_000)
    log = read_log(data / "train.csv.gz", data / "items.csv.gz")
    settings = shops.SMALL.model_copy(update={"max_epochs": 1, "ranker": False, "validation_share": 0.02})
    run = train(replace(log, sessions=log.sessions.split(16_000)[0]), settings)
    export_run(run, folder / "models", None, JobSettings(index_above=100))
    return folder / "models"


@pytest.fixture
def spare_bundle(models, tmp_path):
    """A copy that a test may damage."""
    shutil.copytree(models, tmp_path / "models", copy_function=shutil.copyfile)
    return find_bundle(tmp_path / "models")


@pytest.fixture
def spare_models(spare_bundle):
    return spare_bundle.parents[1]


@pytest.fixture
def redis(tmp_path):
    if not shutil.which("redis-server") and "CI" not in os.environ:
        pytest.skip("needs redis-server")
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")) and "CI" not in os.environ:
        pytest.skip("needs chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture(scope="session")
def recommender(models):
    return Recommender.load(models)


@pytest.fixture(scope="session")
def client(models):
    with (
        shops.running("serve", "--models", models) as (url, _, _),
        httpx.Client(base_url=url, timeout=60, trust_env=False) as client,
    ):
        yield client
