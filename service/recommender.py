"""Answers requests from a bundle. HTTP, Python callers and `bipnet evaluate` all come through here."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from bipnet.bundle.arrays import Floats
from bipnet.bundle.contents import Bundle
from bipnet.bundle.errors import RequestError, StoreError, UnknownItemError
from bipnet.bundle.versions import find_bundle
from bipnet.bundle.withheld import open_to_serve
from bipnet.service.answers import (
    FoundItems,
    Item,
    ItemEmbedding,
    ItemState,
    ModelInfo,
    Recommendations,
    SimilarItems,
)
from bipnet.service.eligibility import Eligibility
from bipnet.service.encoding import Encoder
from bipnet.service.explanation import Explainer
from bipnet.service.fallback import Popular
from bipnet.service.finders.choice import choose_device, on_cpu
from bipnet.service.finders.interface import MakeFinder, Sought
from bipnet.service.first_stage import FirstStage
from bipnet.service.ledger import Ledger, Record
from bipnet.service.requests import Constraints, ItemRequest, RecommendRequest, SearchRequest, validate
from bipnet.service.retrieval import Ranked, Retriever, Wanted
from bipnet.service.search import Search
from bipnet.service.second_stage import SecondStage
from bipnet.service.session import Entries, Session, SessionReader
from bipnet.service.shelf import Shelf
from bipnet.service.stores import left_behind, open_store, store_folder
from bipnet.service.stores.interface import Cursor, read_all

# Sessions that share one run of the network. More would push their scores out of the CPU's cache.
SESSIONS_PER_RUN = 32

Ids = Sequence[str | int]
Outcome = tuple[Session, Ranked, Floats | None]  # the last is the session's query, if the network read it


class Recommender:
    """A loaded model. Threads may share it: only the server changes one, between its answers."""

    def __init__(self, bundle: Bundle, make_finder: MakeFinder = on_cpu) -> None:
        self.bundle, self.version = bundle, bundle.manifest.version
        shelf = self.shelf = Shelf(bundle)
        self._catalogue = shelf.catalogue
        self._reader = SessionReader(bundle, shelf)
        self.encoder = Encoder(bundle, shelf)
        self.retriever = Retriever(make_finder(bundle, shelf), shelf.embeddings)
        self._eligible = Eligibility(shelf)
        self._stage = (
            FirstStage(bundle, self.retriever)
            if bundle.manifest.ranker_features is None
            else SecondStage(bundle, shelf, self.retriever)
        )
        self._explainer = Explainer(bundle, shelf)
        self._popular = Popular(shelf)
        self._search = Search(shelf)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] = "artifacts",
        *,
        store: str | os.PathLike[str] | None = None,
        redis_url: str | None = None,
        device: Literal["auto", "cpu", "cuda"] = "auto",
    ) -> Self:
        """Loads the live bundle of a models folder, or one bundle by its own folder.

        It takes in the catalogue changes made so far, from where `bipnet serve` would keep them.
        """
        recommender = cls(open_to_serve(find_bundle(Path(path))), choose_device(device).make_finder)
        chosen = None if store is None else Path(store)
        if chosen and not chosen.is_dir():
            raise StoreError(f"the store {chosen} is not a folder")
        stored = read_all(open_store(store_folder(Path(path), chosen), redis_url), Cursor()).changes
        ledger = Ledger(stored + left_behind(Path(path), chosen, redis_url))
        recommender.take_changes(ledger.records)
        return recommender

    def take_changes(self, records: Mapping[str, Record]) -> None:
        """All in one go, for a recommender that is not yet in use."""
        for updates, moved in self.shelf.steps(records):
            self.shelf.commit(updates, self.encoder.items.embeddings(moved) if moved else np.empty(0))
        if self.retriever.needs_renewal:
            self.retriever.begin_renewal()
            self.retriever.end_renewal(self.retriever.finder.renewed())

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
        request = validate(ItemRequest, {"item": item, "k": k})
        row = self._row(request.item)
        query = self.shelf.embeddings.take(np.array([row]))
        query[:, self.bundle.manifest.dimension :] = 0
        (ranked,) = self.retriever.best(query, [Sought(self._eligible(Constraints(), [row]), request.k)])
        return {"items": self._items(ranked), "model_version": self.version}

    def search(self, q: str = "", k: int = 10) -> FoundItems:
        """The items whose ID, title, category and brand hold every word of `q`."""
        request = validate(SearchRequest, {"q": q, "k": k})
        return {"items": list(map(self.shelf.state, self._search.find(request.q, request.k)))}

    def item(self, item: str | int) -> ItemState:
        """An item's fields as they stand."""
        return self.shelf.state(self._catalogue.ids[self._row(item)])

    def embedding(self, item: str | int) -> ItemEmbedding:
        """The vector by which an item is scored and compared."""
        row = self._row(item)
        vector = self.shelf.embeddings.take(np.array([row]))[0, : self.bundle.manifest.dimension]
        return {"id": self._catalogue.ids[row], "embedding": vector.tolist(), "model_version": self.version}

    def info(self) -> ModelInfo:
        """What `GET /model` returns."""
        manifest = self.bundle.manifest.model_dump(mode="json")
        return {
            "model_version": self.version,
            "created": manifest["created"],
            "demo": manifest["demo"],
            "device": self.retriever.finder.device,
            "retrieval": self.retriever.finder.method,
            "settings": manifest["settings"],
            "data": manifest["data"],
            "metrics": manifest["metrics"],
        }

    def _row(self, item: str | int) -> int:
        name = validate(ItemRequest, {"item": item}).item
        if name in self.shelf.deleted:
            raise UnknownItemError(f"item {name!r} is deleted; writing `available: true` brings it back")
        if name not in self._catalogue.row_of:
            raise UnknownItemError(f"unknown item {name!r}")
        return self._catalogue.row_of[name]

    def rank(self, asked: Iterable[tuple[Entries | None, RecommendRequest]]) -> list[Outcome]:
        """Sessions in one run, each with its request's other fields. Answers are made of the outcomes."""
        wanted = []
        for entries, request in asked:
            if entries is None:
                raise RequestError("session_id: stored sessions are read over HTTP; pass `items`")
            session = self._reader.read(entries)
            eligible = self._eligible(request, session.seen if request.exclude_seen else [])
            wanted.append(Wanted(session, eligible, request.k, not request.exclude_seen))
        if readable := [each for each in wanted if each.session.events]:
            encoded = self.encoder.encode([each.session for each in readable])
            modelled = zip(self._stage.rank(encoded, readable), encoded.queries, strict=True)
        return [
            (session, *next(modelled)) if session.events else (session, self._popular.best(eligible, k), None)
            for session, eligible, k, _ in wanted
        ]

    def _answer_together(self, requests: list[RecommendRequest]) -> list[Recommendations]:
        answers, outcomes = [], self.rank((request.items, request) for request in requests)
        for request, (session, ranked, query) in zip(requests, outcomes, strict=True):
            answers.append(self._answer(request, session, ranked))
            if request.explain and query is not None:
                self._explainer.explain(answers[-1], session, ranked, query)
        return answers

    def _answer(self, request: RecommendRequest, session: Session, ranked: Ranked) -> Recommendations:
        answer: Recommendations = {
            "items": self._items(ranked),
            "strategy": session.strategy,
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
        listings = self.shelf.listings.some(ranked.rows)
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
