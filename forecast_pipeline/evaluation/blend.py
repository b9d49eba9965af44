"""From the members' forecasts to the champion's, for the test scores, the gate and the real forecast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from forecast_pipeline.evaluation.own_limits import Limits
from forecast_pipeline.models.distribution import QUANTILES, Forecast
from forecast_pipeline.series.fallback import REASONS, fallback_reasons
from forecast_pipeline.series.windows import Windows

FALLBACKS = ("naive", "seasonal_naive")
WITHOUT_MEMBER = "is missing its weights or gave no numbers, so the forecast is made without it"


@dataclass(frozen=True)
class Member:
    """A forecaster that competes for a place in the champion, and the place that it got."""

    name: str  # on the leaderboard
    forecaster: str  # in the registry
    settings: Mapping[str, Any] = field(default_factory=dict)
    weight: float = 0.0  # in the point forecast
    spread: float = 0.0  # in the distribution around it
    search_id: str | None = None
    trial: int | None = None


@dataclass(frozen=True)
class Blend:
    point: np.ndarray  # (origins, horizon), within the limits
    quantiles: np.ndarray  # (origins, horizon, QUANTILES), uncalibrated; NaN at origins that have none
    stand_in: np.ndarray  # (origins, horizon): the fallback's forecast, needed or not
    fell_back: np.ndarray  # (origins,)
    reasons: np.ndarray  # (origins,) why a forecast is not the whole champion's, or ""
    limits: Limits


def blend(
    members: Sequence[Member],
    fallback: str,
    forecasts: Mapping[str, Forecast],
    windows: Windows,
    origins: np.ndarray,
    limits: Limits,
) -> Blend:
    """`forecasts` hold the members' and the FALLBACKS'. A member that gives no numbers leaves its weight to
    the others."""
    point, shape = np.zeros(limits.low.shape), np.zeros((*limits.low.shape, len(QUANTILES)))
    weights, spreads = np.zeros((2, len(origins)))
    reasons = np.full(len(origins), "", dtype=object)
    for member in members:
        there = forecasts[member.name].finite
        own = forecasts[member.name][there]
        reasons[~there] = f"{member.name} {WITHOUT_MEMBER}"
        point[there] += member.weight * own.point
        weights[there] += member.weight
        if member.spread and own.quantiles is not None:
            shape[there] += member.spread * (own.quantiles - own.point[..., None])
            spreads[there] += member.spread

    # The quantiles of increments do not add up to those of a reading, so a meter's come from its errors.
    spreads[~np.isnan(windows.meter_start(origins))] = 0
    poor = fallback_reasons(windows, origins)
    # A series without one whole season has none to repeat.
    seasonless = origins - windows.first[windows.series_of(origins)] < windows.layout.season
    stand_in = np.where(seasonless[:, None], forecasts["naive"].point, forecasts[fallback].point)
    fell_back = (poor > 0) | (weights == 0)
    reasons[poor > 0] = [REASONS[reason] for reason in poor[poor > 0]]
    point = np.where(fell_back[:, None], stand_in, point / np.where(fell_back, 1, weights)[:, None])
    quantiles = (
        point[..., None] + shape / np.where(fell_back | (spreads == 0), np.nan, spreads)[:, None, None]
    )
    return Blend(limits.clip(point), quantiles, limits.clip(stand_in), fell_back, reasons, limits)
