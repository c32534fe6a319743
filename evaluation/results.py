"""Turns the answers of a model and its baselines into results. docs/evaluation.md describes every key."""

from typing import Any

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Mask
from bipnet.evaluation.bootstrap import Bootstrap
from bipnet.evaluation.breakdowns import Grouping, group_cases
from bipnet.evaluation.metrics import CUTOFFS, gains, mean_gains
from bipnet.evaluation.trial import EMPTY, SEEN_ALLOWED, SEEN_EXCLUDED, Trial

Results = dict[str, Any]
MODEL = "model"
NETWORK_ALONE = "network alone"


def assess(trial: Trial, model: Ints, baselines: dict[str, Ints]) -> Results:
    groupings = group_cases(trial)
    allowed, excluded = (
        _assess_mode(trial, mode, {MODEL: model, **baselines}, groupings)
        for mode in (SEEN_ALLOWED, SEEN_EXCLUDED)
    )
    return allowed | {"unseen": excluded}


def modes(results: Results) -> dict[str, Results]:
    return {"seen items allowed": results, "as served by default": results["unseen"]}


def contenders(mode: Results) -> dict[str, Results]:
    return {MODEL: mode, **mode["baselines"]}


def without_breakdowns(results: Results) -> Results:
    return {
        key: without_breakdowns(value) if key == "unseen" else value
        for key, value in results.items()
        if key != "breakdowns"
    }


def _assess_mode(
    trial: Trial, mode: int, answers: dict[str, Ints], groupings: dict[str, Grouping]
) -> Results:
    counted = trial.counted(mode)
    bootstrap = Bootstrap(trial.sessions.owners[trial.cases[counted]])
    ranks = {name: trial.ranks(lists[mode])[counted] for name, lists in answers.items()}
    scores = {name: _scores(trial, answers[name][mode, counted], ranks[name], bootstrap) for name in answers}
    model, model_gains = scores.pop(MODEL), gains(ranks[MODEL])
    for name, baseline in scores.items():
        baseline["model_lead"] = {
            metric: bootstrap.interval(model_gains[metric] - theirs)
            for metric, theirs in gains(ranks[name]).items()
        }
    breakdowns = {title: _breakdown(grouping, counted, ranks) for title, grouping in groupings.items()}
    return model | {"baselines": scores, "breakdowns": breakdowns}


def _scores(trial: Trial, lists: Ints, ranks: Floats, bootstrap: Bootstrap) -> Results:
    scores: Results = mean_gains(ranks)
    intervals = {metric: bootstrap.interval(values) for metric, values in gains(ranks).items()}
    prices = np.append(trial.catalogue.prices, np.nan)  # the last is that of an empty place
    for cutoff in CUTOFFS:
        shown = lists[:, :cutoff]
        reached = np.count_nonzero(np.bincount(shown[shown != EMPTY]))
        scores[f"coverage_at_{cutoff}"] = round(100 * float(reached / trial.allowed.sum()), 4)
        spent, priced = np.nansum(prices[shown], axis=1), (~np.isnan(prices[shown])).sum(axis=1)
        name = f"mean_price_at_{cutoff}"
        scores[name] = round(float(spent.sum() / priced.sum()), 4) if priced.any() else None
        intervals[name] = bootstrap.interval(spent, priced)
    return scores | {"intervals": intervals}


def _breakdown(grouping: Grouping, counted: Mask, ranks: dict[str, Floats]) -> list[Results]:
    groups = grouping.groups[counted]
    return [
        {
            "group": grouping.names[group],
            **mean_gains(ranks[MODEL][groups == group]),
            "baselines": {
                name: mean_gains(each[groups == group]) for name, each in ranks.items() if name != MODEL
            },
        }
        for group in np.unique(groups)
    ]
