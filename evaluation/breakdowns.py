"""Sorts cases into groups: by session length, by the target's price level and by its popularity."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bipnet.bundle.arrays import Ints
from bipnet.evaluation.trial import Trial

LENGTHS = (1, 2, 3, 5, 10, 20)
# Shares of the items that have events, most popular first.
POPULARITY = {"top 1%": 0.01, "1-10%": 0.1, "10-50%": 0.5, "bottom half": 1.0}


class Grouping(NamedTuple):
    names: list[str]
    groups: Ints  # [case]


def group_cases(trial: Trial) -> dict[str, Grouping]:
    return {
        "session_length": _by_length(trial),
        "price_level": _by_price_level(trial),
        "item_popularity": _by_popularity(trial),
    }


def _by_length(trial: Trial) -> Grouping:
    names = [f"{low}" if high == low + 1 else f"{low}-{high - 1}" for low, high in pairwise(LENGTHS)]
    groups = np.digitize(trial.sessions.earlier[trial.cases], LENGTHS) - 1
    return Grouping([*names, f"{LENGTHS[-1]}+"], groups)


def _by_price_level(trial: Trial) -> Grouping:
    levels = trial.price_levels.levels(trial.catalogue.prices, trial.catalogue.categories.codes)
    names = ["no price", *map(str, range(1, trial.price_levels.count))]
    return Grouping(names, np.append(levels, 0).take(trial.targets, mode="clip"))


def _by_popularity(trial: Trial) -> Grouping:
    ranked = np.sort(trial.popularity[trial.popularity > 0])[::-1]
    floors = [ranked[int(np.ceil(share * len(ranked))) - 1] for share in POPULARITY.values()]
    popularity = np.append(trial.popularity, 0).take(trial.targets, mode="clip")
    return Grouping([*POPULARITY, "never seen"], (popularity[:, None] < floors).sum(axis=1))
