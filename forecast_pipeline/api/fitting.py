"""A tuned model from rows, without a project or Dagster."""

import dataclasses
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from forecast_pipeline.api.datasets import as_overrides, unregistered
from forecast_pipeline.api.result import caveats
from forecast_pipeline.remote.addresses import is_url
from forecast_pipeline.series.loading import Source, as_pandas, as_source, write_frame
from forecast_pipeline.serving.model import Model
from forecast_pipeline.stages.data import check_task
from forecast_pipeline.stages.order import tune_here
from forecast_pipeline.stages.run import Progress, Run, print_notices
from forecast_pipeline.storage.project import Project


def fit(
    data: Source | None = None,
    *,
    weather: Source | None = None,
    progress: Callable[[Progress], None] = print_notices,
    **settings: Any,
) -> Model:
    """Tune on a table, a file, a URL or a `query`, and return the champion fitted to all rows.

    It leaves no files. `weather` holds forecasts of the `future_covariates`, laid out as a `weather_file`.
    """
    started, data = time.time(), as_pandas(data)
    with tempfile.TemporaryDirectory(prefix="forecast-pipeline-") as folder:
        project = Project(Path(folder))
        if weather is not None:
            settings["weather_file"] = _as_file(weather, project.root / "weather.parquet")
        source = None if data is None else _as_file(data, project.root / "rows.parquet")
        dataset = unregistered(project, source, [as_overrides(settings)])
        resolved = dataset.settings
        if isinstance(data, pd.DataFrame):
            with dataset.fetched(resolved.weather_file):
                check_task(data, resolved)  # so that a message speaks of the DataFrame, not of its copy
        champion = tune_here(dataset, Run(progress, resolved.time_limit and started + resolved.time_limit))[
            "champion"
        ]
        for caveat in caveats(dataset, champion):
            warnings.warn(caveat, stacklevel=2)
        metrics = pd.read_parquet(champion.path / "metrics.parquet")
        return dataclasses.replace(Model.load(dataset.versions.deployed()), metrics=metrics)


def _as_file(data: Source, spare: Path) -> Path | str:
    if is_url(data):
        return data
    if isinstance(data := as_source(data), Path):
        return data
    write_frame(data, spare)
    return spare
