"""How large a log is, and whether that is enough to learn from."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from bipnet.bundle.catalogue import NO_LABEL
from bipnet.bundle.errors import DataError
from bipnet.ingest.log import Log

MIN_SESSIONS = 10


def shortfall(log: Log) -> str | None:
    """What the log lacks for training, if anything."""
    lengths, report = log.sessions.lengths, log.reports[0]
    taught = log.sessions.items[(lengths > 1).repeat(lengths)]
    if (found := int((lengths > 1).sum())) >= MIN_SESSIONS and taught.min() < taught.max():
        if not log.catalogue.available.any():
            return f"{log.reports[-1].file}: no item is available, so nothing could be recommended"
        return None
    remedy = "add more days of the log"
    if report.kept < report.rows / 2:
        remedy = "see why most rows were dropped"
    elif len(lengths) >= MIN_SESSIONS > found:
        remedy = f"{len(lengths) - found:,} sessions have a single event, so check --session-column"
    return (
        f"{report.file}: training needs at least {MIN_SESSIONS} sessions of two or more events "
        f"(found {found}), and at least two different items in them; {remedy}"
    )


def require_enough(log: Log) -> None:
    if problem := shortfall(log):
        raise DataError(problem)


def measure(log: Log) -> dict[str, Any]:
    catalogue, lengths = log.catalogue, log.sessions.lengths
    prices = catalogue.prices[~np.isnan(catalogue.prices)]
    return {
        **log.sizes,
        "sessions_with_cases": int((lengths > 1).sum()),
        "session_length": _spread(lengths),
        "first_event": _written(log.began),
        "last_event": _written(log.ended),
        "items_without_events": int((catalogue.popularity == 0).sum()),
        "items_with_price": len(prices),
        "price": _spread(prices) if len(prices) else None,
        **{
            f"items_with_{feature}": int((labels.codes != NO_LABEL).sum())
            for feature, labels in catalogue.labels.items()
        },
        "categories": len(catalogue.categories.names) - 1,
        "brands": len(catalogue.brands.names) - 1,
    }


def describe(shape: dict[str, Any]) -> list[str]:
    spread = "from {least:,.10g} to {most:,.10g}, median {median:,.10g}".format
    lines = {
        "events": "{events:,}" + (", from {first_event} to {last_event}" if shape["first_event"] else ""),
        "sessions": "{sessions:,}, of which {sessions_with_cases:,} have two or more events",
        "their length": spread(**shape["session_length"]),
        "cases": "{cases:,} to learn from",
        "items": "{items:,}: {available_items:,} on sale, {items_without_events:,} without events",
        "prices": f"{{items_with_price:,}} items, {spread(**shape['price'])}" if shape["price"] else "none",
        "categories": "{categories:,}, on {items_with_category:,} items" if shape["categories"] else "none",
        "brands": "{brands:,}, on {items_with_brand:,} items" if shape["brands"] else "none",
    }
    return [f"{label:14}{line.format(**shape)}" for label, line in lines.items()]


def _spread(values: Any) -> dict[str, float]:
    return {"least": values.min().item(), "median": float(np.median(values)), "most": values.max().item()}


def _written(seconds: float) -> str | None:
    return None if np.isnan(seconds) else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
