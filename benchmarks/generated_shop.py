"""Generates a shop of any size, laid out as the public data sets are: training log, test log and items.

Categories differ in size and hold families of about 25 items of one brand and a like price. Popularity has a
long tail. A visitor goes back to an item, stays in its family, moves to a like price in its category, moves
to a category of the same department, or starts afresh.
"""

from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from bipnet.bundle.arrays import Arrays, Floats, Ints
from bipnet.bundle.atomic import staged_folder

FAMILY = 25
LIKE_PRICE = 8  # families to either side
DEPARTMENT = 12  # categories
MOVES = {"back": 0.15, "family": 0.45, "price": 0.25, "department": 0.1, "afresh": 0.05}
MEAN_LENGTH = 5
EVENTS_PER_ITEM = 5
FEWEST_EVENTS = 100_000
TEST_SESSIONS = 10_000
COLOURS = "black", "white", "red", "blue", "green", "grey", "brown", "yellow", "pink", "silver", "navy"


class Stock(NamedTuple):
    """Items in the order of their category and price, so that like items are a range."""

    categories: Ints
    families: Ints
    brands: Ints
    prices: Floats
    appeal: Floats


def generated_shop(parent: Path, items: int) -> Path:
    folder = parent / f"generated-{items}"
    if folder.exists():
        return folder
    random = np.random.default_rng(items)
    stock, ids = _stock(items, random), 10_000_000 + random.permutation(items)
    sessions = max(items * EVENTS_PER_ITEM, FEWEST_EVENTS) // MEAN_LENGTH
    with staged_folder(folder) as staging:
        for name, count in (("train", sessions), ("test", TEST_SESSIONS)):
            owners, rows = _visits(stock, count, random)
            _write(staging / f"{name}.csv.gz", "*", {"session_id": owners, "item_id": ids[rows]})
        _write(
            staging / "items.csv.gz",
            f"""item_id, round(price, 2) AS price, 'category ' || category AS category,
                'brand ' || brand AS brand,
                concat_ws(' ', 'Series', hex(family * 7919), {list(COLOURS)}[1 + item_id % {len(COLOURS)}],
                          'size', 30 + item_id % 23, 'by brand', brand) AS title""",
            {"item_id": ids, "price": stock.prices, "category": stock.categories}
            | {"brand": stock.brands, "family": stock.families},
        )
    return folder


def _stock(items: int, random: np.random.Generator) -> Stock:
    count, kinds = -(-items // FAMILY), round(items**0.5)
    shares = random.lognormal(0, 1, kinds)
    categories = np.sort(random.choice(kinds, count, p=shares / shares.sum()))
    prices = random.lognormal(3, 1, kinds)[categories] * random.lognormal(0, 0.6, count)
    prices = prices[np.lexsort((prices, categories))]
    brands = categories // DEPARTMENT * 40 + random.zipf(1.3, count) % 60
    families = np.arange(items) // FAMILY
    appeal = random.lognormal(0, 1.3, count)[families] * random.lognormal(0, 1.2, items)
    own_prices = prices[families] * random.lognormal(0, 0.1, items) + 0.5
    return Stock(categories[families], families, brands[families], own_prices, appeal)


def _visits(stock: Stock, count: int, random: np.random.Generator) -> tuple[Ints, Ints]:
    """Each event's session and item."""
    cumulative = np.append(0, stock.appeal.cumsum())

    def draw(starts: Ints, ends: Ints) -> Ints:
        low, high = cumulative[starts], cumulative[ends]
        return (cumulative.searchsorted(random.uniform(low, high), "right") - 1).clip(starts, ends - 1)

    def around(labels: Ints, rows: Ints, reach: int = 0) -> Ints:
        own = labels[rows]
        return np.array([labels.searchsorted(own - reach), labels.searchsorted(own + reach, "right")])

    lengths = 1 + random.geometric(1 / (MEAN_LENGTH - 1), count)
    starts, rows = lengths.cumsum() - lengths, np.empty(lengths.sum(), dtype=np.int64)
    everything = np.array([[0], [len(stock.appeal)]])
    rows[starts] = draw(*everything.repeat(count, axis=1))
    departments = stock.categories // DEPARTMENT
    for step in range(1, lengths.max()):
        events = starts[lengths > step] + step
        last, earlier = rows[events - 1], rows[events - random.integers(1, step + 1, len(events))]
        ranges = (
            np.array([earlier, earlier + 1]),
            around(stock.families, last),
            around(stock.families, last, LIKE_PRICE).clip(*around(stock.categories, last)),
            around(departments, last),
            everything,
        )
        rows[events] = draw(*random.choice(len(MOVES), len(events), p=list(MOVES.values())).choose(ranges))
    return np.arange(count).repeat(lengths), rows


def _write(path: Path, selection: str, columns: Arrays) -> None:
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        database.register("drawn", columns)
        database.execute(f"COPY (SELECT {selection} FROM drawn) TO $path", {"path": str(path)})
