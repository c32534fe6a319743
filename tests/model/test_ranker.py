from dataclasses import replace

import numpy as np
import pytest

from bipnet.evaluation.results import NETWORK_ALONE
from bipnet.ingest.sessions import Sessions
from bipnet.model import rehearsal, trainer
from bipnet.model.second_stage import SecondStage
from tests.shops import SMALL

ONE_EPOCH = SMALL.model_copy(update={"max_epochs": 1})


def rehearse(log):
    return trainer.Training(log, ONE_EPOCH).rehearse()


def pairs(seed):
    """Sessions of two events. Only the targets of the held-out quarter depend on the seed."""
    items = np.random.default_rng(0).integers(400, size=(1200, 2))
    items[900:, 1] = np.random.default_rng(seed).integers(400, size=300)
    return Sessions(items.ravel(), np.full(1200, 2))


@pytest.mark.parametrize("leak", [None, "count_history", "Fitting"])
def test_the_rankers_features_cannot_see_their_targets(log, monkeypatch, leak):
    """Other targets must give the very same features, unless a leak is planted in the counts or weights."""
    given, count_history, fitting = [], rehearsal.count_history, trainer.Fitting

    def keep_candidates(candidates, *_):
        given.append(candidates)
        return SecondStage(None, "")

    monkeypatch.setattr(rehearsal, "fit_second_stage", keep_candidates)
    for seed in (1, 2):
        everything = pairs(seed)
        leaks = {
            "count_history": lambda _, items, everything=everything: count_history(everything, items),
            "Fitting": lambda nodes, _, *rest, everything=everything: fitting(nodes, everything, *rest),
        }
        if leak:
            monkeypatch.setattr(trainer if leak == "Fitting" else rehearsal, leak, leaks[leak])
        # The catalogue's own popularity counts the held-out sessions too.
        catalogue = replace(
            log.catalogue, popularity=np.bincount(everything.items, minlength=len(log.catalogue))
        )
        rehearse(replace(log, sessions=everything, catalogue=catalogue))

    first, second = given
    assert (first.trial.targets != second.trial.targets).mean() > 0.9
    same = np.array_equal(first.lists.values, second.lists.values) and np.array_equal(
        first.features, second.features
    )
    assert same == (leak is None)


def test_the_ranker_is_kept_for_a_gain_on_cases_that_it_did_not_learn_from(run):
    validation = run.description.metrics["validation"]
    assert run.description.metrics["ranker"]["used"]
    for mode in (validation, validation["unseen"]):
        assert mode["ndcg_at_20"] > mode["baselines"][NETWORK_ALONE]["ndcg_at_20"] + 1


def test_the_ranker_is_left_out_where_there_is_nothing_to_learn(log):
    random = np.random.default_rng(0)
    noise = np.concatenate([random.permutation(80)[:2] for _ in range(8000)])
    stage = rehearse(replace(log, sessions=Sessions(noise, np.full(8000, 2)))).second_stage
    assert stage.ranker is None
    assert "no clear gain" in stage.summary


def test_the_ranker_is_left_out_of_a_tiny_log(log):
    stage = rehearse(replace(log, sessions=log.sessions.split(2700)[0])).second_stage
    assert stage.ranker is None
    assert "too few cases" in stage.summary
