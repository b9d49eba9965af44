"""The range that a forecast may take: the user's bounds, and what the series itself has always kept to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.models.distribution import Forecast
from forecast_pipeline.series.layout import RECENT_SEASONS, Layout
from forecast_pipeline.series.windows import Windows

CHUNK = 256
REGULAR = 0.75  # the share of seasons in which some other time is not zero, so that the zeros are no chance


@dataclass(frozen=True)
class Limits:
    low: np.ndarray  # (origins, horizon)
    high: np.ndarray

    @classmethod
    def at(
        cls,
        windows: Windows,
        origins: np.ndarray,
        output: OutputSettings,
        negative: np.ndarray | bool = False,
    ) -> "Limits":
        """From the rows before each origin. `negative` says, per series, if rows that are not here were."""
        layout, series = windows.layout, windows.series_of(origins)
        zero, floor = (
            np.zeros((len(origins), layout.horizon), dtype=bool),
            np.full((len(origins), 1), -np.inf),
        )
        if output.own_limits:
            signed = windows.was_negative(origins) | np.broadcast_to(negative, len(windows.ids))[series]
            reading = windows.meter_start(origins)
            floor[~signed, 0] = np.nan_to_num(reading)[~signed]
            back = np.arange(-RECENT_SEASONS * layout.season, 0)
            for start in range(0, len(origins), CHUNK) if (windows.trusted == 0).any() else ():
                rows = origins[start : start + CHUNK, None] + back
                # A gap is filled from earlier rows, and the padding before a series is no evidence.
                history = np.where(
                    rows < windows.first[series[start : start + CHUNK], None], np.nan, windows.inputs[rows, 0]
                )
                zero[start : start + CHUNK] = always_zero(history, layout)
            zero[~np.isnan(reading)] = False
        lowest = -np.inf if output.lower_bound is None else output.lower_bound
        highest = np.inf if output.upper_bound is None else output.upper_bound
        low = np.where(zero, 0, floor if output.lower_bound is None else lowest)
        return cls(low.clip(lowest, highest), np.where(zero, 0, highest).clip(lowest, highest))

    def __getitem__(self, rows: np.ndarray) -> "Limits":
        return Limits(self.low[rows], self.high[rows])

    def clip(self, values: np.ndarray) -> np.ndarray:
        """Of (origins, horizon), or of quantiles along a third axis."""
        return np.clip(values.T, self.low.T, self.high.T).T

    def points(self, forecast: Forecast) -> np.ndarray:
        return self.clip(forecast.point)


def always_zero(history: Any, layout: Layout) -> Any:
    """(origins, horizon): the leads whose time in the season was zero in all recent seasons, such as nights.

    For NumPy and for torch, since the exported graph holds it too.
    """
    seasons = history[:, -RECENT_SEASONS * layout.season :].reshape(-1, RECENT_SEASONS, layout.season)
    regular = ((abs(seasons) > 0).sum(1) >= REGULAR * RECENT_SEASONS).sum(1) > 0
    zero = ((seasons == 0).sum(1) == RECENT_SEASONS) & regular[:, None]
    return zero[:, [lead % layout.season for lead in range(layout.horizon)]]
