"""The families of models that compete for a place in the champion, and their one registry."""

import dataclasses
import re
from functools import cache
from importlib.metadata import entry_points

from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.forecasters.base import Forecaster
from forecast_pipeline.forecasters.baselines import Linear, Naive, SeasonalNaive, SeasonalProfile
from forecast_pipeline.forecasters.network import TunedNetwork
from forecast_pipeline.forecasters.pretrained import Chronos
from forecast_pipeline.forecasters.statistical import Ets, Theta
from forecast_pipeline.forecasters.trees import Trees
from forecast_pipeline.search.optimizers import OPTIMIZERS

ENTRY_POINTS = "forecast_pipeline.forecasters"
NETWORK = "network"  # it comes from a search, and takes its optimizer's name
BASELINES = ("naive", "seasonal_naive", "linear", "seasonal_profile")
LEARNERS = ("linear", "seasonal_profile", "trees", NETWORK)  # they need many windows
TOO_FEW_WINDOWS = "The rows are too few to train such a model."

# Simple ones first, since the first of equals wins.
FORECASTERS: dict[str, type[Forecaster]] = {
    "naive": Naive,
    "seasonal_naive": SeasonalNaive,
    "linear": Linear,
    "seasonal_profile": SeasonalProfile,
    "ets": Ets,
    "theta": Theta,
    "trees": Trees,
    "chronos": Chronos,
    NETWORK: TunedNetwork,
}
# Those of the test forecasts.
COLUMNS = {
    *FORECASTERS,
    *OPTIMIZERS,
    "y",
    "ds",
    "cutoff",
    "unique_id",
    "trained_until",
    "champion",
    "exported",
}
# And the assets.
TAKEN = COLUMNS | {
    "raw_series",
    "clean_series",
    "scaled_splits",
    "windows",
    "anchor",
    "baselines",
    "backtest",
}
TAKEN |= {"search_result", "final_model", "test_metrics", "comparison_report", "deployed_model", "forecast"}


def register(name: str, forecaster: type[Forecaster]) -> None:
    """Let a forecaster of your own compete under this name, in every later run of this process."""
    if not (isinstance(forecaster, type) and issubclass(forecaster, Forecaster)):
        raise UserError(f"{forecaster!r} is not a subclass of `Forecaster`.")
    if name in TAKEN or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise UserError(f"{name!r} cannot name a forecaster. Give an unused name of a-z, digits and _.")
    FORECASTERS[name] = forecaster


def registered() -> dict[str, type[Forecaster]]:
    _register_installed()
    return FORECASTERS


def optional() -> list[str]:
    """Those that have a stage of their own."""
    return [name for name in registered() if name not in (*BASELINES, NETWORK)]


def named(name: str) -> type[Forecaster]:
    if name not in registered():
        raise UserError(
            f"The forecaster {name!r} is not registered.{suggestion(name, FORECASTERS)} Call "
            "`forecast_pipeline.register` for it first, or install the package that provides it."
        )
    return FORECASTERS[name]


def own_settings(name: str) -> list[str]:
    """The fields that a user may give under `forecasters.<name>`."""
    kind = named(name)
    return [field.name for field in dataclasses.fields(kind) if field.name not in kind.shared]


@cache
def _register_installed() -> None:
    """All of them, whatever a model asks for: a saved model never decides what is imported."""
    for entry in entry_points(group=ENTRY_POINTS):
        register(entry.name, entry.load())
