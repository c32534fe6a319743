"""A small clean log, and what any log holds in plain lists."""

import math

CLEAN = """session_id,item_id,timestamp,price,category,brand
s2,7,2024-03-14 09:00:00,1200.5,hats,
s1,caf\u00e9,2024-03-02 13:05:00,,boots,acme
s1,007,2024-03-02 09:30:00,19.9,boots,acme
s2,007,2024-03-14 09:00:00,21,boots,acme
"""
EXPECTED = (
    [["007", "caf\u00e9"], ["7", "007"]],
    {"007": (21, "boots", "acme"), "7": (1200.5, "hats", None), "caf\u00e9": (None, "boots", "acme")},
)


def contents(log):
    catalogue, events = log.catalogue, iter(log.sessions.items)
    prices = [None if math.isnan(price) else price for price in catalogue.prices]
    features = zip(prices, catalogue.categories.values, catalogue.brands.values, strict=True)
    sessions = [[catalogue.ids[next(events)] for _ in range(length)] for length in log.sessions.lengths]
    return sessions, dict(zip(catalogue.ids, features, strict=True))
