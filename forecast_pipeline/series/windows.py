"""All series in one set of arrays, from which windows are gathered by index.

Each series has `layout.context` rows of padding before it and `layout.horizon` rows after its last
measurement, so every window, the real forecast's included, is a plain slice. A window is named by its
*origin*, the first row it forecasts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from forecast_pipeline.series import calendar
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.layout import Layout


@dataclass(frozen=True)
class Windows:
    layout: Layout
    ids: tuple[str, ...]
    frequency: str | None
    timezone: str | None
    first: np.ndarray  # (series,) the row of the first measurement
    last: np.ndarray  # (series,) the row of the last
    end: np.ndarray  # (series,) the origin of the real forecast: the next row, unless readings are overdue
    times: np.ndarray  # (rows,) microseconds since 1970, or row numbers without a time column
    local: np.ndarray  # (rows,) the same on the wall clock
    actual: np.ndarray  # (rows,) the target as measured, NaN elsewhere
    # (rows,) what models learn from: `actual` without bad readings and `level`; of a meter, the increments
    trusted: np.ndarray
    inputs: np.ndarray  # (rows, target + past + future) `trusted` and the covariates, repaired and filled
    future_given: np.ndarray  # (rows, future) whether the file gave it; after `end`, or the weather file
    # (rows, horizon, future) the weather as known at each origin; NaN where the value in `inputs` counts
    issued: np.ndarray | None = None
    # (rows,) where `inputs` hold a filtered target, the one with only its gaps filled
    unfiltered: np.ndarray | None = None
    stopped: np.ndarray | None = None  # (rows,) whether the series has stood at zero for long
    level: np.ndarray | None = None  # (rows,) the sum of its large shifts so far
    # (rows,) a meter's reading, estimated where it is missing or false; NaN for other series
    reading: np.ndarray | None = None
    resets: np.ndarray | None = None  # (rows,) how often meters have been reset up to each
    issue_day: np.ndarray | None = None  # (rows,) day-ahead, the local day of issue with each as the cutoff
    # (series,) the first test row, where validation windows are cut off at it for lack of whole ones
    border: np.ndarray | None = None
    closed: np.ndarray | None = None  # (rows,) whether the series lacks this time, which others have
    compare_with: tuple[str, ...] = ()
    compared: np.ndarray | None = None  # (rows, compare_with) the user's own forecasts, which no model reads
    repairs: tuple[Repair, ...] = ()

    def series_of(self, origins: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.first, origins, side="right") - 1

    def leads(self, origins: np.ndarray) -> np.ndarray:
        """(origins, horizon): the rows that each origin forecasts."""
        return origins[:, None] + np.arange(self.layout.horizon)

    def delivered(self, origins: np.ndarray) -> np.ndarray:
        """(origins, horizon): the leads that users get. Day-ahead, those of the next open day."""
        leads = self.leads(origins)
        wanted = np.ones(leads.shape, dtype=bool) if self.closed is None else ~self.closed[leads]
        if self.issue_day is None:
            return wanted
        days = self.local[leads] // calendar.DAY
        wanted &= days > self.issue_day[origins - 1, None]
        return wanted & (days == np.take_along_axis(days, wanted.argmax(axis=1, keepdims=True), axis=1))

    def followed(self, origins: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """(origins, horizon): `actual` at the leads, but not past the `border`, or past a meter's reset.

        With `values` to learn or choose by, those, and not around a shift of level either, until two seasons
        have shown its new shape.
        """
        leads = self.leads(origins)
        found = (self.actual if values is None else values)[leads]
        if values is not None and self.level is not None:
            found[self.level[leads] != self.level[origins - 1 - 2 * self.layout.season, None]] = np.nan
        if self.resets is not None:
            found[self.resets[leads] > self.resets[origins - 1, None]] = np.nan
        if self.border is not None:
            border = self.border[self.series_of(origins), None]
            found[(origins[:, None] < border) & (leads >= border)] = np.nan
        return found

    def scored(self, origins: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """(origins, horizon): what `followed`, at the leads that are delivered."""
        return np.where(self.delivered(origins), self.followed(origins, values), np.nan)

    @cached_property
    def believed(self) -> np.ndarray:
        """`actual` without its bad readings. One of those would decide any choice, and widen any interval."""
        return np.where(np.isnan(self.trusted), np.nan, self.actual)

    @cached_property
    def _negatives(self) -> np.ndarray:
        return np.append(0, (self.trusted + (0 if self.level is None else self.level) < 0).cumsum())

    def was_negative(self, origins: np.ndarray) -> np.ndarray:
        """(origins,) whether its series had been, or a meter had fallen."""
        return self._negatives[origins] > self._negatives[self.first[self.series_of(origins)]]

    def meter_start(self, origins: np.ndarray) -> np.ndarray:
        """(origins,) the reading at the cutoff; NaN for a series that is no meter."""
        return np.full(len(origins), np.nan) if self.reading is None else self.reading[origins - 1]

    def as_measured(self, origins: np.ndarray, point: np.ndarray) -> np.ndarray:
        """A forecast of `trusted`, (origins, horizon), as one of `actual`: a meter's increments add up."""
        if self.stopped is None or self.level is None:
            return point
        point = np.where(self.stopped[origins - 1, None], 0, point + self.level[origins - 1, None])
        start = self.meter_start(origins)[:, None]
        increments = np.where(self.was_negative(origins)[:, None], point, point.clip(0))
        return np.where(np.isnan(start), point, start + increments.cumsum(axis=1))

    def rows_after(self, time: int) -> np.ndarray:
        """Per series, the first row later than `time`."""
        return self.first + [
            np.searchsorted(self.times[first:end], time, side="right")
            for first, end in zip(self.first, self.end, strict=True)
        ]

    def stamps(self, rows: np.ndarray) -> pd.Index:
        """The times of `rows`, typed as the user's were."""
        if self.frequency is None:
            return pd.Index(self.times[rows])
        stamps = pd.DatetimeIndex(self.times[rows].view("datetime64[us]"))
        return stamps if self.timezone is None else stamps.tz_localize("UTC").tz_convert(self.timezone)
