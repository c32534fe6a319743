"""How the model did on its held-out sessions before the final fit, kept to compare it with a live version."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Mask
from bipnet.evaluation.trial import Trial
from bipnet.ingest.sessions import Sessions
from bipnet.ingest.timeline import Timeline

EXAM = "exam.npz"


@dataclass(frozen=True)
class Exam:
    timeline: Timeline  # of the whole log
    sessions: Sessions
    cases: Ints
    ranks: Floats  # [mode, case]
    learned: Mask  # [case] whether the older sessions held its target

    @classmethod
    def of(cls, timeline: Timeline, trial: Trial, answers: Ints) -> Self:
        ranks = trial.ranks(answers)
        return cls(timeline, trial.sessions, trial.cases, ranks, trial.popularity[trial.targets] > 0)

    def save(self, folder: Path) -> None:
        sessions, timeline = self.sessions, vars(self.timeline)
        np.savez(
            folder / EXAM,
            items=sessions.items,
            lengths=sessions.lengths,
            cases=self.cases,
            ranks=self.ranks,
            learned=self.learned,
            **timeline,
        )

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None for a run of format 1 or 2."""
        if not (folder / EXAM).exists():
            return None
        with np.load(folder / EXAM) as stored:
            timeline = Timeline(*(stored[field.name] for field in fields(Timeline)))
            sessions = Sessions(stored["items"], stored["lengths"])
            return cls(timeline, sessions, stored["cases"], stored["ranks"], stored["learned"])
