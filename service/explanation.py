"""Says why a session got its items."""

import math

from bipnet.bundle.catalogue import Catalogue
from bipnet.service.answers import Explanation, Item
from bipnet.service.session import Event, Session


def explain_scores(items: list[Item], catalogued: list[Event], level_scores: list[float]) -> None:
    for item, event in zip(items, catalogued, strict=True):
        price = level_scores[event.level]
        item["explanation"] = {
            "interest": item["score"] - price,
            "price": price,
            "price_level": event.level or None,
        }


def explain_session(session: Session, level_scores: list[float], catalogue: Catalogue) -> Explanation:
    return {
        "price_levels": [
            {"level": level or None, "probability": math.exp(score)}
            for level, score in enumerate(level_scores)
        ],
        "hyperedges": {
            "session": [event.id for event in session.events],
            "price": [event.level or None for event in session.events],
            "features": [
                {
                    "id": event.id,
                    "price_level": event.level or None,
                    "category": catalogue.categories.names[event.category],
                    "brand": catalogue.brands.names[event.brand],
                }
                for event in dict.fromkeys(session.events)
            ],
        },
    }
