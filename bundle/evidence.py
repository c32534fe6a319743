"""What the counts say of each item, given a session: repeats, co-visits and neighbour sessions.

Stored rankers were fitted to these numbers. Changing one takes a new bundle format.
"""

from typing import NamedTuple

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Mask
from bipnet.bundle.cells import Scored, merge, sums
from bipnet.bundle.history import History

FROM_NETWORK = 50
FROM_COUNTS = 40
HOLDERS_READ = 160
NEIGHBOURS = 120


class Evidence(NamedTuple):
    """Each session's shortlist, sorted by session and item."""

    owners: Ints
    rows: Ints
    counts: dict[str, Floats]
    event_places: Ints  # where each event's item is


def recency(positions: Ints) -> Floats:
    return 1 / (1 + 0.5 * positions)


def own_items(owners: Ints, rows: Ints, positions: Ints, items: int) -> tuple[Scored, Ints, Ints]:
    """Sessions' distinct items with their counts, how far back each was last seen, and each event's place."""
    owners, rows, places = merge(owners, rows, items)
    latest = np.full(len(rows), 2**30)
    np.minimum.at(latest, places, positions)
    return Scored(owners, rows, sums(places, None)), latest, places


def gather_evidence(
    history: History, owners: Ints, rows: Ints, positions: Ints, retrieved: list[Ints], items: int
) -> Evidence:
    """`retrieved` holds the network's best items for each session. `items` counts live additions too."""
    (own_owners, own_rows, repeats), latest, own_place = own_items(owners, rows, positions, items)
    weights = recency(latest)

    covisits, covisit_sizes = history.covisits.places(own_rows)
    after, before, right_after, kinship = history.covisit_strengths.take(covisits, axis=1)
    held = history.item_count("sessions", np.minimum(own_rows, len(history) - 1))
    position, weight, share = (each.repeat(covisit_sizes) for each in (latest, weights, 1 / (held + 5)))
    near, from_last = (after + before) * share, position == 0

    overlaps = history.overlaps(Scored(own_owners, own_rows, weights), HOLDERS_READ)
    likeness = overlaps.scores / np.sqrt(history.sizes_of(overlaps.columns))
    nearest, _ = Scored(overlaps.owners, overlaps.columns, likeness).best(NEIGHBOURS)
    neighbour_rows, sizes = history.items_of(overlaps.columns.take(nearest))
    likeness, age = likeness.take(nearest), 1 - overlaps.columns.take(nearest) / history.session_count
    overlap = overlaps.scores.take(nearest)

    sources = (
        (own_owners, own_rows),
        (own_owners.repeat(covisit_sizes), history.covisit_items.take(covisits)),
        (overlaps.owners.take(nearest).repeat(sizes), neighbour_rows),
        (np.arange(len(retrieved)).repeat([len(each) for each in retrieved]), np.concatenate(retrieved)),
    )
    all_owners, all_rows = (np.concatenate(part) for part in zip(*sources, strict=True))
    all_owners, all_rows, places = merge(all_owners, all_rows, items)
    own, covisited, neighboured, found = np.split(places, np.cumsum([len(each) for each, _ in sources[:-1]]))

    def total(at: Ints, values: Floats | Mask | None) -> Floats:
        return sums(at, values, len(all_rows))

    counts = {
        "co-visits": total(covisited, near * weight * 100),
        "neighbours": total(neighboured, (likeness * likeness).repeat(sizes) * 10),
        "kinship": total(covisited, kinship * weight * 100),
        "co-visits, unweighted": total(covisited, after + before),
        "co-visited items": total(covisited, near > 0),
        "follows the session": total(covisited, after * weight),
        "follows the last item": total(covisited, after * from_last),
        "precedes the last item": total(covisited, before * from_last),
        "right after the last item": total(covisited, right_after * from_last),
        "co-visits of the item before": total(covisited, (after + before) * (position == 1)),
        "neighbours holding it": total(neighboured, None),
        "close neighbours": total(neighboured, (overlap**4 / sizes).repeat(sizes)),
        "recent neighbours": total(neighboured, (likeness / (age + 0.02)).repeat(sizes)),
        "repeats": total(own, repeats),
        "recent repeats": total(own[own_place], 10 * 0.7**positions),
        "latest repeat": total(own, 10 * weights),
        "is the last item": total(own, latest == 0),
    }
    support = counts["co-visits"] + counts["neighbours"] + counts["kinship"]
    support[own] = 0
    chosen = np.zeros(len(all_rows), dtype=np.bool_)
    for picked in (Scored(all_owners, all_rows, support).best(FROM_COUNTS)[0], own, found):
        chosen[picked] = True
    kept = chosen.nonzero()[0]
    return Evidence(
        all_owners.take(kept),
        all_rows.take(kept),
        {name: values.take(kept) for name, values in counts.items()},
        kept.searchsorted(own[own_place]),
    )
