"""How a source is read and repaired."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from forecast_pipeline.api.datasets import as_overrides, dataset_named, file_or_url, unregistered
from forecast_pipeline.schema import part
from forecast_pipeline.series.clean import clean
from forecast_pipeline.series.loading import Source, as_pandas
from forecast_pipeline.series.reading import read
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.series.summary import summarize
from forecast_pipeline.series.weather_file import read_weather
from forecast_pipeline.storage.project import Project
from forecast_pipeline.storage.registration import own_settings


def inspect(data: Source, *, project: str | os.PathLike[str] = ".", **settings: Any) -> dict[str, Any]:
    """How `run` would read a file, a URL, a table or a dataset. It trains nothing and writes nothing."""
    home, overrides = Project(Path(project)), as_overrides(settings)
    data = as_pandas(data)
    if isinstance(data, pd.DataFrame):
        dataset = unregistered(home, Path(), [overrides])
    elif (name := dataset_named(home, data)) is None:
        source = file_or_url(data)
        dataset = unregistered(home, source, [own_settings(home, source), overrides])
    elif "query" in overrides and name not in home.dataset_names():
        dataset = unregistered(home, None, [overrides])
    else:
        dataset = home.dataset(name, overrides)
    with dataset.fetched_apart() as local:
        rows = data if isinstance(data, pd.DataFrame) else local.source
        return _describe(rows, part(local.settings, ReadSettings))


def _describe(source: Path | pd.DataFrame, reading: ReadSettings) -> dict[str, Any]:
    raw = read(source, reading)
    series = clean(raw, reading)
    series.require_compared()
    ids = raw.series_id
    found: dict[str, Any] = {
        "time": list(raw.time),
        "series_id": list(ids) if isinstance(ids, tuple) else ids,
    }
    if reading.weather_file:
        reading = replace(reading, series_id=raw.series_id)
        weather = read_weather(Path(str(reading.weather_file)), series, reading, reading.issue_column)
        found["weather_issues"] = int(weather["issued_at"].nunique())
    return summarize(series) | found
