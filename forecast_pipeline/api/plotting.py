"""The report's figures, of any one series, as matplotlib figures that a notebook shows."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.evaluation.periods import RIVALS
from forecast_pipeline.report.figures import timelines
from forecast_pipeline.report.figures.style import png, styled
from forecast_pipeline.series.issuing import Moment

SHOWN_VALUES = 200  # unless a start is given


@styled()
def plot_forecast(forecast: pd.DataFrame, history: pd.DataFrame, target: str, series: object) -> Figure:
    """`history` has `unique_id`, `ds` and `y`."""
    name, y = _chosen(forecast, target, series)
    history, forecast = (frame[frame["unique_id"] == name] for frame in (history, forecast))
    return _shown(timelines.forecast(history, forecast, y))


@styled()
def plot_scored(
    predictions: pd.DataFrame,
    target: str,
    series: object,
    start: Moment | int | None,
    end: Moment | int | None,
) -> Figure:
    """Scored forecasts laid end to end, beside the measurements and the series' best baseline."""
    name, y = _chosen(predictions, target, series)
    rows = predictions[predictions["unique_id"] == name]
    rival = min((own for own in RIVALS if own in rows), key=lambda own: ((rows[own] - rows["y"]) ** 2).sum())
    laid = _end_to_end(rows).set_index("ds")
    try:
        shown = laid.loc[start:end]
    except (TypeError, ValueError, KeyError):
        shown = laid[:0]
    if shown.empty:
        raise UserError(
            f"`start` is {start!r} and `end` is {end!r}, but the forecasts are from {laid.index[0]} to "
            f"{laid.index[-1]}."
        )
    shown = shown.tail(SHOWN_VALUES) if start is None else shown
    frame = _with_gaps(shown.reset_index()).rename(
        columns={"champion-lo-80": "low", "champion-hi-80": "high"}
    )
    return _shown(timelines.stretch(frame, rival, y))


def _chosen(frame: pd.DataFrame, target: str, series: object) -> tuple[str, str]:
    """The series' id, and what to write on its axis."""
    ids = list(frame["unique_id"].unique())
    if (name := ids[0] if series is None else str(series)) not in ids:
        raise UserError(f"There is no forecast of a series {name!r}.{suggestion(name, ids)}")
    return name, target if name == target else f"{name}: {target}"


def _end_to_end(rows: pd.DataFrame) -> pd.DataFrame:
    """Whole forecasts that do not overlap, so that every lead time shows."""
    kept, reached = [], None
    for cutoff, first, last in rows.groupby("cutoff")["ds"].agg(["min", "max"]).itertuples():
        if reached is None or first > reached:
            kept.append(cutoff)
            reached = last
    return rows[rows["cutoff"].isin(kept)]


def _with_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    """An empty row where times were not forecast, so that no line is drawn across them."""
    steps = frame["ds"].diff()
    gaps = np.flatnonzero(steps > 1.5 * steps.median())
    empty = frame[["ds"]].iloc[gaps].set_axis(gaps - 0.5)
    return pd.concat([frame, empty]).sort_index().reset_index(drop=True)


def _shown(axes: Axes) -> Figure:
    """A notebook shows a figure by itself only once pyplot has drawn one."""
    figure = axes.figure
    assert isinstance(figure, Figure)
    vars(figure)["_repr_png_"] = partial(_png, axes)
    return figure


@styled()
def _png(axes: Axes) -> bytes:
    return png(axes)
