"""Values against time: the series, the coming forecast, and stretches of the test."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from forecast_pipeline.report.figures.style import (
    BLUE,
    DASHES,
    GREY,
    INK,
    LIGHT,
    WIDE,
    canvas,
    legend,
    whole_ticks,
)
from forecast_pipeline.report.names import colour
from forecast_pipeline.report.wording import label

BUCKETS = 400
LONGEST_LABEL = 28
SHADES = (LIGHT, GREY, INK)  # of measured values; colours are for models
# For ticks that are years, months, days, hours, minutes and seconds apart.
DATE_FORMATS = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"],
    "zero_formats": ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
    "offset_formats": ["", "", "%Y", "%Y", "%d %b %Y", "%d %b %Y"],
}


def series(lines: Mapping[str, pd.DataFrame], y: str, width: float = WIDE) -> Axes:
    """Up to three frames' `y` against their `ds`. Lines with a name get a legend."""
    axes = _time_canvas(next(iter(lines.values()))["ds"], y, width, 2.2)
    for (name, frame), shade in zip(lines.items(), SHADES[-len(lines) :], strict=True):
        frame = frame.iloc[extremes(frame["y"].to_numpy())]
        _line(axes, _clock(frame["ds"]), frame["y"], color=shade, linewidth=0.7, label=name)
    legend(axes)
    return axes


def forecast(history: pd.DataFrame, coming: pd.DataFrame, y: str, width: float = WIDE) -> Axes:
    """One series' forecast with every interval that it has, after its last few horizons."""
    history = history[history["ds"] <= coming["cutoff"].iloc[0]] if len(history) else history
    history = history.tail(max(3 * len(coming), 36))
    levels = sorted((name[3:] for name in coming if name.startswith("lo_")), key=float)
    columns = 6 if width == WIDE else 3
    axes = _time_canvas(coming["ds"], y, width, 2.6, legend_rows=-(-(2 + len(levels)) // columns))
    if len(history):
        history = history.iloc[extremes(history["y"].to_numpy())]
        _line(axes, _clock(history["ds"]), history["y"], color=INK, linewidth=1.1, label="measured")
    times = _clock(coming["ds"])
    _line(axes, times, coming["forecast"], color=BLUE, label="forecast")
    for index, level in enumerate(levels):
        _band(
            axes,
            times,
            coming[f"lo_{level}"],
            coming[f"hi_{level}"],
            f"{level}% range",
            0.24 / (1 + index),
        )
    legend(axes, columns)
    return axes


def stretch(frame: pd.DataFrame, rival: str, y: str, name: str = "") -> Axes:
    """`y`, `champion`, `low`, `high` and the rival's column against `ds`."""
    axes, times = _time_canvas(frame["ds"], y, WIDE, 2.3), _clock(frame["ds"])
    _line(axes, times, frame["y"], color=INK, linewidth=1.1, label="measured", zorder=4)
    _line(axes, times, frame["champion"], color=BLUE, label="champion")
    _line(
        axes,
        times,
        frame[rival],
        color=colour(rival),
        linewidth=1.1,
        linestyle=DASHES[1],
        label=name or rival,
    )
    _band(axes, times, frame["low"], frame["high"], "80% range", 0.2)
    legend(axes)
    return axes


def extremes(values: np.ndarray) -> np.ndarray:
    """The rows to draw of a long line: each bucket's lowest and highest, so that no spike is lost."""
    if len(values) <= 2 * BUCKETS:
        return np.arange(len(values))
    size = -(-len(values) // BUCKETS)
    buckets = np.pad(values, (0, -len(values) % size), constant_values=np.nan).reshape(-1, size)
    gaps = np.isnan(buckets)
    picks = np.stack([np.where(gaps, np.inf, buckets).argmin(1), np.where(gaps, -np.inf, buckets).argmax(1)])
    return np.unique(np.r_[0, (picks + size * np.arange(len(buckets))).ravel(), len(values) - 1])


def _line(axes: Axes, times: np.ndarray, values: pd.Series, **look: Any) -> None:
    lone = _lone(values)
    axes.plot(times, values, marker="o" if lone.any() else "", markersize=3, markevery=lone.tolist(), **look)


def _band(axes: Axes, times: np.ndarray, low: pd.Series, high: pd.Series, name: str, alpha: float) -> None:
    axes.fill_between(times, low, high, color=BLUE, alpha=alpha, linewidth=0, label=name)
    if (lone := _lone(low)).any():
        axes.vlines(times[lone], low[lone], high[lone], color=BLUE, alpha=alpha, linewidth=5)


def _lone(values: pd.Series) -> np.ndarray:
    """Values without a neighbour, which a line or a band would leave invisible."""
    return (values.notna() & values.shift(1).isna() & values.shift(-1).isna()).to_numpy()


def _time_canvas(times: pd.Series, y: str, width: float, height: float, legend_rows: int = 1) -> Axes:
    if not pd.api.types.is_datetime64_any_dtype(times):
        axes = canvas("row", label(y, LONGEST_LABEL), width, height, legend_rows=legend_rows)
        whole_ticks(axes)
        return axes
    axes = canvas(
        f"time ({times.dt.tz})" if times.dt.tz else "time",
        label(y, LONGEST_LABEL),
        width,
        height,
        legend_rows=legend_rows,
    )
    locator = AutoDateLocator(minticks=3, maxticks=9 if width == WIDE else 6)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, **DATE_FORMATS))
    return axes


def _clock(times: pd.Series) -> np.ndarray:
    """As the wall clock shows them."""
    return (times.dt.tz_localize(None) if isinstance(times.dtype, pd.DatetimeTZDtype) else times).to_numpy()
