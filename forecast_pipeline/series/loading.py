"""Reading and cleaning in one step, for callers that store nothing in between."""

import os
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean import clean
from forecast_pipeline.series.clean_series import CleanSeries
from forecast_pipeline.series.issuing import NOW, Moment, as_it_stood
from forecast_pipeline.series.reading import read
from forecast_pipeline.series.reading.sources import load
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.series.weather_file import read_weather

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]


def load_rows(
    data: Source,
    settings: ReadSettings,
    frequency: str | None = None,
    weather: Source | None = None,
    as_of: Moment | None = None,
    delay: int = 0,
) -> tuple[CleanSeries, pd.DataFrame | None]:
    """The series, and its weather forecasts: those given, or else those in `weather_file`."""
    raw = read(as_source(data), settings)
    series = clean(
        raw if as_of is None or as_of == NOW else as_it_stood(raw, as_of, delay), settings, frequency
    )
    weather = settings.weather_file if weather is None else weather
    if weather is None:
        return series, None
    return series, read_weather(as_source(weather), series, settings, settings.issue_column)


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    """As Parquet that reads as the DataFrame does, whatever its index, labels and mixed columns."""
    columns = load(frame, ReadSettings()).columns
    pd.DataFrame({name: column.array for name, column in columns.items()}).to_parquet(path, index=False)


def as_source(data: Source) -> Path | pd.DataFrame:
    return data if isinstance(data, pd.DataFrame) else as_path(data)


def as_path(data: str | os.PathLike[str]) -> Path:
    if not isinstance(data, str | os.PathLike):
        hint = " Use its `to_frame()`." if isinstance(data, pd.Series) else ""
        raise UserError(f"Give a pandas DataFrame or a path, not a {type(data).__name__}.{hint}")
    if data == "":
        raise UserError("The file's name is empty.")
    return Path(data).expanduser()
