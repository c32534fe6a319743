from dataclasses import replace

import numpy as np
import pytest
import torch

from bipnet.bundle.errors import DataError, ExportError, SettingsError
from bipnet.ingest.log import read_log
from bipnet.model.settings import TrainingSettings
from bipnet.model.trainer import Training, train
from tests.shops import SMALL, write_csv


def rehearse(log, settings):
    return Training(log, settings).rehearse()


def weights(run):
    return torch.cat([values.flatten() for values in run.network.state_dict().values()])


def test_prices_clearly_help_where_shoppers_keep_to_a_budget(tmp_path):
    # Too few events an item for co-occurrence alone to reveal who buys what.
    random = np.random.default_rng(0)
    prices = np.sort(random.logistic(100, 10, size=(5, 300)).round(2))
    events = [("session", "item")]
    for session in range(1800):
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
        results = rehearse(
            log,
            TrainingSettings(dimension=32, max_epochs=6, validation_share=0.5, ranker=False, device="cpu"),
        ).results
        return results["precision_at_20"]

    assert precision(columns=3) > precision(columns=2) + 8


def test_the_epochs_are_chosen_on_the_newest_sessions_and_the_last_fit_sees_all(log, run):
    sessions, metrics = log.sessions.with_cases(), run.description.metrics
    newest = sessions.lengths[-int(np.ceil(len(sessions) * SMALL.validation_share)) :]
    assert metrics["validation"]["cases"] == (newest - 1).sum()
    assert metrics["validation"]["precision_at_20"] > 80
    assert run.history.session_count == len(sessions)
    assert run.description.data["cases"] == len(sessions.cases)


def test_the_seed_decides_everything(log):
    small = replace(log, sessions=log.sessions.split(2800)[0])
    first, again, other = (
        weights(train(small, SMALL.model_copy(update={"seed": seed}))) for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize("feature", ["price", "category", "brand"])
def test_a_feature_that_is_turned_off_changes_nothing(log, feature):
    order, catalogue = np.random.default_rng(0).permutation(len(log.catalogue)), log.catalogue
    shuffled = {
        "price": {"prices": catalogue.prices[order]},
        "category": {"categories": replace(catalogue.categories, codes=catalogue.categories.codes[order])},
        "brand": {"brands": replace(catalogue.brands, codes=catalogue.brands.codes[order])},
    }
    settings = SMALL.model_copy(update={"without": (feature,), "max_epochs": 1})
    first, second = (
        rehearse(replace(log, catalogue=each), settings)
        for each in (catalogue, replace(catalogue, **shuffled[feature]))
    )
    assert first.curve == second.curve
    torch.testing.assert_close(*(each.second_stage.ranker.state_dict() for each in (first, second)))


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
