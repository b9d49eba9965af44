"""Reading and cleaning in one step, for callers that store nothing in between."""

import os
from pathlib import Path

import pandas as pd

from forecast_pipeline.series.clean import clean
from forecast_pipeline.series.clean_series import CleanSeries
from forecast_pipeline.series.reading import read
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.series.weather_file import read_weather

Source = pd.DataFrame | str | os.PathLike[str]


def load_rows(
    data: Source, settings: ReadSettings, frequency: str | None = None, weather: Source | None = None
) -> tuple[CleanSeries, pd.DataFrame | None]:
    """The series, and its weather forecasts: those given, or else those in `weather_file`."""
    series = clean(read(_as_source(data), settings), settings, frequency)
    weather = settings.weather_file if weather is None else weather
    return series, None if weather is None else read_weather(
        _as_source(weather), series, settings, settings.issue_column
    )


def _as_source(data: Source) -> Path | pd.DataFrame:
    return data if isinstance(data, pd.DataFrame) else Path(data)
