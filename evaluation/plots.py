"""The report's plots, as SVG. No text of a shop's goes into one."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bipnet.bundle.arrays import Floats
from bipnet.evaluation.results import MODEL, Results, contenders, modes
from bipnet.evaluation.table import COLUMNS, HEADLINE

BLUE, ORANGE, GREY = "#0b62a4", "#c8590a", "#8b949e"
PLOTTED = (HEADLINE, "mrr_at_20")
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@rc_context(STYLE)
def learning_curves(curve: list[dict[str, Any]], chosen: int) -> str:
    figure, epochs = Figure((9, 2.8)), [point["epoch"] for point in curve]
    loss, *others = figure.subplots(
        1, 3, gridspec_kw={"left": 0.07, "right": 0.99, "bottom": 0.17, "wspace": 0.3}
    )
    loss.plot(epochs, [point["loss"] for point in curve], "o-", color=BLUE)
    loss.set_title("training loss")
    for axes, metric in zip(others, PLOTTED, strict=True):
        for title, colour in zip(modes(curve[0]["validation"]), (BLUE, ORANGE), strict=True):
            values = [modes(point["validation"])[title][metric] for point in curve]
            axes.plot(epochs, values, "o-", color=colour, label=title)
        axes.set_title(f"validation {COLUMNS[metric]}, %")
    for axes in figure.axes:
        axes.axvline(chosen, color=GREY, linestyle=":")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.set_xlabel("epoch")
    others[-1].legend()
    return _address(figure)


@rc_context(STYLE)
def against_baselines(mode: Results) -> str:
    figure, everyone = Figure((9, 2.4)), contenders(mode)
    pair = figure.subplots(1, 2, sharey=True, gridspec_kw={"left": 0.13, "right": 0.99, "wspace": 0.08})
    for axes, metric in zip(pair, PLOTTED, strict=True):
        colours = [BLUE if name == MODEL else GREY for name in everyone]
        axes.barh(list(everyone), [scores[metric] for scores in everyone.values()], color=colours)
        for place, scores in enumerate(everyone.values()):
            if interval := scores["intervals"][metric]:
                axes.plot(interval, [place, place], "|-", color="black", linewidth=1)
        axes.set(title=f"{COLUMNS[metric]}, %", xlim=(0, None))
    pair[0].invert_yaxis()
    return _address(figure)


@rc_context(STYLE)
def breakdown(groups: list[Results]) -> str:
    figure = Figure((9, 2.4))
    axes = figure.subplots(gridspec_kw={"left": 0.07, "right": 0.83, "top": 0.95})
    names = [group["group"] for group in groups]
    for name, marker in zip(contenders(groups[0]), "os^vDPX", strict=False):
        values = [contenders(group)[name][HEADLINE] for group in groups]
        width, layer = (2.5, 3) if name == MODEL else (1, 2)
        axes.plot(names, values, marker=marker, markersize=4, linewidth=width, zorder=layer, label=name)
    axes.set(ylabel=f"{COLUMNS[HEADLINE]}, %", ylim=(0, None))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return _address(figure)


@rc_context(STYLE)
def price_levels(prices: Floats, floors: Floats) -> str:
    """The dearest 1% share the last bar, or a few of them would squeeze the rest."""
    figure = Figure((4.4, 1.9))
    axes = figure.subplots(gridspec_kw={"left": 0.13, "right": 0.97, "bottom": 0.24, "top": 0.95})
    highest = max(float(np.quantile(prices, 0.99, method="higher")), floors[-1])
    axes.hist(prices.clip(max=highest), bins=40, color=BLUE, histtype="stepfilled")
    axes.vlines(floors[1:], 0, 1, transform=axes.get_xaxis_transform(), color=ORANGE, linewidth=1)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set(xlabel="price", ylabel="items")
    return _address(figure)


def _address(figure: Figure) -> str:
    drawing = BytesIO()
    figure.savefig(drawing, format="svg", metadata={"Creator": None, "Date": None})
    return f"data:image/svg+xml;base64,{b64encode(drawing.getvalue()).decode()}"
