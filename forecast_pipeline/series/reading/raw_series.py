"""What a source holds, typed but not yet on a grid."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from forecast_pipeline.series.clean_series import Repair, categorical
from forecast_pipeline.series.settings import ReadSettings, one_or_many


@dataclass(frozen=True)
class RawSeries:
    """The needed columns of a source, in the source's order.

    `frame` has the columns of `CleanSeries.frame`, with rows that may be unsorted, repeated or absent,
    and two more that say where a row came from: `file` (categorical) and `line`.
    """

    frame: pd.DataFrame
    target: str
    timezone: str | None
    time: tuple[str, ...] = ()
    series_id: str | tuple[str, ...] | None = None
    day_first: bool | None = None
    past_covariates: tuple[str, ...] = ()
    future_covariates: tuple[str, ...] = ()
    static_covariates: tuple[str, ...] = ()
    wide: tuple[str, ...] = ()  # the setting `target`, if each of its columns is a series
    repairs: tuple[Repair, ...] = ()

    def found(self, settings: ReadSettings) -> dict[str, Any]:
        """What was given or found. As settings, these make a few new rows read as the whole file did."""
        return {
            "target": one_or_many(self.wide) or self.target,
            "time": self.time,
            "series_id": self.series_id,
            "day_first": self.day_first,
            # A zone that came with the rows sets the calendar, also for later rows that come in another.
            "timezone": settings.timezone if self.timezone == "UTC" else self.timezone,
            "categorical_covariates": tuple(
                sorted({*settings.categorical_covariates, *categorical(self.frame)})
            ),
        }
