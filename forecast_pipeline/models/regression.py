"""A linear model of the whole horizon, solved in closed form."""

import copy
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from forecast_pipeline.models.batches import Batch
from forecast_pipeline.models.features import Features, first_guess
from forecast_pipeline.models.ridge import Coefficients, Ridge
from forecast_pipeline.series.layout import Layout

PENALTIES = (1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0)
HUBER_WIDTH = 1.5


class Regression(nn.Module):
    """The last value plus a regression: the mean of one ridge solution for each of `decays`.

    The penalty on a lag grows with its age to the power of the decay, so old lags count only where the
    data insists. Windows that fit badly, such as holidays and faults, are weighted down as in Huber's loss.
    """

    shared: Tensor
    per_lead: Tensor
    intercept: Tensor

    def __init__(
        self,
        layout: Layout,
        features: Callable[[Batch, Layout], Features],
        lags: int,
        decays: tuple[int, ...],
    ) -> None:
        super().__init__()
        self.layout, self._features, self._lags, self._decays = layout, features, lags, decays
        blank = self.features(Batch.blank(layout))
        self.register_buffer("shared", torch.zeros(blank.shared.shape[1], layout.horizon))
        self.register_buffer("per_lead", torch.zeros(blank.per_lead.shape[1:]))
        self.register_buffer("intercept", torch.zeros(layout.horizon))

    def features(self, batch: Batch) -> Features:
        return self._features(batch, self.layout)

    def forward(self, batch: Batch) -> Tensor:
        change = Coefficients(self.shared, self.per_lead, self.intercept).predict(self.features(batch))
        return first_guess(batch, self.layout) + change

    def tune(self, train: tuple[Features, Tensor], valid: tuple[Features, Tensor]) -> tuple[float, ...]:
        """Fit with each decay's best penalty on `valid`. Both pair features with the target's change."""
        ridge = self._robust_ridge(*train)

        def error(decay: int, penalty: float) -> float:
            predicted = self._solve(ridge, decay, penalty, quick=True).predict(valid[0])
            return float((predicted - valid[1]).square().nanmean())

        penalties = tuple(min(PENALTIES, key=partial(error, decay)) for decay in self._decays)
        self._settle(ridge, penalties)
        return penalties

    def fit(self, train: tuple[Features, Tensor], penalties: tuple[float, ...]) -> None:
        self._settle(self._robust_ridge(*train), penalties)

    def refitted(
        self, train: tuple[Features, Tensor], kept: Tensor, penalties: tuple[float, ...]
    ) -> "Regression":
        """A copy fitted to some of this one's windows. It borrows their weights and missing targets."""
        features, change, other = (
            Features(*(part[kept] for part in train[0])),
            train[1][kept],
            copy.deepcopy(self),
        )
        own = Coefficients(self.shared.double(), self.per_lead.double(), self.intercept.double()).predict(
            features
        )
        other._settle(
            Ridge(features, change.where(~change.isnan(), own), self._weights(own - change)), penalties
        )
        return other

    def _settle(self, ridge: Ridge, penalties: tuple[float, ...]) -> None:
        solutions = [self._solve(ridge, *pair) for pair in zip(self._decays, penalties, strict=True)]
        self.shared, self.per_lead, self.intercept = (
            torch.stack(parts).mean(dim=0).float().contiguous() for parts in zip(*solutions, strict=True)
        )

    def _robust_ridge(self, features: Features, change: Tensor) -> Ridge:
        plain = Ridge(features, change, torch.ones(len(change), dtype=change.dtype))
        first = self._solve(plain, self._decays[0], 1e-3, quick=True)
        del plain
        return Ridge(features, change, self._weights(first.predict(features) - change))

    def _weights(self, errors: Tensor) -> Tensor:
        # A lone lead's error says little about its window, so short horizons get a wider band.
        width = HUBER_WIDTH * (1 + 2 / self.layout.horizon)
        errors = errors.square().nanmean(dim=1).sqrt() + 1e-9
        return (width * torch.maximum(errors.median(), 0.7 * errors.mean()) / errors).clamp(max=1)

    def _solve(self, ridge: Ridge, decay: int, penalty: float, *, quick: bool = False) -> Coefficients:
        penalties = torch.full((len(self.shared),), penalty, dtype=torch.float64)
        penalties[: self._lags] *= (torch.arange(self._lags, 0, -1) / 24) ** decay
        return ridge.solve(penalties + 1e-10, penalty, quick=quick)
