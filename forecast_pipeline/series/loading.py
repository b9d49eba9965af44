"""Reading and cleaning in one step, for callers that store nothing in between."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeAlias, runtime_checkable

import pandas as pd
import pyarrow as pa

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean import clean
from forecast_pipeline.series.clean_series import CleanSeries
from forecast_pipeline.series.issuing import NOW, Moment, as_it_stood
from forecast_pipeline.series.reading import read
from forecast_pipeline.series.reading.sources import arrow_frame, load
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.series.weather_file import read_weather


@runtime_checkable
class ArrowTable(Protocol):
    """A table of polars, Arrow, DuckDB or any library that offers the Arrow PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Source: TypeAlias = pd.DataFrame | ArrowTable | str | os.PathLike[str]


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
    return series, read_weather(
        as_source(weather), series, replace(settings, series_id=raw.series_id), settings.issue_column
    )


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    """As Parquet that reads as the DataFrame does, whatever its index, labels and mixed columns."""
    columns = load(frame, ReadSettings()).columns
    pd.DataFrame({name: column.array for name, column in columns.items()}).to_parquet(path, index=False)


def as_source(data: Source) -> Path | pd.DataFrame:
    return table if isinstance(table := as_pandas(data), pd.DataFrame) else as_path(table)


def as_pandas(data: Source) -> pd.DataFrame | str | os.PathLike[str]:
    """Any table as a DataFrame. A stream can be read only once, so this comes before all else."""
    if isinstance(data, pd.DataFrame) or not isinstance(data, ArrowTable):
        return data
    try:
        return arrow_frame(pa.RecordBatchReader.from_stream(data))
    except pa.ArrowException as error:
        raise _no_table(data) from error


def _no_table(data: object) -> UserError:
    hint = next((f" Use its `{name}()`." for name in ("to_frame", "collect") if hasattr(data, name)), "")
    return UserError(f"Give a pandas, polars or Arrow table or a path, not a {type(data).__name__}.{hint}")


def as_path(data: str | os.PathLike[str]) -> Path:
    if not isinstance(data, str | os.PathLike):
        raise _no_table(data)
    if data == "":
        raise UserError("The file's name is empty.")
    return Path(data).expanduser()
