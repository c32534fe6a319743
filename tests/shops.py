"""Generated shops, and the command line as users run it."""

import csv
import os
import re
import subprocess
import sys
from contextlib import contextmanager

import numpy as np

from bipnet import Recommender
from bipnet.bundle.contents import Bundle
from bipnet.bundle.versions import find_bundle
from bipnet.model.settings import TrainingSettings

SMALL = TrainingSettings(
    dimension=16, heads=2, price_levels=4, max_length=8, max_epochs=2, validation_share=0.25, device="cpu"
)
CATEGORIES = ["boots", "hats", "scarves", "b\u00e4gs & more"]
BRANDS = ["acme", "zenith", "o'neil"]
ITEMS = 400


def network_alone(models):
    return Recommender(Bundle.open(find_bundle(models)).without_ranker())


def write_csv(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def item_id(number):
    return {1: "007", 2: "7", 3: "a/b c"}.get(number, str(1000 + number))


def listing(number):
    """Some items lack a price, a category or a brand, and some are not on sale."""
    return {
        "id": item_id(number),
        "price": None if number % 17 == 0 else 5.0 + number * 7 % 90,
        "category": None if number % 23 == 0 else CATEGORIES[number % 4],
        "brand": None if number % 11 == 0 else BRANDS[number % 3],
        "title": f'Item "{number}", <b>new</b>',
        "available": number % 13 != 5,
    }


# The last ten items of the log are not in the item file, and that file's last ten are not in the log.
LISTINGS = [listing(number) for number in [*range(ITEMS - 10), *range(ITEMS, ITEMS + 10)]]
ON_SALE = {item["id"]: item for item in LISTINGS if item["available"]}
KNOWN = [item_id(number) for number in range(ITEMS + 10)]


def write_events(path, sessions, seed):
    """Visitors move on four items at a time, which keeps them in one category."""
    random = np.random.default_rng(seed)
    rows = [("session_id", "item_id")]
    for session in range(sessions):
        steps = random.choice([0, 4, 4, 4, 8], size=random.integers(1, 7))
        numbers = (random.integers(ITEMS) + steps.cumsum()) % ITEMS
        rows += [(f"visitor-{session}", item_id(number)) for number in numbers]
    return write_csv(path, rows)


def write_items(path):
    return write_csv(path, [LISTINGS[0].keys(), *(item.values() for item in LISTINGS)])


def environment(variables):
    return {name: value for name, value in os.environ.items() if not name.startswith("BIPNET_")} | variables


def bipnet(*words, cwd=None, **variables):
    command = [sys.executable, "-m", "bipnet", *map(str, words)]
    return subprocess.run(command, cwd=cwd, env=environment(variables), capture_output=True, text=True)


@contextmanager
def running(*words, log=None, **variables):
    """Starts a server on a free port and yields its URL, what it printed, and its process."""
    command = [sys.executable, "-m", "bipnet", *map(str, words), "--port", "0"]
    with subprocess.Popen(
        command, env=environment(variables), stdout=subprocess.PIPE, stderr=log, text=True
    ) as process:
        try:
            printed = ""
            while not (announced := re.search(r"Serving on (\S+)", printed)):
                line = process.stdout.readline()
                assert line, f"the server ended after printing: {printed}"
                printed += line
            yield announced[1], printed, process
        finally:
            process.terminate()
