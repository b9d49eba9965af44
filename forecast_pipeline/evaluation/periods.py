"""A backtest's errors and coverage, period by period."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from forecast_pipeline.forecasters import BASELINES
from forecast_pipeline.series import calendar
from forecast_pipeline.series.windows import Windows

CHOSE, UNSEEN = "chose the champion", "later"
RIVALS = (*BASELINES, "ets", "theta")  # the baselines of a backtest, if they were on the leaderboard


def period_table(
    predictions: pd.DataFrame, models: Sequence[str], windows: Windows, unit: np.ndarray, chose: pd.Series
) -> pd.DataFrame:
    """A row for each way to divide the values (`by`), each `period` of it in time order, and each `model`.

    `unit` is per series, and `chose` marks the values that had a part in choosing the champion.
    """
    actual, scale = predictions["y"], predictions["unique_id"].map(dict(zip(windows.ids, unit, strict=True)))
    held = actual.between(predictions["champion-lo-80"], predictions["champion-hi-80"])
    tables = []
    for by, periods in _divisions(predictions, windows, chose).items():
        for model in models:
            errors = predictions[model] - actual
            values = {
                "rmse": errors**2,
                "mae": errors.abs(),
                "bias": errors,
                "scaled_rmse": (errors / scale) ** 2,
                "coverage_80": held if model == "champion" else np.nan,
                "chose_champion": chose,
            }
            groups = pd.DataFrame(values).groupby(periods)
            table = groups.mean().reset_index(names="period")
            table[["rmse", "scaled_rmse"]] **= 0.5
            keys = {"by": by, "period": table.pop("period").astype("str"), "model": model}
            tables.append(pd.DataFrame(keys | {"values": groups["mae"].count().to_numpy()}).join(table))
    table = pd.concat(tables).astype({"chose_champion": bool}).rename_axis("place")
    return table[table["values"] > 0].sort_values(["by", "place"], kind="stable").reset_index(drop=True)


def _divisions(predictions: pd.DataFrame, windows: Windows, chose: pd.Series) -> Mapping[str, pd.Series]:
    found = {"refit": predictions["trained_until"], "rows": chose.map({True: CHOSE, False: UNSEEN})}
    if windows.frequency is not None:
        yearly, clock = (
            calendar.step_length(windows.frequency) >= 28 * calendar.DAY,
            predictions["ds"].dt.tz_localize(None),
        )
        found["year" if yearly else "month"] = clock.dt.to_period("Y" if yearly else "M")
    return found
