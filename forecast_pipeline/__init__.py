"""Tuned time-series forecasts with honest evidence.

The names below are imported on first use, so that the command line answers before pandas or torch load.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from forecast_pipeline.api.backtesting import BacktestResult, backtest
    from forecast_pipeline.api.explaining import explain
    from forecast_pipeline.api.fitting import fit
    from forecast_pipeline.api.inspecting import inspect
    from forecast_pipeline.api.model import Model
    from forecast_pipeline.api.predicting import load, predict
    from forecast_pipeline.api.result import Result
    from forecast_pipeline.api.running import run
    from forecast_pipeline.errors import InputWarning, UserError
    from forecast_pipeline.forecasters import register
    from forecast_pipeline.forecasters.base import Forecaster
    from forecast_pipeline.models.distribution import QUANTILES, Forecast

__all__ = [
    "QUANTILES",
    "BacktestResult",
    "Forecast",
    "Forecaster",
    "InputWarning",
    "Model",
    "Result",
    "UserError",
    "backtest",
    "explain",
    "fit",
    "inspect",
    "load",
    "predict",
    "register",
    "run",
]

_HOMES = {
    "QUANTILES": "models.distribution",
    "Forecast": "models.distribution",
    "Forecaster": "forecasters.base",
    "register": "forecasters",
    "Model": "api.model",
    "Result": "api.result",
    "BacktestResult": "api.backtesting",
    "InputWarning": "errors",
    "UserError": "errors",
    "backtest": "api.backtesting",
    "explain": "api.explaining",
    "fit": "api.fitting",
    "inspect": "api.inspecting",
    "load": "api.predicting",
    "predict": "api.predicting",
    "run": "api.running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
