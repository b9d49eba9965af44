"""The champion as a plan that can be fitted to any rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from forecast_pipeline import forecasters
from forecast_pipeline.evaluation.blend import Member
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.forecasters.base import Forecaster
from forecast_pipeline.series.layout import Layout
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.storage import records


@dataclass(frozen=True)
class Blueprint:
    reading: ReadSettings  # with everything that was found by itself filled in
    frequency: str | None
    layout: Layout
    members: tuple[Member, ...]
    penalties: Mapping[str, tuple[float, ...]]
    fallback: str  # the baseline that stands in where the model cannot forecast
    output: OutputSettings
    chosen_until: int  # the time of the last row that any choice has seen
    complete: bool  # False if the time limit cut a search short
    settings: Mapping[str, Any]  # those of the run that chose it, where they differ from the defaults
    exported: tuple[Member, ...] = ()  # the best blend that ONNX can hold, where that is not the champion

    @property
    def forecasters(self) -> dict[str, Forecaster]:
        """By name, all that a model of it fits."""
        return {member.name: forecaster_of(member) for member in (*self.members, *self.exported)}

    @property
    def starts_from(self) -> set[str]:
        """The saved models that its networks need for retraining."""
        networks = (m for m in (*self.members, *self.exported) if m.forecaster == forecasters.NETWORK)
        return {path for member in networks if (path := member.settings.get("init_from"))}

    @property
    def task(self) -> tuple[object, ...]:
        """Models with different tasks cannot be compared."""
        return columns_read(self.reading), self.frequency, self.layout.horizon, self.layout.inputs.issue_time


@dataclass(frozen=True)
class Card:
    """What a model is, and where it came from."""

    blueprint: Blueprint
    champion: str  # the fingerprint of the champion that it was fitted from
    data_hash: str  # of the file that it was fitted on
    test_scaled_rmse: float  # the champion's, as a yardstick for drift
    version: int = 1
    trained_from: str = ""
    trained_until: str = ""


def forecaster_of(member: Member) -> Forecaster:
    return records.parse(forecasters.named(member.forecaster), member.settings)


def columns_read(reading: ReadSettings) -> tuple[object, ...]:
    """What decides which quantities a model sees, as opposed to how a file spells them."""
    covariates = reading.past_covariates, reading.future_covariates, reading.weather_file is None
    kinds = reading.static_covariates, sorted(reading.categorical_covariates)
    grid = reading.timezone, reading.resample_by, reading.open_times
    return reading.target, reading.series_id, covariates, kinds, grid, bool(reading.cumulative)
