"""The data model: one or many series on a regular time grid."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.calendar import calendar_seasons
from forecast_pipeline.series.open_times import OpenTimes


@dataclass(frozen=True)
class Repair:
    """One kind of change made to the user's rows, and how often."""

    kind: str
    count: int
    detail: str


def categorical(frame: pd.DataFrame) -> list[str]:
    """The names of the covariates that are categories."""
    return [
        name.partition(":")[2] for name, kind in frame.dtypes.items() if ":" in name and kind == "category"
    ]


@dataclass(frozen=True)
class CleanSeries:
    """Series on a regular grid. The target is never filled in: a value that was not measured is NaN.

    `frame` is sorted by series, then time, and has a row for every open step from a series' first measured
    target to its last. Later rows stay only while they carry a known-future covariate. Its columns:

    - `unique_id`: categorical of str. A lone series is named after its target.
    - `ds`: datetime64[us], in `timezone` if the times have a zone (UTC if they only have offsets);
      int64 row numbers from 0 if there is no time column.
    - `local`: the wall-clock time of `ds`, without a zone. Absent if there is no time column.
    - `y`: the target, float64.
    - `past:<name>`, `static:<name>` and `future:<name>`: the covariates, float64 or categorical.
    - `compared:<name>`: the columns of `compare_with`.
    - `repaired`, `bad`, `stopped` and `level`, if any series needs them: what models read in place of `y`
      (of a meter, its increments); where that is an estimate or a gap, because the reading was set aside;
      where those readings are a lasting run of zeros; and the shift that was taken out of `repaired`.
    - `reading` and `restart`, if any series is a meter: `y` without a meter's false readings, and where
      it counts on from a reset.
    """

    frame: pd.DataFrame
    target: str
    frequency: str | None
    timezone: str | None
    past_covariates: tuple[str, ...] = ()
    future_covariates: tuple[str, ...] = ()
    repairs: tuple[Repair, ...] = ()
    open_times: OpenTimes = ()
    series_open_times: Mapping[str, OpenTimes] = field(default_factory=dict)  # of those that have fewer
    cumulative: bool | tuple[str, ...] = False  # whether all series are meters, or those that are
    longest_hole: int = 0  # in a future covariate, that does not count as missing
    static_covariates: tuple[str, ...] = ()

    def named(self, role: str) -> tuple[str, ...]:
        """The user's names of the columns with this prefix."""
        return tuple(name.partition(":")[2] for name in self.frame if name.startswith(f"{role}:"))

    def require_compared(self) -> None:
        """A forecast goes on without a column of `compare_with`. What is to score it must not."""
        for repair in self.repairs:
            if repair.kind == "not_compared":
                raise UserError(repair.detail)

    @property
    def seasons(self) -> tuple[int, int]:
        """As `calendar_seasons`."""
        if self.frequency is None:
            return 1, 0
        return calendar_seasons(self.frequency, self.open_times, int(self.frame["local"].array.asi8[0]))

    @property
    def trusted(self) -> np.ndarray:
        """For each row, the value that models may learn from, or NaN."""
        frame = self.frame
        return (frame["repaired"].mask(frame["bad"]) if "bad" in frame else frame["y"]).to_numpy()
