"""The champion as a plan that can be fitted to any rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from forecast_pipeline.evaluation.settings import OutputSettings, PretrainedSettings
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.series.layout import Layout
from forecast_pipeline.series.settings import ReadSettings


@dataclass(frozen=True)
class NetworkPlan:
    """A training to replay: its schedule runs up to the check that validation chose."""

    recipe: Recipe
    seed: int
    stop_at: int


@dataclass(frozen=True)
class Member:
    """A baseline or the pretrained model, by name, or the mean of some networks."""

    name: str
    weight: float
    networks: tuple[NetworkPlan, ...] = ()
    search_id: str | None = None
    trial: int | None = None


@dataclass(frozen=True)
class Blueprint:
    reading: ReadSettings  # with everything that was found by itself filled in
    frequency: str | None
    layout: Layout
    members: tuple[Member, ...]
    penalties: Mapping[str, tuple[float, ...]]
    fallback: str  # the baseline that stands in where the model cannot forecast
    output: OutputSettings
    pretrained: PretrainedSettings
    init_from: str | None
    chosen_until: Mapping[str, int]  # per series, the time of the last row that any choice has seen
    complete: bool  # False if the time limit cut a search short
    settings: Mapping[str, Any]  # those of the run that chose it, where they differ from the defaults

    @property
    def networks(self) -> list[NetworkPlan]:
        return [plan for member in self.members for plan in member.networks]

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


def columns_read(reading: ReadSettings) -> tuple[object, ...]:
    """What decides which quantities a model sees, as opposed to how a file spells them."""
    covariates = reading.past_covariates, reading.future_covariates, reading.weather_file is None
    return reading.target, reading.series_id, covariates, reading.timezone, reading.resample_by
