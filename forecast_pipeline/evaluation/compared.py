"""The user's own forecasts, the columns of `compare_with`, beside the champion's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from forecast_pipeline import forecasters
from forecast_pipeline.evaluation.backtest import Backtest
from forecast_pipeline.evaluation.metrics import Truth, measure
from forecast_pipeline.series.windows import Windows

NO_VALUES = "Its column is empty in the scored rows."


def row_name(column: str) -> str:
    """On the leaderboard: the column's name, unless one of our models or output columns has it."""
    ours = column in (*forecasters.COLUMNS, *forecasters.registered())
    return f"{column} (yours)" if ours or column.startswith(("champion-", "hand_set_")) else column


def compared_forecasts(windows: Windows, origins: np.ndarray) -> dict[str, np.ndarray]:
    """By row name, (origins, horizon), NaN where the cell is empty. A time has one value for all cutoffs."""
    if windows.compared is None:
        return {}
    columns = zip(windows.compare_with, windows.compared.T, strict=True)
    return {row_name(name): values[windows.leads(origins)] for name, values in columns}


def against_champion(
    windows: Windows, origins: np.ndarray, truth: Truth, own: np.ndarray, champion: np.ndarray
) -> dict[str, Any] | None:
    """A forecast's scores, and the champion's on the same values. None if it has no value that counts."""
    shared = truth.where_given(own)
    if not (given := np.count_nonzero(~np.isnan(shared.actual))):
        return None
    counted, points = ~np.isnan(truth.actual), {"own": own, "champion": champion}
    backtest = Backtest(windows, origins, truth.unit, lambda name: points[name][counted])
    test, rival = backtest.compare("champion", "own").test, measure(champion, shared)
    return measure(own, shared) | {
        "scored_share": float(given / counted.sum()),
        "champion_rmse": rival["rmse"],
        "champion_scaled_rmse": rival["scaled_rmse"],
        "p_against_champion": test and test.p,
    }


def compared_notes(summary: Mapping[str, Any]) -> list[str]:
    """What a reader must know about the compared forecasts in the summary of a `Scoring`."""
    notes = []
    for name, scores in summary.get("compared", {}).items():
        if scores is None:
            notes.append(f"{name!r} is not on the leaderboard. {NO_VALUES}")
        elif scores["scored_share"] < 1:
            notes.append(
                f"{name!r} has empty cells, and is scored on {int(1000 * scores['scored_share']) / 10:g}% of "
                f"the values. On those the champion's RMSE is {scores['champion_rmse']:.4g}."
            )
    return notes
