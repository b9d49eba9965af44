"""Small inputs and shortcuts for the tests of reading and cleaning."""

from pathlib import Path

import numpy as np
import pandas as pd

from forecast_pipeline.series.assembling import build_windows
from forecast_pipeline.series.clean import clean
from forecast_pipeline.series.clean_series import CleanSeries
from forecast_pipeline.series.layout import LayoutSettings, plan_layout
from forecast_pipeline.series.reading import read
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.series.windows import Windows


def cleaned(source: Path | pd.DataFrame, frequency: str | None = None, **settings: object) -> CleanSeries:
    chosen = ReadSettings(**settings)
    return clean(read(source, chosen), chosen, frequency)


def windows_of(source: pd.DataFrame, horizon: int = 24, **settings: object) -> Windows:
    series = cleaned(source, **settings)
    layout = plan_layout(series, [series.trusted], LayoutSettings(horizon=horizon, lookback=24))
    return build_windows(series, layout)


def saved(folder: Path, text: str, name: str = "load.csv", encoding: str = "utf-8") -> Path:
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return path


def ramp(times: object) -> pd.DataFrame:
    """`load` is 0.5, 1.5, 2.5 and so on."""
    return pd.DataFrame({"time": times, "load": np.arange(len(times)) + 0.5})


def hourly(rows: int = 48, start: str = "2024-03-12", tz: str | None = None) -> pd.DataFrame:
    return ramp(pd.date_range(start, periods=rows, freq="h", tz=tz))


def counts(series: CleanSeries) -> dict[str, int]:
    return {repair.kind: repair.count for repair in series.repairs}


def assert_holds(series: CleanSeries, expected: pd.DataFrame) -> None:
    assert series.frame["ds"].tolist() == expected["time"].tolist()
    np.testing.assert_array_equal(series.frame["y"], expected["load"])
