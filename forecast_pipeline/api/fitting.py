"""A tuned model from rows, without a project or Dagster."""

import dataclasses
import os
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from forecast_pipeline.api.datasets import as_overrides, unregistered
from forecast_pipeline.api.model import Model
from forecast_pipeline.api.progress import Shown, showing_progress
from forecast_pipeline.api.result import caveats
from forecast_pipeline.errors import UserError
from forecast_pipeline.remote.addresses import is_url
from forecast_pipeline.series.loading import Source, as_pandas, as_source, write_frame
from forecast_pipeline.stages.data import check_task
from forecast_pipeline.stages.order import materialize, tune_here
from forecast_pipeline.stages.run import Run
from forecast_pipeline.storage import files
from forecast_pipeline.storage.project import Project
from forecast_pipeline.storage.registration import name_for


def fit(
    data: Source | None = None,
    *,
    weather: Source | None = None,
    report: str | os.PathLike[str] | None = None,
    progress: Shown = True,
    **settings: Any,
) -> Model:
    """Tune on a table, a file, a URL or a `query`, and return the champion fitted to all rows.

    `weather` holds forecasts of the `future_covariates`, laid out as a `weather_file`. It leaves no files,
    but for the `report`, if that is given a path.
    """
    started, data = time.time(), as_pandas(data)
    page = None if report is None else _page(report)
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
        if source is not None:  # the name heads the report and the progress bar
            by_target = isinstance(data, pd.DataFrame) and isinstance(resolved.target, str)
            name = name_for(project.frame_path(str(resolved.target)) if by_target else source)
            dataset = dataclasses.replace(dataset, name=name)
        with showing_progress(progress) as show:
            run = Run(show, resolved.time_limit and started + resolved.time_limit)
            made = tune_here(dataset, run)
            if page:
                files.copy(
                    materialize(dataset, "comparison_report", "", run, made).path / "report.html", page
                )
        for caveat in caveats(dataset, made["champion"]):
            warnings.warn(caveat, stacklevel=2)
        return Model.tested(dataset.versions.deployed(), dataset, made["champion"])


def _page(report: str | os.PathLike[str]) -> Path:
    """Checked before the tune, which a wrong path would otherwise cost."""
    page = Path(report).expanduser() if isinstance(report, str | os.PathLike) else Path()
    if page.suffix.lower() != ".html" or page.is_dir() or not page.parent.is_dir():
        raise UserError(
            f"`report` is {str(report)!r}. Give a file that ends in .html, in a folder that exists."
        )
    return page


def _as_file(data: Source, spare: Path) -> Path | str:
    if is_url(data):
        return data
    if isinstance(data := as_source(data), Path):
        return data
    write_frame(data, spare)
    return spare
