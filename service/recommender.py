"""Answers requests from a bundle. HTTP, Python callers and `bipnet evaluate` all come through here."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from bipnet.bundle.contents import Bundle
from bipnet.bundle.errors import UnknownItemError
from bipnet.bundle.versions import find_bundle
from bipnet.service.answers import Item, ModelInfo, Recommendations, SimilarItems
from bipnet.service.eligibility import eligible_items
from bipnet.service.encoding import Encoder
from bipnet.service.explanation import Explainer
from bipnet.service.fallback import Popular
from bipnet.service.first_stage import FirstStage
from bipnet.service.requests import RecommendRequest, SimilarRequest, validate
from bipnet.service.retrieval import Ranked, Retriever, Wanted
from bipnet.service.runtime import DEVICE
from bipnet.service.second_stage import SecondStage
from bipnet.service.session import Session, SessionReader

# Sessions that share one run of the network. More would push their scores out of the CPU's cache.
SESSIONS_PER_RUN = 32

Ids = Sequence[str | int]


class Recommender:
    """A loaded model. It never changes, so threads may share it."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        catalogue = self._catalogue = bundle.catalogue
        self._reader = SessionReader(bundle)
        self._encoder = Encoder(bundle, self._reader.catalogued)
        self._retriever = Retriever(bundle)
        stage = FirstStage if bundle.manifest.ranker_features is None else SecondStage
        self._stage = stage(bundle, self._retriever)
        self._explainer = Explainer(bundle, self._reader.catalogued)
        self._popular = Popular(catalogue)
        prices = [None if math.isnan(price) else price for price in catalogue.prices.tolist()]
        columns = (
            catalogue.ids,
            prices,
            catalogue.categories.values,
            catalogue.brands.values,
            catalogue.titles,
        )
        self._listings = list(zip(*columns, strict=True))
        self.version = bundle.manifest.version

    @classmethod
    def load(cls, path: str | os.PathLike[str] = "artifacts") -> Self:
        """Loads the live bundle of a models folder, or one bundle by its own folder."""
        return cls(Bundle.open(find_bundle(Path(path))))

    def recommend(
        self,
        items: Sequence[str | int | Mapping[str, Any]],
        k: int = 10,
        *,
        exclude_seen: bool = True,
        exclude: Ids | None = None,
        filter: Mapping[str, Any] | None = None,
        candidates: Ids | None = None,
        explain: bool = False,
    ) -> Recommendations:
        """Takes the fields of `POST /recommend` and returns its answer."""
        request = {
            "items": items,
            "k": k,
            "exclude_seen": exclude_seen,
            "exclude": exclude,
            "filter": filter,
            "candidates": candidates,
            "explain": explain,
        }
        return self.recommend_batch([request])[0]

    def recommend_batch(
        self, requests: Iterable[Mapping[str, Any] | RecommendRequest]
    ) -> list[Recommendations]:
        """Answers any number of requests, in order."""
        checked = [
            request if isinstance(request, RecommendRequest) else validate(RecommendRequest, request)
            for request in requests
        ]
        return [
            answer
            for start in range(0, len(checked), SESSIONS_PER_RUN)
            for answer in self._answer_together(checked[start : start + SESSIONS_PER_RUN])
        ]

    def similar(self, item: str | int, k: int = 10) -> SimilarItems:
        """The available items whose vectors are nearest to this one's."""
        request = validate(SimilarRequest, {"item": item, "k": k})
        if (row := self._catalogue.row_of.get(request.item)) is None:
            raise UnknownItemError(f"unknown item {request.item!r}")
        query = np.array(self._bundle.embeddings[row])
        query[self._bundle.manifest.dimension :] = 0
        eligible = eligible_items(self._catalogue, request, [row])
        ranked = self._retriever.best(query, self._retriever.scan(query[None])[0], eligible, request.k, {})
        return {"items": self._items(ranked), "model_version": self.version}

    def info(self) -> ModelInfo:
        """What `GET /model` returns."""
        manifest = self._bundle.manifest.model_dump(mode="json")
        return {
            "model_version": self.version,
            "created": manifest["created"],
            "device": DEVICE,
            "settings": manifest["settings"],
            "data": manifest["data"],
            "metrics": manifest["metrics"],
        }

    def _answer_together(self, requests: list[RecommendRequest]) -> list[Recommendations]:
        wanted = []
        for request in requests:
            session = self._reader.read(request.items)
            eligible = eligible_items(self._catalogue, request, session.seen if request.exclude_seen else [])
            wanted.append(Wanted(session, eligible, request.k, not request.exclude_seen))
        if readable := [each for each in wanted if each.session.events]:
            encoded = self._encoder.encode([each.session for each in readable])
            modelled = enumerate(self._stage.rank(encoded, readable))

        answers = []
        for request, (session, eligible, k, _) in zip(requests, wanted, strict=True):
            if not session.events:
                answers.append(self._answer(request, session, self._popular.best(eligible, k)))
                continue
            place, ranked = next(modelled)
            answers.append(self._answer(request, session, ranked))
            if request.explain:
                self._explainer.explain(answers[-1], session, ranked, encoded.queries[place])
        return answers

    def _answer(self, request: RecommendRequest, session: Session, ranked: Ranked) -> Recommendations:
        answer: Recommendations = {
            "items": self._items(ranked),
            "strategy": "model" if session.events else "popular",
            "unknown_items": list(dict.fromkeys(session.unknown)),
            "model_version": self.version,
            "request_id": os.urandom(12).hex(),
        }
        if session.new:
            answer["new_items"] = list(dict.fromkeys(session.new))
        if request.candidates is not None:
            known = self._catalogue.row_of
            answer["unknown_candidates"] = [
                each for each in dict.fromkeys(request.candidates) if each not in known
            ]
        return answer

    def _items(self, ranked: Ranked) -> list[Item]:
        listings = map(self._listings.__getitem__, ranked.rows.tolist())
        return [
            {
                "id": item_id,
                "score": score,
                "price": price,
                "category": category,
                "brand": brand,
                "title": title,
            }
            for (item_id, price, category, brand, title), score in zip(
                listings, ranked.scores.tolist(), strict=True
            )
        ]
