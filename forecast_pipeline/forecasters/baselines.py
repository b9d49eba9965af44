"""What every other model must beat. The two linear models are solved with the anchor, which holds them."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from forecast_pipeline.forecasters.base import Stateless
from forecast_pipeline.models.distribution import Forecast

if TYPE_CHECKING:
    from torch import Tensor

    from forecast_pipeline.models.anchor import Inputs, Scaled


class Baseline(Stateless):
    exportable = True

    @abstractmethod
    def traced(self, scaled: "Scaled") -> "Tensor": ...

    def predict(self, inputs: "Inputs") -> Forecast:
        return inputs.forecast(self.traced(inputs.scaled)[..., None])


class Naive(Baseline):
    """The last value."""

    def traced(self, scaled: "Scaled") -> "Tensor":
        from forecast_pipeline.models.features import repeated

        return repeated(scaled.batch, 1, scaled.anchor.layout.horizon)


class SeasonalNaive(Baseline):
    """The last season."""

    def traced(self, scaled: "Scaled") -> "Tensor":
        return scaled.guides[..., 2]


class Linear(Baseline):
    """Ridge regression on lags, the calendar and the covariates."""

    def traced(self, scaled: "Scaled") -> "Tensor":
        return scaled.guides[..., 0]


class SeasonalProfile(Baseline):
    """Ridge regression on the typical courses of recent cycles."""

    def traced(self, scaled: "Scaled") -> "Tensor":
        return scaled.guides[..., 1]
