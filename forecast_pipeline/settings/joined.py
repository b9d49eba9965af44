"""Every group of settings, joined under one set of names."""

from dataclasses import dataclass
from typing import Literal

from forecast_pipeline.evaluation.settings import ChampionSettings
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.schema import setting
from forecast_pipeline.search.settings import ComputeSettings, SearchSettings
from forecast_pipeline.series.layout import LayoutSettings
from forecast_pipeline.series.origins import OriginSettings
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.series.split import SplitSettings
from forecast_pipeline.settings.backtest import BacktestSettings
from forecast_pipeline.settings.operation import OperationSettings


@dataclass(frozen=True, kw_only=True)
class DatasetSettings:
    file: str | None = setting(
        None, "The series file or folder, from `data/`, or a URL. By default the one named like the TOML."
    )
    preset: str | None = setting(None, "A published recipe to start from.")
    optimizers: tuple[str, ...] = setting(("bo",), "The optimizers that a run compares.")
    format_version: Literal[1] = setting(1, "The version of this settings format.")


@dataclass(frozen=True, kw_only=True)
class Settings(
    DatasetSettings,
    ReadSettings,
    SplitSettings,
    LayoutSettings,
    OriginSettings,
    Recipe,
    SearchSettings,
    ChampionSettings,
    ComputeSettings,
    OperationSettings,
    BacktestSettings,
):
    pass
