"""Training data from an array, with torch, NumPy, SciPy and pandas alone."""

from dataclasses import replace

import numpy as np
import pandas as pd

from forecast_pipeline.models.examples import TrainingData
from forecast_pipeline.models.training import Training
from forecast_pipeline.series.assembling import build_windows
from forecast_pipeline.series.clean_series import CleanSeries
from forecast_pipeline.series.layout import LayoutSettings, plan_layout
from forecast_pipeline.series.origins import OriginSettings, plan_origins
from forecast_pipeline.series.split import SplitSettings, split_rows


def wave(rows=600, seed=0):
    """Daily peaks whose height depends on the day before, in a way that no linear model can follow."""
    random = np.random.default_rng(seed)
    heights = [0.3]
    while len(heights) * 24 < rows:
        heights.append(3.9 * heights[-1] * (1 - heights[-1]))
    shape = np.sin(np.pi * np.arange(24) / 24) ** 2
    return 50 + 20 * np.outer(heights, shape).ravel()[:rows] + random.normal(0, 0.3, rows)


def hourly_windows(values, start="2023-01-02", **layout):
    times = pd.date_range(start, periods=len(values), freq="h", unit="us")
    frame = pd.DataFrame(
        {"unique_id": pd.Categorical(["y"] * len(values)), "ds": times, "local": times, "y": values}
    )
    series, split = CleanSeries(frame, "y", "h", None), split_rows([times.asi8], SplitSettings())
    shape = LayoutSettings(**{"horizon": 6, "lookback": 24, **layout})
    windows = build_windows(series, plan_layout(series, [values[: split.train_end[0]]], shape))
    return windows, plan_origins(windows, split, SplitSettings(), OriginSettings())


def training_data(values, key="data", **layout):
    windows, origins = hourly_windows(values, **layout)
    training, _ = Training.fit(windows, origins.fold_stops[0], origins.valid)
    return TrainingData(key, (replace(training.fold, valid=training.validation(origins.valid, np.ones(1))),))
