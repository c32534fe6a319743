"""Results as text for a terminal."""

from bipnet.evaluation.bootstrap import CONFIDENCE
from bipnet.evaluation.metrics import CUTOFFS, TOP
from bipnet.evaluation.results import NETWORK_ALONE, Results, contenders, modes

LABELS = {"precision": "P", "mrr": "MRR", "ndcg": "NDCG"}
COLUMNS = {
    **{f"{name}_at_{cutoff}": f"{label}@{cutoff}" for name, label in LABELS.items() for cutoff in CUTOFFS},
    f"coverage_at_{TOP}": f"cover@{TOP}",
    f"mean_price_at_{TOP}": f"price@{TOP}",
}
FAMILIAR = 20  # percent
HEADLINE = f"precision_at_{TOP}"


def format_results(results: Results) -> str:
    lines = []
    for title, mode in modes(results).items():
        if not mode["cases"]:
            lines += [f"{title}: no cases. {verdict(mode)}", ""]
            continue
        headings = "".join(f"{label:>9}" for label in COLUMNS.values())
        lines += [
            f"{title}: {mode['cases']:,} cases",
            f"{'':14}{headings}   {CONFIDENCE}% interval of P@{TOP}",
        ]
        for name, scores in contenders(mode).items():
            cells = "".join(f" {number(scores[metric]):>8}" for metric in COLUMNS)
            lines.append(f"{name:14}{cells}   {span(scores['intervals'][HEADLINE])}")
        lines += [verdict(mode), ""]
    return "\n".join(lines + notes(results)).rstrip()


def verdict(mode: Results) -> str:
    if not mode["cases"]:
        return "Every target repeats an item of its session."
    rivals = (pair for pair in mode["baselines"].items() if pair[0] != NETWORK_ALONE)
    name, best = max(rivals, key=lambda pair: pair[1][HEADLINE])
    if (lead := best["model_lead"][HEADLINE]) is None:
        return "There are too few sessions to compare the model with the baselines."
    standing = "ahead of" if lead[0] > 0 else "behind" if lead[1] < 0 else "not clearly different from"
    return (
        f"On P@{TOP} the model is {standing} the best baseline, {name}: "
        f"{mode[HEADLINE] - best[HEADLINE]:+.2f} points ({CONFIDENCE}% interval {span(lead)})."
    )


def notes(results: Results) -> list[str]:
    lines = [
        f"{count:,} of all {results['cases']:,} cases are misses because their target is {kind}."
        for kind in ("unknown", "unavailable")
        if (count := results.get(f"{kind}_targets"))
    ]
    if (familiar := results.get("familiar_sessions") or 0) > FAMILIAR:
        lines.append(
            f"These scores are too high: the model was trained on {familiar:.0f}% of the longer sessions."
        )
    if "session kNN" not in results["baselines"]:
        lines.append(
            "This bundle has no counts for co-visit rules and session kNN; export the log again for those."
        )
    return lines


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def span(interval: list[float] | None) -> str:
    return "-" if interval is None else " to ".join(map(number, interval))
