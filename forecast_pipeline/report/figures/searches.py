"""How the searches went, and how their winners trained."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import NullLocator

from forecast_pipeline.evaluation.searches import best_by
from forecast_pipeline.models.outcomes import Curve
from forecast_pipeline.report.figures.style import (
    DASHES,
    GREY,
    HALF,
    INK,
    LIGHT,
    WIDE,
    canvas,
    legend,
    named_ticks,
    whole_ticks,
)
from forecast_pipeline.report.names import OPTIMIZERS, colour, optimizer_name

MOST_STEPS = 300
MOST_LINES = 200
MOST_IN_HALF = 4  # optimizers, whose names stand side by side
BEST_SHARE = 0.2


def convergence(trials: pd.DataFrame, by_seconds: bool, y: str, width: float = HALF) -> Axes:
    """Best so far among trials of one length: the mean over repeats, and a band from lowest to highest."""
    trials = trials.assign(cost=trials["spent"] if by_seconds else trials["number"])
    x = "training time (s, all workers)" if by_seconds else "trial"
    axes = canvas(x, y, width, legend_rows=_legend_rows(trials["optimizer"].nunique()))
    for name, own in trials.groupby("optimizer", sort=False):
        searches = own.groupby("seed")
        costs = np.unique(own["cost"][own["cost"] <= searches["cost"].max().min()])
        costs = costs[np.unique(np.linspace(0, len(costs) - 1, MOST_STEPS).astype(int))]
        best = np.stack([best_by(search, "cost", costs) for _, search in searches])  # (repeats, costs)
        look = _look(name)
        axes.step(
            costs,
            best.mean(axis=0),
            where="post",
            marker="o",
            markevery=[-1],
            label=optimizer_name(name),
            **look,
        )
        if len(best) > 1:
            low, high = best.min(axis=0), best.max(axis=0)
            axes.fill_between(costs, low, high, step="post", color=look["color"], alpha=0.12, linewidth=0)
    if not by_seconds:
        whole_ticks(axes)
    legend(axes, 2)
    return axes


def repeats(scores: pd.DataFrame, y: str) -> Axes:
    """Seeds by optimizers: a dot per repeat, joined by seed, and a bar at the mean."""
    axes = canvas("", y, HALF if scores.shape[1] <= MOST_IN_HALF else WIDE, legend_rows=0)
    places = np.arange(scores.shape[1])
    axes.plot(places, scores.to_numpy().T, color=GREY, linewidth=0.5, alpha=0.6)
    for place, name in zip(places, scores, strict=True):
        axes.plot(np.full(len(scores), place), scores[name], "o", color=_look(name)["color"])
    axes.hlines(scores.mean(), places - 0.25, places + 0.25, color=INK)
    named_ticks(axes, [optimizer_name(name).replace(" ", "\n", 1) for name in scores])
    axes.set_xlim(-0.5, len(places) - 0.5)
    return axes


def parallel(
    positions: pd.DataFrame, ends: Mapping[str, tuple[str, str]], winner: Sequence[float], optimizer: str
) -> Axes:
    """A line per trial, best first, through its settings' positions from 0 to 1 between their `ends`."""
    axes = canvas("", "", WIDE, 2.7, left=0.2)
    places, best = np.arange(positions.shape[1]), max(1, round(BEST_SHARE * len(positions)))
    for rows, shade, width, name in (
        (positions[best:], LIGHT, 0.5, "other trials"),
        (positions[:best], GREY, 1.3, "best fifth"),
    ):
        lines = [np.column_stack([places, row]) for row in rows.to_numpy()[:: 1 + len(rows) // MOST_LINES]]
        axes.add_collection(LineCollection(lines, colors=shade, linewidths=width, label=name))
    axes.plot(places, winner, color=colour(optimizer), linewidth=2.6, marker="o", label="winner")
    axes.vlines(places, 0, 1, color=INK, linewidth=0.7)
    for place, name in zip(places, positions, strict=True):
        axes.text(place, -0.04, ends[name][0], ha="center", va="top")
        axes.text(place, 1.04, ends[name][1], ha="center", va="bottom")
    named_ticks(axes, positions.columns)
    axes.set(xlim=(-0.4, len(places) - 0.6), ylim=(-0.16, 1.16))
    axes.yaxis.set_major_locator(NullLocator())
    legend(axes)
    return axes


def training(curves: Mapping[str, Sequence[Curve]], validation: bool, y: str) -> Axes:
    """A line per seed of each optimizer's winner. A dot marks the check that validation chose."""
    axes = canvas("epochs", y, legend_rows=_legend_rows(len(curves)))
    for name, seeds in curves.items():
        for index, curve in enumerate(seeds):
            axes.plot(
                curve.epochs,
                curve.scores if validation else curve.losses,
                linewidth=1.1,
                marker="o",
                markevery=[curve.best_check - 1],
                label="" if index else optimizer_name(name),
                **_look(name),
            )
    legend(axes, 2)
    return axes


def _look(optimizer: str) -> dict:
    """An optimizer looks the same in every figure."""
    index = [*OPTIMIZERS, optimizer].index(optimizer)
    return {"color": colour(optimizer), "linestyle": DASHES[index % len(DASHES)]}


def _legend_rows(entries: int) -> int:
    return -(-entries // 2)
