"""Notices a log or an item file that came out cut short. It loads no torch, so that it can go first."""

from bipnet.bundle.contents import Bundle
from bipnet.bundle.errors import RefusedError
from bipnet.bundle.freshness import Freshness

LEAST_SHARE = 0.5
WATCHED = {"events": "events", "items": "items", "available_items": "items on sale"}


def refuse_shrunken(sizes: dict[str, int], freshness: Freshness, live: Bundle) -> None:
    if not freshness.listed_at and not live.catalogue.available.all():
        raise RefusedError(
            "without an item file, what the live version has off sale would be recommended again; "
            "pass --items, or --force"
        )
    for name, label in WATCHED.items():
        if sizes[name] < LEAST_SHARE * (before := live.manifest.data[name]):
            raise RefusedError(
                f"the data has {sizes[name]:,} {label}, under half of the live version's {before:,}; "
                "if that is right, pass --force"
            )
