"""Says why a session got its items."""

import math

from bipnet.bundle.arrays import Floats
from bipnet.bundle.contents import Bundle
from bipnet.service.answers import Recommendations
from bipnet.service.retrieval import Ranked
from bipnet.service.session import Session
from bipnet.service.shelf import Shelf


class Explainer:
    def __init__(self, bundle: Bundle, shelf: Shelf) -> None:
        self._bundle, self._shelf = bundle, shelf

    def explain(self, answer: Recommendations, session: Session, ranked: Ranked, query: Floats) -> None:
        answer["explanation"] = {"hyperedges": {"session": [event.id for event in session.events]}}
        for at, item in enumerate(answer["items"]):
            item["explanation"] = {"interest": item["score"]}
            if ranked.lifts is not None:
                item["explanation"]["ranker"] = float(ranked.lifts[at])
        if "price" in self._bundle.manifest.network_features:
            self._add_prices(answer, session, ranked, query[self._bundle.first_level_column :].tolist())

    def _add_prices(
        self, answer: Recommendations, session: Session, ranked: Ranked, level_scores: list[float]
    ) -> None:
        for item, row in zip(answer["items"], ranked.rows.tolist(), strict=True):
            parts, level = item["explanation"], self._shelf.events[row].level
            parts["interest"] -= level_scores[level]
            parts["price"], parts["price_level"] = level_scores[level], level or None
        catalogue, explanation = self._shelf.catalogue, answer["explanation"]
        explanation["price_levels"] = [
            {"level": level or None, "probability": math.exp(score)}
            for level, score in enumerate(level_scores)
        ]
        explanation["hyperedges"]["price"] = [event.level or None for event in session.events]
        explanation["hyperedges"]["features"] = [
            {
                "id": item_id,
                "price_level": level or None,
                "category": catalogue.categories.names[category],
                "brand": catalogue.brands.names[brand],
            }
            for item_id, _, level, category, brand in dict.fromkeys(event[:5] for event in session.events)
        ]
