"""How far off the champion was on the test rows: in all, by series and by day.

A *miss* is an absolute error. In percent, it is the sum of the misses over the sum of what was measured,
which values near zero cannot inflate. Of a meter, what was measured is what it counted since the cutoff.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from forecast_pipeline.evaluation.backtest import Backtest
from forecast_pipeline.evaluation.diagnostics import stretch_length
from forecast_pipeline.series.calendar import DAY

SUMS = ["values", "miss", "bias", "size", "held"]
FAILING = 0.65  # an 80% range that held less than this share


@dataclass(frozen=True)
class Misses:
    backtest: Backtest

    @cached_property
    def errors(self) -> np.ndarray:
        """Forecast less measured in the target's unit, one per scored value."""
        return self.backtest.column("champion") - self.backtest.actual[self.backtest.counted]

    @cached_property
    def held_where_open(self) -> float:
        """The share that the 80% range held, without values that were certain, such as solar at night."""
        low, high = self._range
        open_, actual = high > low, self.backtest.actual[self.backtest.counted]
        counted = open_ | (low != actual)
        return float(((low <= actual) & (actual <= high))[counted].mean()) if counted.any() else 1.0

    @cached_property
    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        return self.backtest.column("champion-lo-80"), self.backtest.column("champion-hi-80")

    @cached_property
    def span(self) -> int:
        return stretch_length(self.backtest)

    def day_of(self, rows: np.ndarray) -> np.ndarray:
        """When the local day of each row starts. Without a time column, a span of rows stands for a day."""
        windows = self.backtest.windows
        return windows.local[rows] // self.day_length * self.day_length

    @property
    def day_length(self) -> int:
        return self.span if self.backtest.windows.frequency is None else DAY

    @cached_property
    def by_series(self) -> pd.DataFrame:
        """Indexed by the series' number."""
        return _means(self._sums.groupby("series")[SUMS].sum())

    def beside(self, model: str) -> pd.DataFrame:
        """Per series, the mean miss of the `champion` and the `other`, on the values that both forecast."""
        backtest = self.backtest
        other = np.abs(backtest.column(model) - backtest.actual[backtest.counted])
        given = ~np.isnan(other)
        series = np.repeat(backtest.series, backtest.counted.sum(axis=1))[given]
        counts = np.bincount(series)
        misses = {"champion": np.abs(self.errors), "other": other}
        sums = pd.DataFrame({name: np.bincount(series, own[given]) for name, own in misses.items()})
        return sums[counts > 0].div(counts[counts > 0], axis=0)

    @cached_property
    def by_day(self) -> pd.DataFrame:
        """Each series' days, its worst first, with their `place` in that order."""
        days = _means(self._sums.groupby(["series", "day"])[SUMS].sum()).reset_index()
        days = days.sort_values(["series", "miss"], ascending=[True, False], kind="stable", ignore_index=True)
        return days.assign(place=days.groupby("series").cumcount())

    @cached_property
    def _sums(self) -> pd.DataFrame:
        """Per row of the data, over all the forecasts of it."""
        backtest, windows = self.backtest, self.backtest.windows
        origin, lead = np.nonzero(backtest.counted)
        rows, actual = backtest.origins[origin] + lead, backtest.actual[backtest.counted]
        start = np.nan_to_num(windows.meter_start(backtest.origins))[origin]
        held = (self._range[0] <= actual) & (actual <= self._range[1])
        terms = (None, np.abs(self.errors), self.errors, np.abs(actual - start), held)
        sums = {name: np.bincount(rows, term) for name, term in zip(SUMS, terms, strict=True)}
        scored = np.flatnonzero(sums["values"])
        keys = {"series": windows.series_of(scored), "day": self.day_of(scored)}
        return pd.DataFrame(keys | {name: values[scored] for name, values in sums.items()})


def _means(sums: pd.DataFrame) -> pd.DataFrame:
    """`share` is NaN where nothing but zeros was measured."""
    means = sums[SUMS[1:]].div(sums["values"], axis=0)
    return means.assign(values=sums["values"], share=sums["miss"] / sums["size"].where(sums["size"] > 0))


def against(own: pd.Series, other: pd.Series) -> pd.Series:
    """The change in error from `other` to `own`: 0 between two zeros, and infinite from a zero."""
    return (own / other - 1).where(own != other, 0.0)
