"""The cases on which contenders are compared, and the lists that they answer with."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Mask
from bipnet.bundle.catalogue import Catalogue
from bipnet.bundle.cells import Scored
from bipnet.bundle.price_levels import PriceLevels
from bipnet.evaluation.metrics import MISS, TOP
from bipnet.ingest.sessions import Sessions

# A contender's answers are an array [mode, case, place] of catalogue rows.
SEEN_ALLOWED, SEEN_EXCLUDED = 0, 1
EMPTY = -1
MOST_SEEN = 500  # room that a list keeps for seen items; more would make a huge session quadratic


@dataclass(frozen=True)
class Trial:
    sessions: Sessions  # an item that the catalogue lacks has a number past its last row
    cases: Ints
    catalogue: Catalogue
    price_levels: PriceLevels
    popularity: Ints  # in the sessions that the contenders learned from
    allowed: Mask  # what may be recommended

    @cached_property
    def targets(self) -> Ints:
        return self.sessions.items[self.cases]

    def counted(self, mode: int) -> Mask:
        """With seen items excluded, only the cases whose target is new to its session count."""
        return ~self.sessions.repeats[self.cases] | (mode == SEEN_ALLOWED)

    def chunks(self, size: int) -> list[Ints]:
        return np.array_split(self.cases, math.ceil(len(self.cases) / size))

    def depth(self, cases: Ints) -> int:
        """How many items it takes to have enough that are unseen."""
        return TOP + min(int(self.sessions.earlier[cases].max()), MOST_SEEN)

    def ranks(self, lists: Ints) -> Floats:
        """`lists` are [case, place] for one mode, or [mode, case, place]."""
        found = lists == self.targets[:, None]
        return np.where(found.any(axis=-1), found.argmax(axis=-1) + 1, MISS)

    def answers(self, cases: Ints, scored: Scored) -> Ints:
        """The best allowed items of some cases, in both modes."""
        answers = np.full((2, len(cases), TOP), EMPTY, dtype=np.int32)
        scored = scored.only(self.allowed[scored.columns])
        scored = scored.only(np.sort(scored.best(self.depth(cases))[0]))
        unseen = scored.only(~self.sessions.held_before(cases[scored.owners], scored.columns))
        for lists, cells in zip(answers, (scored, unseen), strict=True):
            places, ranks = cells.best(TOP)
            lists[cells.owners[places], ranks] = cells.columns[places]
        return answers
