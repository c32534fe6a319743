"""Decides whether a new version may take the live one's place."""

from dataclasses import replace
from typing import Any

import numpy as np

from bipnet.bundle.arrays import Ints
from bipnet.bundle.contents import Bundle
from bipnet.bundle.errors import RefusedError
from bipnet.evaluation.bootstrap import MIN_SESSIONS, Bootstrap
from bipnet.evaluation.metrics import gains
from bipnet.evaluation.replay import replay
from bipnet.evaluation.trial import SEEN_ALLOWED, SEEN_EXCLUDED, Trial
from bipnet.ingest.timeline import Seen
from bipnet.model.exam import Exam
from bipnet.model.run import Run
from bipnet.model.second_stage import JUDGED_BY
from bipnet.service.recommender import Recommender

MIN_CASES = 200
MOST_CASES = 5000
MARGIN = 0.05
# The live version may have learned from held-out sessions, which the new one gets only in its final fit.
MARGIN_IF_AHEAD = 0.15


def judge(run: Run, live: Bundle) -> str:
    """Returns the grounds on which the run passes, or raises RefusedError."""
    comparison = None if run.exam is None else _compare(run, run.exam, live)
    beats = _beats_popularity(run.description.metrics)
    # A garbled log makes both versions look equally bad, so the comparison alone would let it through.
    if beats is False and (comparison is None or _beats_popularity(live.manifest.metrics)):
        raise RefusedError("on the newest sessions it does not clearly beat recommending the popular items")
    if comparison:
        return comparison
    grounds = "it beats popularity" if beats else "its run holds no scores to check"
    return f"too few held-out sessions are newer than the live version's data to compare the two; {grounds}"


def _beats_popularity(metrics: dict[str, Any]) -> bool | None:
    """None for format 1, which has no baselines."""
    scores = metrics.get("validation", {})
    if "baselines" not in scores:
        return None
    scores = scores["unseen"] if scores["unseen"]["cases"] else scores
    popularity = scores["baselines"]["popularity"]
    lowest_lead, *_ = popularity["model_lead"][JUDGED_BY] or [scores[JUDGED_BY] - popularity[JUDGED_BY]]
    return bool(lowest_lead > 0)


def _compare(run: Run, exam: Exam, live: Bundle) -> str | None:
    """None with too few cases that neither version has seen."""
    newer = exam.timeline.newer_than(Seen.load(live.folder, live.manifest.created))
    places = _fair_places(run, exam, live, newer)
    cases = exam.cases[places]
    owners = exam.sessions.owners[cases]
    if len(cases) < MIN_CASES or len(np.unique(owners)) < MIN_SESSIONS:
        return None

    catalogue = run.catalogue
    trial = Trial(
        exam.sessions, cases, catalogue, run.price_levels, catalogue.popularity, catalogue.available
    )
    # As in the new version's own scores, what is sold out today was on sale then.
    stocked = replace(
        live, catalogue=replace(live.catalogue, available=np.ones_like(live.catalogue.available))
    )
    ids = [catalogue.ids[row] for row in exam.sessions.items.tolist()]
    answers = replay(Recommender(stocked).recommend_batch, ids, trial)
    counted = np.array([trial.counted(mode) for mode in (SEEN_ALLOWED, SEEN_EXCLUDED)])
    ours, theirs = (
        gains(ranks[counted])[JUDGED_BY] for ranks in (exam.ranks[:, places], trial.ranks(answers))
    )
    margin = MARGIN if newer >= len(exam.sessions) else MARGIN_IF_AHEAD
    interval = Bootstrap(np.tile(owners, (2, 1))[counted]).interval(ours - (1 - margin) * theirs)
    scores = (
        f"on {len(cases):,} cases that neither has seen, its NDCG@20 is {ours.mean():.2f} "
        f"and the live version's {theirs.mean():.2f}"
    )
    if interval and interval[1] < 0:
        raise RefusedError(f"it is clearly worse: {scores}")
    return scores


def _fair_places(run: Run, exam: Exam, live: Bundle, newer: int) -> Ints:
    """The exam's cases from the newer sessions, but for those whose target only the live version had met."""
    met = {item for item, count in zip(live.catalogue.ids, live.catalogue.popularity, strict=True) if count}
    targets = exam.sessions.items[exam.cases].tolist()
    fair = exam.learned | np.array([run.catalogue.ids[row] not in met for row in targets])
    fair &= exam.sessions.owners[exam.cases] >= len(exam.sessions) - newer
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(fair))[:MOST_CASES])
