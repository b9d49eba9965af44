"""Test forecasts and their scores, as the tables that users get."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from forecast_pipeline.evaluation.metrics import Truth, measure
from forecast_pipeline.series.windows import Windows

Forecasts = Mapping[str, np.ndarray]  # by model: (origins, horizon)


def prediction_table(windows: Windows, origins: np.ndarray, columns: Forecasts) -> pd.DataFrame:
    """One row per origin and scored lead. A value that was not measured has no row."""
    actual = windows.scored(origins)
    counted = ~np.isnan(actual)
    row, lead = np.nonzero(counted)
    keys = {
        "unique_id": pd.array(windows.ids, dtype="str").take(windows.series_of(origins)[row]),
        "cutoff": windows.stamps(origins[row] - 1),
        "ds": windows.stamps(origins[row] + lead),
        "y": actual[counted],
    }
    return pd.DataFrame(keys | {name: values[counted] for name, values in columns.items()}, copy=False)


def leaderboard(rows: Sequence[Mapping[str, object]]) -> pd.DataFrame:
    """Best first."""
    return (
        pd.DataFrame(rows)
        .astype({"mape": float})
        .sort_values("scaled_rmse", kind="stable", ignore_index=True)
    )


def series_table(models: Forecasts, truth: Truth, ids: Sequence[str]) -> pd.DataFrame:
    rows = []
    for index in np.unique(truth.series):
        own, origins = truth.of_series(index)
        rows += [
            {"unique_id": ids[index], "model": name, **measure(values[origins], given)}
            for name, values in models.items()
            if not np.isnan((given := own.where_given(values[origins])).actual).all()
        ]
    return pd.DataFrame(rows).astype({"mape": float})
