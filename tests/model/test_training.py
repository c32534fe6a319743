from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.profiler import ProfilerActivity, profile

from bipnet.bundle.errors import DataError, ExportError, SettingsError
from bipnet.ingest.log import read_log
from bipnet.ingest.sessions import Sessions
from bipnet.model.discretisation import fit_price_levels
from bipnet.model.fitting import Fitting
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.graph import Hypergraph
from bipnet.model.run import Run
from bipnet.model.settings import TrainingSettings
from bipnet.model.trainer import train
from tests.model.test_discretisation import catalogue_of
from tests.shops import SMALL, write_csv


def weights(run):
    return torch.cat([values.flatten() for values in run.network.state_dict().values()])


def test_prices_clearly_help_where_shoppers_keep_to_a_budget(tmp_path):
    # Too few events an item for co-occurrence alone to reveal who buys what.
    random = np.random.default_rng(0)
    prices = np.sort(random.logistic(100, 10, size=(5, 300)).round(2))
    events = [("session", "item")]
    for session in range(1000):
        category, budget = random.integers(5), random.integers(15, 285)
        events += [
            (session, f"{category}-{rank}") for rank in budget + random.choice(30, 3, replace=False) - 15
        ]
    items = [
        ("item", "category", "price"),
        *((f"{c}-{r}", c, price) for (c, r), price in np.ndenumerate(prices)),
    ]
    write_csv(tmp_path / "events.csv", events)

    def precision(columns):
        log = read_log(
            tmp_path / "events.csv", write_csv(tmp_path / "items.csv", [row[:columns] for row in items])
        )
        run = train(log, TrainingSettings(dimension=32, max_epochs=6, device="cpu"))
        return run.description.metrics["validation"]["precision_at_20"]

    assert precision(columns=3) > precision(columns=2) + 8


def test_a_step_does_no_more_work_in_a_far_larger_catalogue():
    def allocated(items):
        random = np.random.default_rng(0)
        catalogue = catalogue_of(
            random.uniform(1, 99, items).tolist(), [str(row % 20) for row in range(items)]
        )
        sessions = Sessions(random.integers(items, size=4 * items), np.full(items, 4))
        settings = SMALL.model_copy(update={"negatives": 64})
        graph = Hypergraph.build(catalogue, fit_price_levels(catalogue, 4), sessions, settings)
        fitting = Fitting(graph, sessions, settings, torch.device("cpu"))
        before = fitting.network.table("item").clone()
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
            fitting.step(sessions.cases[:32])
        assert 0 < (fitting.network.table("item") != before).any(1).sum() < 2500
        return sum(max(event.self_cpu_memory_usage, 0) for event in profiler.events())

    assert allocated(100_000) < 1.15 * allocated(10_000)


def test_the_epochs_are_chosen_on_the_newest_sessions_and_the_last_fit_sees_all(log, run):
    sessions, metrics = log.sessions.with_cases(), run.description.metrics
    newest = sessions.lengths[-int(np.ceil(len(sessions) / 10)) :]
    assert metrics["validation"]["cases"] == (newest - 1).sum()
    assert metrics["validation"]["precision_at_20"] > 80
    assert run.graph.events.sum() == len(sessions.items)


def test_the_seed_decides_everything(log):
    small = replace(log, sessions=log.sessions.split(2800)[0])
    first, again, other = (
        weights(train(small, SMALL.model_copy(update={"seed": seed}))) for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_a_saved_run_scores_the_same(run, tmp_path):
    run.save(tmp_path / "run")
    loaded = Run.load(tmp_path / "run")
    assert torch.equal(weights(loaded), weights(run))
    assert torch.equal(*(FrozenNetwork(each.network, each.graph).embeddings for each in (run, loaded)))
    assert loaded.description.metrics == run.description.metrics


def test_too_little_data_is_refused(log):
    with pytest.raises(DataError, match="at least 10 sessions"):
        train(replace(log, sessions=log.sessions.split(2995)[0]), SMALL)


def test_divergence_is_an_error_and_not_a_model(log):
    with pytest.raises(ExportError, match="diverged"):
        train(log, SMALL.model_copy(update={"learning_rate": 1e30}))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_asking_for_a_missing_gpu_is_an_error(log):
    with pytest.raises(SettingsError, match="no CUDA device"):
        train(log, SMALL.model_copy(update={"device": "cuda"}))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_training_on_cuda_learns_and_returns_to_the_cpu(log):
    run = train(log, SMALL.model_copy(update={"device": "cuda"}))
    assert run.description.metrics["validation"]["precision_at_20"] > 80
    assert weights(run).device.type == "cpu"
