"""Holds the batched arithmetic of the ranker's features to plain loops."""

import math
from collections import Counter
from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bipnet.bundle.cells import Scored, add_up
from bipnet.bundle.features import Shortlister, Visits
from bipnet.bundle.hypergraph import Hyperedges
from bipnet.ingest.sessions import Sessions
from bipnet.model.history import HOLDERS, count_history
from tests.model.test_equations import CATALOGUE

ITEMS = len(CATALOGUE)
sessions = st.lists(st.lists(st.integers(0, ITEMS - 1), min_size=1, max_size=8), min_size=1, max_size=12)


def laid_out(lists):
    return Sessions(np.concatenate(lists), np.array([len(each) for each in lists]))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9), st.integers(0, 5))), st.integers(1, 4))
def test_cells_add_up_and_the_best_come_first(cells, count):
    totals = Counter()
    for owner, column, score in cells:
        totals[owner, column] += score
    scored = add_up(*np.array(cells, dtype=np.int64).reshape(-1, 3).T, 10)
    assert list(zip(*scored, strict=True)) == [(*cell, total) for cell, total in sorted(totals.items())]
    best = Scored(*scored).only(scored.best(count)[0])
    order = sorted(totals, key=lambda cell: (cell[0], -totals[cell], -cell[1]))
    assert list(zip(*best[:2], strict=True)) == [
        cell for owner in range(4) for cell in [each for each in order if each[0] == owner][:count]
    ]


@given(past=sessions, current=sessions)
def test_features_are_what_their_names_say(past, current):
    random, rows = np.random.default_rng(0), np.concatenate(current)
    embeddings, queries = (
        random.normal(size=(count, 7)).astype(np.float32) for count in (ITEMS, len(current))
    )
    features = CATALOGUE.categories.codes[rows], CATALOGUE.brands.codes[rows], CATALOGUE.prices[rows]
    edges = Hyperedges.of_lengths(laid_out(current).lengths)
    visits = Visits(edges, rows, *features, embeddings[rows, :4], np.zeros(len(rows)), queries)
    shortlister = Shortlister(
        CATALOGUE, count_history(laid_out(past), ITEMS), embeddings, ("price", "brand"), True
    )
    found = shortlister(visits, [np.arange(ITEMS)] * len(current))
    assert found.rows.tolist() == [*range(ITEMS)] * len(current)
    assert not any("category" in name for name in found.names)

    for place, column in enumerate(found.features.T):
        (owner, item), own = divmod(place, ITEMS), dict(zip(found.names, column, strict=True))
        session = current[owner]
        last, ratio = session[-1], CATALOGUE.prices[item] / CATALOGUE.prices[session[-1]]
        follows = [
            1 / (later - earlier)
            for each in past
            for later in range(len(each))
            for earlier in range(later)
            if (each[earlier], each[later]) == (last, item) and item != last
        ]
        expected = {
            "score": queries[owner] @ embeddings[item] + math.log(max(session.count(item), 1)),
            "like the last": embeddings[item, :4] @ embeddings[last, :4],
            "repeats": math.log1p(session.count(item)),
            "came after the last item": math.log1p([*pairwise(session)].count((last, item)) * (item != last)),
            "visits": math.log1p([each for each, _ in groupby(session)].count(item)),
            "sessions": math.log1p(sum(item in each for each in past)),
            "follows the last item": math.log1p(sum(follows)),
            "right after the last item": math.log1p(follows.count(1)),
            "neighbours holding it": math.log1p(
                sum(item in each and bool({*each} & {*session}) for each in past)
            ),
            "brand of the last": float(CATALOGUE.brands.values[item] == CATALOGUE.brands.values[last]),
            "price distance from the last": 0 if math.isnan(ratio) else abs(math.log(ratio)),
            "session length": math.log(len(session)),
        }
        assert {name: own[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_the_history_keeps_only_each_items_latest_sessions_and_no_order():
    history = count_history(laid_out([[3, 2]] + [[1, 0]] * 5 * HOLDERS), 4)
    assert history.session_count == 1 + HOLDERS
    assert history.session_items[:4].tolist() == [2, 3, 0, 1]
    assert history.item_count("sessions", np.arange(4)).tolist() == [5 * HOLDERS, 5 * HOLDERS, 1, 1]
