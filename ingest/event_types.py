"""Decides which types of event show interest in an item."""

import re
from difflib import get_close_matches

from bipnet.bundle.errors import DataError
from bipnet.ingest.columns import LISTED, listed, plain_name
from bipnet.ingest.table import Table

# Undoing something, or merely being shown an item in a list. Matched against lower-case words.
NO_INTEREST = re.compile(
    r"(?<!partially )\b(remov(e|ed|al)|refund(ed|s)?|return(ed|s)?|cancel(l?ed|lation)?"
    r"|deleted?|void(ed)?|chargeback"
    r"|un(like|cart|favou?rite)d?|disliked?|impressions?|item list|list viewed|view promotion)\b"
    r"|removefrom|cartremov"
)


def choose_event_types(table: Table, counted: str) -> None:
    """Maps each type to whether it counts, in `wanted_types`. `counted` has `event_type` and `rows`."""
    query = (
        f"SELECT event_type, sum(rows) FROM {counted} WHERE event_type NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1"
    )
    counts, chosen = dict(table.database.run(query).fetchall()), table.settings.event_types
    if chosen:
        _check_chosen(table, list(counts))
    plain = set(map(plain_name, chosen))
    wanted = {name: plain_name(name) in plain if chosen else _shows_interest(name) for name in counts}
    table.database.create_map("wanted_types", wanted, "BOOLEAN")
    if counts:
        tally = (
            f"{name[:LISTED]!r} {counts[name]:,}{'' if wanted[name] else ' (not counted)'}"
            for name in list(counts)[:LISTED]
        )
        table.report.notes.append(f"event types: {', '.join(tally)}; choose with --event-types")


def _shows_interest(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).casefold()
    return not NO_INTEREST.search(words)


def _check_chosen(table: Table, found: list[str]) -> None:
    """A type that one night's log happens to lack is no mistake, but a misspelt one is."""
    file, chosen = table.report.file, {plain_name(name): name for name in table.settings.event_types}
    if not table.report.has("event_type"):
        raise DataError(
            f"{file}: --event-types needs a column of event types; name it with --event-type-column"
        )
    others = set(map(plain_name, found)) - chosen.keys()
    absent = chosen.keys() - set(map(plain_name, found))
    wrong = [
        name
        for name in sorted(absent)
        if len(absent) == len(chosen) or get_close_matches(name, others, 1, 0.8)
    ]
    if wrong:
        raise DataError(
            f"{file}: --event-types: no event is of type {chosen[wrong[0]]!r}; it has {listed(found)}"
        )
