"""The settings of a backtest."""

from dataclasses import dataclass
from typing import Literal

from forecast_pipeline.errors import UserError
from forecast_pipeline.schema import setting

SCHEDULE = "schedule"


@dataclass(frozen=True, kw_only=True)
class BacktestSettings:
    backtest_refits: int | Literal["schedule"] = setting(
        6, "How often a backtest trains the champion. `schedule` is at every time of `retrain_cron`."
    )
    backtest_start: str | None = setting(
        None, "The first time that a backtest forecasts. By default the first that chose nothing."
    )

    def check_refits(self) -> None:
        if isinstance(self.backtest_refits, int) and self.backtest_refits < 1:
            raise UserError(f"`backtest_refits` is {self.backtest_refits}. Give 1 or more, or '{SCHEDULE}'.")
