"""Small PNG figures for Dagster's metadata. They hold no user's names, which a PNG may lack the font for."""

from collections.abc import Sequence
from typing import Protocol

import pandas as pd

from forecast_pipeline.evaluation.searches import of_shared_length, trial_table
from forecast_pipeline.report.figures import scores, searches, timelines
from forecast_pipeline.report.figures.style import png, styled
from forecast_pipeline.report.names import Names, colour
from forecast_pipeline.search.loop import Trial

WIDTH = 6.4  # inches, at 100 pixels each


class Repeat(Protocol):
    @property
    def seed(self) -> int: ...
    @property
    def trials(self) -> Sequence[Trial]: ...


class SearchResult(Protocol):
    @property
    def optimizer(self) -> str: ...
    @property
    def repeats(self) -> Sequence[Repeat]: ...


@styled()
def series_preview(frame: pd.DataFrame) -> bytes:
    """The target of a `CleanSeries` frame; of a panel, its first series."""
    first = _rows_of(frame, frame["unique_id"].iloc[0])
    return png(timelines.series({"": first}, _y_label(len(first) < len(frame)), WIDTH))


@styled()
def convergence_preview(result: SearchResult) -> bytes:
    trials = trial_table((result.optimizer, repeat.seed, repeat.trials) for repeat in result.repeats)
    return png(searches.convergence(of_shared_length(trials), False, "best validation error", WIDTH))


@styled()
def forecast_preview(history_frame: pd.DataFrame, forecast_frame: pd.DataFrame) -> bytes:
    """A `CleanSeries` frame and one laid out as `forecast.csv`; of a panel, the first series."""
    name = forecast_frame["unique_id"].iloc[0]
    coming = _rows_of(forecast_frame, name)
    y = _y_label(len(coming) < len(forecast_frame))
    return png(timelines.forecast(_rows_of(history_frame, name), coming, y, WIDTH))


@styled()
def leaderboard_preview(metrics_frame: pd.DataFrame, names: Names) -> bytes:
    """The error that models are ranked by, from a frame laid out as `metrics.csv`."""
    errors = metrics_frame.set_index("model")["scaled_rmse"].sort_values(kind="stable")
    scaled = not metrics_frame["scaled_rmse"].equals(metrics_frame["rmse"])
    colours = [colour(name) for name in errors.index]
    errors = errors.rename(
        lambda key: "Your forecast" if key in names.present and not key.isascii() else names.title(key)
    )
    return png(scores.bars(errors, colours, "test RMSE, scaled" if scaled else "test RMSE", WIDTH))


def _rows_of(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    own = frame["unique_id"] == name
    return frame if own.all() else frame[own]


def _y_label(panel: bool) -> str:
    return "target, first series" if panel else "target"
