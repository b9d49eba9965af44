"""Every model's test forecasts, and how any two of them compare."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from forecast_pipeline.evaluation.significance import LEVEL, Spans, Test, diebold_mariano
from forecast_pipeline.series.windows import Windows

ROUNDING = 2e-6  # in standard deviations of the series


@dataclass(frozen=True)
class Comparison:
    model: str
    rival: str
    gain: (
        float  # the share by which the model's error is lower; negative if higher, -inf if the rival is exact
    )
    test: Test | None  # None if the test rows are too few, or the errors are the same

    @property
    def significant(self) -> bool:
        return self.test is not None and self.test.p < LEVEL


@dataclass(frozen=True)
class Backtest:
    """Forecasts are fetched one at a time, so memory does not grow with the number of models."""

    windows: Windows
    origins: np.ndarray
    unit: np.ndarray  # (series,) the divisor that makes a panel's series weigh alike
    column: Callable[[str], np.ndarray]  # of `tables.prediction_table`
    only: np.ndarray | None = None  # (origins, horizon): the values that count, if not all do
    _losses: dict[str, np.ndarray] = field(default_factory=dict, init=False)

    @cached_property
    def actual(self) -> np.ndarray:
        """(origins, horizon); NaN where it does not count."""
        actual = self.windows.scored(self.origins)
        return actual if self.only is None else np.where(self.only, actual, np.nan)

    @cached_property
    def counted(self) -> np.ndarray:
        return ~np.isnan(self.actual)

    @cached_property
    def series(self) -> np.ndarray:
        return self.windows.series_of(self.origins)

    def forecast(self, name: str) -> np.ndarray:
        """A model's forecasts or an end of an interval, shaped like `actual`."""
        values = np.full(self.actual.shape, np.nan)
        values[self.counted] = self.column(name)
        return values

    def where_given(self, *names: str) -> "Backtest":
        """Of the values that all these forecast. Only a column of `compare_with` can lack any."""
        lacking = [np.isnan(self.forecast(name)) for name in names if np.isnan(self.losses(name)).any()]
        if not lacking:
            return self
        given = ~np.logical_or.reduce(lacking)
        return replace(self, column=lambda name: self.forecast(name)[given], only=given)

    def errors(self, name: str) -> np.ndarray:
        """Forecast less actual, scaled in a panel, and 0 where it does not count."""
        return np.where(self.counted, self.forecast(name) - self.actual, 0) / self.unit[self.series, None]

    def losses(self, name: str) -> np.ndarray:
        """(origins,) the sum of squared errors."""
        if name not in self._losses:
            self._losses[name] = np.square(self.errors(name)).sum(axis=1)
        return self._losses[name]

    def rmse(self, name: str) -> float:
        own = self.where_given(name)
        return float(np.sqrt(own.losses(name).sum() / own._spans.values.sum()))

    @cached_property
    def rounding(self) -> float:
        """The error that single precision leaves. Models work on scaled values, so a high level adds none."""
        spread = float(np.nanstd(self.windows.actual)) if len(self.unit) == 1 else 1.0
        constant = np.nanmin(self.windows.actual) == np.nanmax(self.windows.actual)
        return ROUNDING * (1.0 if constant else spread)

    def is_exact(self, name: str) -> bool:
        return self.rmse(name) <= self.rounding

    def compare(self, model: str, rival: str) -> Comparison:
        """On the values that both forecast."""
        if (shared := self.where_given(model, rival)) is not self:
            return (
                shared.compare(model, rival) if shared.counted.any() else Comparison(model, rival, 0.0, None)
            )
        own, other = self.rmse(model), self.rmse(rival)
        if own == other or (self.is_exact(model) and self.is_exact(rival)):
            return Comparison(model, rival, 0.0, None)
        differences = (self.losses(model) - self.losses(rival))[self.counted.any(axis=1)]
        gain = -np.inf if self.is_exact(rival) else 1 - own / other
        return Comparison(model, rival, gain, diebold_mariano(differences, self._spans))

    @cached_property
    def _spans(self) -> Spans:
        """Of the origins that hold a scored value. Day-ahead, one whose day was not measured holds none."""
        kept = self.counted.any(axis=1)
        counted, origins, times = self.counted[kept], self.origins[kept], self.windows.times
        first, last = counted.argmax(axis=1), counted.shape[1] - 1 - counted[:, ::-1].argmax(axis=1)
        return Spans(
            self.series[kept],
            times[origins - 1],
            times[origins + first],
            times[origins + last],
            counted.sum(1),
        )
