"""How large the errors are, and where they fall."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from forecast_pipeline.report.figures.style import (
    BLUE,
    DASHES,
    GREY,
    HALF,
    INK,
    canvas,
    legend,
    named_ticks,
    whole_ticks,
)
from forecast_pipeline.report.wording import number


def bars(
    values: pd.Series,
    colours: Sequence[str],
    x: str,
    width: float = HALF,
    show: Callable[[float], str] = number,
) -> Axes:
    """One bar from zero per entry, the first on top, with its value written at its end."""
    left = 0.2 + 0.06 * max(len(name) for name in values.index)
    axes = canvas(x, "", width, 0.65 + 0.22 * len(values), left, legend_rows=0)
    longest = values.max() or 1.0
    places = np.arange(len(values))
    axes.hlines(places, 0, values, colors=colours, linewidth=10)
    for place, (name, value) in enumerate(values.items()):
        axes.text(-0.02 * longest, place, name, ha="right", va="center")
        axes.text(value + 0.02 * longest, place, show(value), va="center")
    axes.set(xlim=(0, 1.22 * longest), ylim=(len(values) - 0.4, -0.6))
    axes.yaxis.set_major_locator(NullLocator())
    return axes


def profile(errors: pd.DataFrame, colours: Mapping[str, str], x: str, y: str) -> Axes:
    """Each model's column against the index."""
    axes = canvas(x, y)
    for index, (name, colour) in enumerate(colours.items()):
        marker = "o" if len(errors) <= 12 else ""
        width = 1.2 if index else 2.6  # the first stays visible under lines that nearly equal it
        axes.plot(
            errors[name], color=colour, linestyle=DASHES[index], linewidth=width, marker=marker, label=name
        )
    if pd.api.types.is_integer_dtype(errors.index):
        whole_ticks(axes)
    else:
        named_ticks(axes, errors.index)
    axes.set_ylim(0, 1.08 * errors[list(colours)].max(axis=None) or 1)
    legend(axes)
    return axes


def distribution(histogram: pd.DataFrame, x: str) -> Axes:
    """`share` between each `low` and `high`."""
    axes = canvas(x, "share of forecasts (%)")
    edges = np.r_[histogram["low"], histogram["high"].iloc[-1]]
    axes.stairs(100 * histogram["share"], edges, color=BLUE, fill=True)
    axes.axvline(0, color=INK, linewidth=0.8)
    return axes


def coverage(shares: pd.DataFrame) -> Axes:
    """One column per level, named by it, against the index."""
    axes = canvas(str(shares.index.name).replace("_", " "), "values inside the range (%)")
    for index, level in enumerate(shares):
        axes.axhline(float(level), color=GREY, linewidth=0.8, linestyle=DASHES[2])
        look: dict = {"marker": "o" if len(shares) <= 12 else "", "linestyle": DASHES[index % len(DASHES)]}
        axes.plot(100 * shares[level], color=BLUE, label=f"{level}% range", **look)
    axes.set_ylim(max(0, min(100 * shares.min(axis=None), *map(float, shares)) - 15), 101)
    if pd.api.types.is_integer_dtype(shares.index):
        whole_ticks(axes)
    else:
        named_ticks(axes, shares.index)
    legend(axes, 3)
    return axes
