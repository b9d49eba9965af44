"""What a source holds, typed but not yet on a grid."""

from dataclasses import dataclass

import pandas as pd

from forecast_pipeline.series.clean_series import Repair


@dataclass(frozen=True)
class RawSeries:
    """The needed columns of a source, in the source's order.

    `frame` has the columns of `CleanSeries.frame`, with rows that may be unsorted, repeated or absent,
    and two more that say where a row came from: `file` (categorical) and `line`.

    `time`, `series_id` and `day_first` record what was given or found. Passed back as settings, they
    make a few new rows read as the whole file did.
    """

    frame: pd.DataFrame
    target: str
    timezone: str | None
    time: tuple[str, ...] = ()
    series_id: str | None = None
    day_first: bool | None = None
    past_covariates: tuple[str, ...] = ()
    future_covariates: tuple[str, ...] = ()
    repairs: tuple[Repair, ...] = ()
