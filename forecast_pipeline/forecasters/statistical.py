"""Exponential smoothing and the theta method, for daily and slower series. Both start anew at each cutoff."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from forecast_pipeline.forecasters.base import Forecaster, Stateless
from forecast_pipeline.forecasters.smoothing import FEWEST_VALUES, ets, theta
from forecast_pipeline.models.distribution import Forecast
from forecast_pipeline.series import calendar
from forecast_pipeline.series.layout import Layout
from forecast_pipeline.series.origins import thin
from forecast_pipeline.series.windows import Windows

if TYPE_CHECKING:
    from forecast_pipeline.models.anchor import Inputs
    from forecast_pipeline.models.training import Training

FITTED_SERIES, FITTED_VALUES = 9, 1500
UNSMOOTHED = (0.5, 0.01, 0.01, 0.9)  # level, trend, season and damping, where nothing could be fitted


class _EachHistory:
    """A predictor that is given one series' values at a time."""

    @abstractmethod
    def continued(self, values: np.ndarray, season: int, horizon: int) -> np.ndarray: ...

    def predict(self, inputs: "Inputs") -> Forecast:
        layout, windows = inputs.layout, inputs.windows
        ages = inputs.origins - windows.first[windows.series_of(inputs.origins)]
        point = np.repeat(inputs.history[:, -1:], layout.horizon, axis=1)
        for row, (history, age) in enumerate(zip(inputs.history, ages, strict=True)):
            if _can_learn(values := history[-age:]):
                point[row] = self.continued(values, _season(values, layout), layout.horizon)
        return Forecast(point)


def _can_learn(values: np.ndarray) -> bool:
    return len(values) >= FEWEST_VALUES and np.ptp(values) > 0


def _season(values: np.ndarray, layout: Layout) -> int:
    return layout.season if len(values) >= max(2 * layout.season, layout.season + FEWEST_VALUES) else 1


def _daily_or_slower(windows: Windows) -> bool:
    return windows.frequency is not None and calendar.step_length(windows.frequency) >= calendar.DAY


class Theta(_EachHistory, Stateless):
    """The theta method: smoothing with half the trend, on seasonally adjusted values."""

    version = 2

    def suits(self, windows: Windows) -> bool:
        return _daily_or_slower(windows)

    def cost(self, windows: Windows) -> float:
        return 0.004

    def continued(self, values: np.ndarray, season: int, horizon: int) -> np.ndarray:
        size = np.abs(values).max()
        return size * theta(values / size, season, horizon)


class Ets(Forecaster):
    """Exponential smoothing with a damped trend, in the form that has the lowest AICc."""

    def suits(self, windows: Windows) -> bool:
        return _daily_or_slower(windows)

    def cost(self, windows: Windows) -> float:
        return 0.002

    def fit(self, training: "Training") -> "Smoothing":
        """A panel shares the most frequent form, and its median parameters, among a few of its series."""
        windows, found = training.windows, []
        trained = np.flatnonzero(training.stops - windows.first >= FEWEST_VALUES)
        with warnings.catch_warnings(action="ignore"):
            for series in thin(trained, FITTED_SERIES):
                values = windows.inputs[windows.first[series] : training.stops[series], 0][-FITTED_VALUES:]
                if _can_learn(values):
                    found.append(_best_smoothing(values, _season(values, windows.layout)))
        if not found:
            return Smoothing(False, False, UNSMOOTHED)
        forms = [(own.seasonal, own.multiplicative) for own in found]
        form = max(forms, key=forms.count)
        parameters = [own.parameters for own, its in zip(found, forms, strict=True) if its == form]
        return Smoothing(*form, tuple(np.median(parameters, axis=0)))

    def load(self, folder: Path, layout: Layout) -> "Smoothing":
        seasonal, multiplicative, *parameters = np.loadtxt(folder / "smoothing.txt")
        return Smoothing(bool(seasonal), bool(multiplicative), tuple(parameters))


@dataclass(frozen=True)
class Smoothing(_EachHistory):
    seasonal: bool
    multiplicative: bool
    parameters: tuple[float, ...]

    def continued(self, values: np.ndarray, season: int, horizon: int) -> np.ndarray:
        season = season if self.seasonal else 1
        return ets(values, season, self.multiplicative and values.min() > 0, self.parameters, horizon)

    def save(self, folder: Path) -> None:
        np.savetxt(folder / "smoothing.txt", [self.seasonal, self.multiplicative, *self.parameters])


def _ets(values: np.ndarray, season: int, multiplicative: bool) -> Any:
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    kind = "mul" if multiplicative else "add"
    seasonal = {"seasonal": kind, "seasonal_periods": season} if season > 1 else {}
    return ETSModel(values, kind, "add", damped_trend=True, initialization_method="heuristic", **seasonal)


def _best_smoothing(values: np.ndarray, season: int) -> Smoothing:
    forms = [
        (period, factor) for period in sorted({1, season}) for factor in sorted({False, values.min() > 0})
    ]
    fits = {form: _ets(values, *form).fit(disp=False) for form in forms}
    period, factor = best = min(forms, key=lambda form: np.nan_to_num(fits[form].aicc, nan=np.inf))
    parameters = fits[best].params if period > 1 else np.insert(fits[best].params, 2, 0.0)
    return Smoothing(period > 1, bool(factor), tuple(parameters))
