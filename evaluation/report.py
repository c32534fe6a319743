"""Results as a JSON file and as one HTML page that needs nothing else."""

from pathlib import Path
from typing import Any

import numpy as np
import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined

from bipnet.bundle.catalogue import NO_LABEL, Catalogue
from bipnet.bundle.manifest import Description
from bipnet.bundle.price_levels import NO_PRICE, PriceLevels
from bipnet.evaluation import plots, table
from bipnet.evaluation.bootstrap import CONFIDENCE
from bipnet.evaluation.results import Results, contenders, modes

LARGE_CATEGORY = 20  # priced items
MOST_PLOTTED = 8
MOST_LISTED = 500
BREAKDOWNS = {
    "session_length": "By the number of events before the target",
    "price_level": "By the target's price level (1 is the cheapest of its category)",
    "item_popularity": "By the target's popularity in the training sessions",
}


def write_report(
    page: Path, subject: str, results: Results, model: Description, catalogue: Catalogue, levels: PriceLevels
) -> None:
    """Writes the page, and the JSON beside it."""
    page.with_suffix(".json").write_bytes(orjson.dumps(results, option=orjson.OPT_INDENT_2))
    templates = Environment(
        loader=PackageLoader("bipnet.evaluation", "."), autoescape=True, undefined=StrictUndefined
    )
    html = templates.get_template("report.html").render(
        subject=subject,
        model=model,
        modes=modes(results),
        notes=table.notes(results),
        categories=_large_categories(catalogue, levels),
        contenders=contenders,
        plots=plots,
        table=table,
        confidence=CONFIDENCE,
        breakdowns=BREAKDOWNS,
        most_plotted=MOST_PLOTTED,
    )
    page.write_text(html, encoding="utf-8", errors="replace")


def _large_categories(catalogue: Catalogue, levels: PriceLevels) -> list[dict[str, Any]]:
    """Largest first. The whole shop stands in where no category is large."""
    codes, names = catalogue.categories.codes, catalogue.categories.names
    priced = levels.levels(catalogue.prices, codes) != NO_PRICE
    sizes = np.bincount(codes[priced], minlength=len(names))
    sizes[NO_LABEL] = 0
    large = [
        code for code in np.argsort(-sizes, kind="stable")[:MOST_LISTED] if sizes[code] >= LARGE_CATEGORY
    ]
    if not large and priced.any():
        return [
            {"name": "The whole shop", "prices": catalogue.prices[priced], "floors": levels.floors[NO_LABEL]}
        ]
    return [
        {
            "name": names[code],
            "prices": catalogue.prices[priced & (codes == code)],
            "floors": levels.floors[code],
        }
        for code in large
    ]
