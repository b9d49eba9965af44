"""A dataset's champion, replayed through history."""

import os
import time
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from forecast_pipeline.api.datasets import as_overrides, find_dataset
from forecast_pipeline.api.progress import Shown, showing_progress
from forecast_pipeline.api.running import beside_an_event_loop
from forecast_pipeline.api.scores import Judged, by_period, error_name
from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.series.issuing import Moment
from forecast_pipeline.settings.backtest import BacktestSettings
from forecast_pipeline.stages.data import deployed_reading
from forecast_pipeline.stages.report_inputs import names_of
from forecast_pipeline.stages.run import Run
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset, Project

if TYPE_CHECKING:
    from matplotlib.figure import Figure

USABLE = (
    *(field.name for group in (BacktestSettings, OutputSettings, ComputeSettings) for field in fields(group)),
    *("time_limit", "test_stride", "retrain_cron", "schedule_timezone", "compare_with"),
)


@dataclass(frozen=True, repr=False)
class BacktestResult:
    """The tables are those of this backtest, whatever runs after it."""

    dataset: Dataset
    artifact: Artifact

    def __post_init__(self) -> None:
        """Read now, since later runs remove old artifacts."""
        for name in ("predictions", "metrics", "series_metrics", "periods"):
            getattr(self, name)

    def __repr__(self) -> str:
        return f"BacktestResult({self.dataset.name!r}: {' '.join([self.verdict, *self.notes])})"

    @property
    def verdict(self) -> str:
        return " ".join(self.artifact.summary["findings"])

    @property
    def notes(self) -> list[str]:
        """What a reader of the scores must know about them."""
        return self.artifact.summary["notes"]

    @property
    def complete(self) -> bool:
        """False if the time limit cut it short."""
        return self.artifact.summary["complete"]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return self._table("backtest_predictions")

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """Scores in total, one row per model, best first."""
        return self._table("metrics")

    @cached_property
    def series_metrics(self) -> pd.DataFrame:
        return self._table("series_metrics")

    @cached_property
    def periods(self) -> pd.DataFrame:
        """Scores by month, by refit, and by whether the rows chose the champion."""
        return self._table("periods")

    def plot(
        self, *, series: object = None, start: Moment | int | None = None, end: Moment | int | None = None
    ) -> "Figure":
        """Draw the forecasts from `start` to `end` on what was measured. `series` is by default the first."""
        from forecast_pipeline.api import plotting

        return plotting.plot_scored(self.predictions, self.artifact.summary["target"], series, start, end)

    def _repr_html_(self) -> str:
        names, by = names_of(self.artifact.source("champion")), self.artifact.summary["by"]
        titles = {key: names.title(key) for key in self.metrics["model"]}
        periods = {f"{error_name(self.metrics)} by {by}": by_period(self.periods, self.artifact.summary)}
        judged = Judged(self.artifact.summary["findings"], self.notes, titles)
        return judged.html(f"Backtest of {self.dataset.name}", self.metrics, periods)

    def _table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.artifact.path / f"{name}.parquet")


def backtest(
    dataset: str | os.PathLike[str],
    *,
    refits: int | str | None = None,
    start: Moment | int | None = None,
    project: str | os.PathLike[str] = ".",
    progress: Shown = True,
    **settings: Any,
) -> BacktestResult:
    """Retrain a dataset's champion `refits` times through history, and score what it would have issued.

    `start` is the first time to forecast. By default it is the first that had no part in the tune's choices.
    """
    started, given = time.time(), {"backtest_refits": refits, "backtest_start": start}
    overrides = as_overrides(settings | {name: value for name, value in given.items() if value is not None})
    for name in overrides:
        if name not in USABLE:
            raise UserError(f"`{name}` is fixed by the tune. A backtest takes only {', '.join(USABLE)}.")
    found = find_dataset(Project(Path(project)), dataset, overrides)
    overrides, limit = deployed_reading(found) | overrides, found.settings.time_limit

    with showing_progress(progress) as report, beside_an_event_loop():
        from forecast_pipeline.defs.local import run_backtest

        made = run_backtest(found.project, found.name, overrides, Run(report, limit and started + limit))
    return BacktestResult(found, made)
