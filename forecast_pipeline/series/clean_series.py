"""The data model: one or many series on a regular time grid."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Repair:
    """One kind of change made to the user's rows, and how often."""

    kind: str
    count: int
    detail: str


@dataclass(frozen=True)
class CleanSeries:
    """Series on a regular grid. Nothing is filled in: a value that was not measured is NaN.

    `frame` is sorted by series, then time, and has a row for every step from a series' first measured
    target to its last. Later rows stay only while they carry a known-future covariate. Its columns:

    - `unique_id`: categorical of str. A lone series is named after its target.
    - `ds`: datetime64[us], in `timezone` if the times have a zone (UTC if they only have offsets);
      int64 row numbers from 0 if there is no time column.
    - `local`: the wall-clock time of `ds`, without a zone. Absent if there is no time column.
    - `y`: the target, float64.
    - `past:<name>` and `future:<name>`: the covariates, float64, in the order of the settings.
    """

    frame: pd.DataFrame
    target: str
    frequency: str | None
    timezone: str | None
    past_covariates: tuple[str, ...] = ()
    future_covariates: tuple[str, ...] = ()
    repairs: tuple[Repair, ...] = ()
