"""What every family of models offers. Its modules import their libraries only when they work."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from forecast_pipeline.models.distribution import Forecast
from forecast_pipeline.progress import counted
from forecast_pipeline.series.layout import Layout
from forecast_pipeline.series.windows import Windows

if TYPE_CHECKING:
    from torch import Tensor

    from forecast_pipeline.models.anchor import Anchor, Inputs, Scaled
    from forecast_pipeline.models.training import Training


class Unavailable(Exception):
    """A forecaster cannot work on this machine now. The others go on without it."""


class Predictor(Protocol):
    """A forecaster after fitting."""

    def predict(self, inputs: "Inputs") -> Forecast: ...
    def save(self, folder: Path) -> None: ...


@runtime_checkable
class Traceable(Protocol):
    """The predictor of an `exportable` forecaster."""

    def traced(self, scaled: "Scaled") -> "Tensor":
        """The scaled point forecast, in torch operations alone."""


@dataclass(frozen=True)
class Forecaster(ABC):
    """A method with its settings: a frozen dataclass whose fields JSON can hold."""

    version: ClassVar[int] = 1  # raise it when the same settings would give other forecasts
    shared: ClassVar[tuple[str, ...]] = ()  # fields that take the dataset's setting of the same name
    exportable: ClassVar[bool] = False
    choices: ClassVar[float] = 0.0  # roughly how many free parameters are chosen on the validation rows

    @abstractmethod
    def fit(self, training: "Training") -> Predictor: ...

    @abstractmethod
    def load(self, folder: Path, layout: Layout) -> Predictor:
        """What the predictor saved there."""

    @property
    def settings(self) -> dict[str, Any]:
        """What is stored of it, and keys its cache. A field that does not compare changes no result."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.compare}

    def suits(self, windows: Windows) -> bool:
        return True

    def cost(self, windows: Windows) -> float:
        """Rough CPU seconds per origin, if they are worth counting. A costly one forecasts fewer origins."""
        return 0.0

    def prepared(self, announce: Callable[[str], None]) -> Self:
        """With whatever it starts from fetched, and identified in its settings."""
        return self

    def tuned(self, training: "Training", valid: np.ndarray) -> tuple[Self, Predictor]:
        """Fitted, with the settings that the validation origins chose for every later fit."""
        return self, self.fit(training)


class Stateless(Forecaster):
    """One that learns nothing of its own, and so is its own predictor."""

    def fit(self, training: "Training") -> Self:
        return self

    def load(self, folder: Path, layout: Layout) -> Self:
        return self

    @abstractmethod
    def predict(self, inputs: "Inputs") -> Forecast: ...

    def save(self, folder: Path) -> None:
        return


def forecast_all(
    predictors: Mapping[str, Predictor], anchor: "Anchor", windows: Windows, origins: np.ndarray
) -> dict[str, Forecast]:
    """Each predictor's forecasts of the target as it is measured. One that is unavailable gives NaN."""
    import torch

    parts: dict[str, list[Forecast]] = {name: [] for name in predictors}
    with torch.no_grad():
        batches = math.ceil(len(origins) / anchor.batch_size)
        for inputs in counted(anchor.inputs(windows, origins), "forecasting", batches, "batch"):
            for name, predictor in predictors.items():
                try:
                    forecast = predictor.predict(inputs)
                except Unavailable:
                    forecast = Forecast(np.full((len(inputs.origins), windows.layout.horizon), np.nan))
                parts[name].append(forecast.checked(name, len(inputs.origins), windows.layout.horizon))
    return {name: _as_measured(Forecast.joined(own), windows, origins) for name, own in parts.items()}


def _as_measured(forecast: Forecast, windows: Windows, origins: np.ndarray) -> Forecast:
    point = windows.as_measured(origins, forecast.point)
    if point is forecast.point:
        return forecast
    moved = (point - forecast.point)[..., None]
    return Forecast(point, None if forecast.quantiles is None else forecast.quantiles + moved)
