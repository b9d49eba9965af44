"""The settings of a backtest."""

from dataclasses import dataclass
from typing import Literal

from forecast_pipeline.schema import setting


@dataclass(frozen=True, kw_only=True)
class BacktestSettings:
    backtest_refits: int | Literal["schedule"] = setting(
        6, "How often a backtest trains the champion. `schedule` is at every time of `retrain_cron`."
    )
    backtest_start: str | None = setting(
        None, "The first time that a backtest forecasts. By default the first that chose nothing."
    )
