import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bipnet.bundle.catalogue import Catalogue
from bipnet.model.discretisation import fit_price_levels
from bipnet.model.settings import TrainingSettings


def levels_of(catalogue, count, without=()):
    return fit_price_levels(catalogue, TrainingSettings(price_levels=count, without=without))


def catalogue_of(prices, categories):
    blank = [None] * len(prices)
    columns = {"id": list(map(str, range(len(prices)))), "title": blank, "brand": blank}
    ones = [1] * len(prices)
    return Catalogue.from_columns(
        columns | {"price": prices, "category": categories, "available": ones, "popularity": ones}
    )


def test_levels_follow_the_equation_in_each_category():
    random = np.random.default_rng(0)
    shapes = {"cheap": (20, 1), "dear": (9000, 400)}
    prices = {name: random.logistic(*shape, size=20_000) for name, shape in shapes.items()}
    catalogue = catalogue_of(
        np.concatenate([*prices.values()]).tolist(), ["cheap"] * 20_000 + ["dear"] * 20_000
    )
    found = levels_of(catalogue, 5).levels(catalogue.prices, catalogue.categories.codes).reshape(2, -1)
    for levels, (name, (location, scale)) in zip(found, shapes.items(), strict=True):
        phi = 1 / (1 + np.exp(-(prices[name] - location) / scale))  # Eq. 2
        expected = np.minimum(np.floor((phi - phi.min()) / (phi.max() - phi.min()) * 5), 4) + 1  # Eq. 1
        assert np.mean(levels == expected) > 0.98


def test_small_and_one_price_categories_use_the_shop_wide_table():
    catalogue = catalogue_of([*range(1, 21), 5, 500, *[7] * 9], ["big"] * 20 + ["few"] * 2 + ["flat"] * 9)
    shop_wide, big, few, flat = levels_of(catalogue, 4).floors.tolist()
    assert few == flat == shop_wide != big


def test_uniform_levels_are_of_equal_width():
    catalogue = catalogue_of([10, 11, 12, 13, 14, 50], ["only"] * 6)
    assert levels_of(catalogue, 4, "logistic-levels").floors[1].tolist() == [0, 20, 30, 40]


def test_a_shop_without_prices_ignores_any_price():
    assert levels_of(catalogue_of([None] * 3, [None] * 3), 4).level(9.5, 0) == 0


@given(st.lists(st.floats(1e-3, 1e15), min_size=1, max_size=30), st.integers(2, 20))
def test_any_prices_give_rising_levels_within_range(prices, count):
    tables = levels_of(catalogue_of(prices, ["only"] * len(prices)), count)
    levels = [tables.level(price, 1) for price in sorted([1e-9, *prices, 1e16])]
    assert not np.isnan(tables.floors).any()
    assert levels == sorted(levels)
    assert (levels[0], levels[-1], tables.level(math.nan, 1)) == (1, count, 0)
