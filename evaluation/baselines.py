"""Simple recommenders that a model has to beat. Each fills a short list with popular items."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bipnet.bundle.arrays import Ints
from bipnet.bundle.cells import Scored, add_up
from bipnet.bundle.evidence import own_items, recency
from bipnet.bundle.history import History
from bipnet.evaluation.trial import Trial

LATEST_READ = 50
CASES_AT_ONCE = 64
NEIGHBOURS = 300


class Own(NamedTuple):
    """The distinct items of some sessions."""

    counts: Scored
    latest: Ints  # how far back each was last seen


def popularity(own: Own) -> Scored:
    return own.counts.only(np.arange(0))


def session_popularity(own: Own) -> Scored:
    return own.counts._replace(scores=own.counts.scores + recency(own.latest) / 2)


def latest_first(own: Own) -> Scored:
    return own.counts._replace(scores=recency(own.latest))


def covisit_rules(history: History, own: Own) -> Scored:
    """The chance of each item coming after an item of the session, the latest ones counting most."""
    owners, rows, _ = own.counts
    places, sizes = history.covisits.places(rows)
    after, before, _, _ = history.covisit_strengths[:, places]
    again = history.item_count("sessions", rows) * history.item_count("repeat rate", rows) * 2
    sources = np.append(np.arange(len(rows)), np.arange(len(rows)).repeat(sizes))
    strengths = np.append(again, after + before / 4)
    weights = 0.5**own.latest / (np.bincount(sources, strengths) + 5)
    columns = np.append(rows, history.covisit_items[places])
    return add_up(owners[sources], columns, strengths * weights[sources], len(history))


def session_knn(history: History, own: Own) -> Scored:
    """The items of the past sessions most like this one, its latest and rarest items counting most."""
    rarity = history.item_count("sessions", own.counts.columns).clip(min=1) ** -0.15
    overlaps = history.overlaps(own.counts._replace(scores=recency(own.latest) * rarity))
    alike = overlaps._replace(scores=overlaps.scores / np.sqrt(history.sizes_of(overlaps.columns)))
    nearest = alike.only(alike.best(NEIGHBOURS)[0])
    rows, sizes = history.items_of(nearest.columns)
    return add_up(nearest.owners.repeat(sizes), rows, (nearest.scores**2).repeat(sizes), len(history))


def answer_baselines(trial: Trial, history: History | None) -> dict[str, Ints]:
    baselines: dict[str, Callable[[Own], Scored]] = {
        "popularity": popularity,
        "S-POP": session_popularity,
        "latest-first": latest_first,
    }
    if history is not None:
        baselines["co-visit rules"] = partial(covisit_rules, history)
        baselines["session kNN"] = partial(session_knn, history)

    popular = np.argsort(-trial.popularity, kind="stable")
    popular = popular[trial.allowed[popular]]
    answers: dict[str, list[Ints]] = {name: [] for name in baselines}
    for cases in trial.chunks(CASES_AT_ONCE):
        own, head = _own_items(trial, cases), popular[: trial.depth(cases)]
        filling = Scored(
            np.arange(len(cases)).repeat(len(head)),
            np.tile(head, len(cases)),
            np.tile(1e-25 / np.arange(1, len(head) + 1), len(cases)),
        )
        for name, baseline in baselines.items():
            found = baseline(own)
            owners, rows = np.append(found.owners, filling.owners), np.append(found.columns, filling.columns)
            scores = np.append(found.scores, filling.scores)
            answers[name].append(trial.answers(cases, add_up(owners, rows, scores, len(trial.catalogue))))
    return {name: np.concatenate(parts, axis=1) for name, parts in answers.items()}


def _own_items(trial: Trial, cases: Ints) -> Own:
    rows, edges = trial.sessions.prefixes(cases, LATEST_READ)
    known = rows < len(trial.catalogue)
    counts, latest, _ = own_items(
        edges.owners[known], rows[known], edges.positions[known], len(trial.catalogue)
    )
    return Own(counts, latest)
