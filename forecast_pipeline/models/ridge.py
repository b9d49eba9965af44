"""Ridge regression of every lead at once, with features shared by the leads and features of each."""

from typing import NamedTuple

import torch
from torch import Tensor

from forecast_pipeline.models.features import Features

MISSING_TARGET_PASSES = 12


class Coefficients(NamedTuple):
    shared: Tensor  # (features, horizon)
    per_lead: Tensor  # (horizon, features)
    intercept: Tensor  # (horizon,)

    def predict(self, features: Features) -> Tensor:
        return features.shared @ self.shared + (features.per_lead * self.per_lead).sum(dim=2) + self.intercept


class Ridge:
    """One weighted design, factorised once so that any number of penalties cost little."""

    def __init__(self, features: Features, target: Tensor, weights: Tensor) -> None:
        self._features, self._target = features, target
        self._weights = weights / weights.sum()
        self._x_mean = self._weights @ features.shared
        self._z_mean = torch.einsum("n,nhf->hf", self._weights, features.per_lead)
        self._root = self._weights.sqrt()[:, None]
        self._x = (features.shared - self._x_mean).mul_(self._root)
        self._z = (features.per_lead - self._z_mean).mul_(self._root[..., None])
        self._xx = self._x.T @ self._x
        self._xz = torch.einsum("nd,nhf->dhf", self._x, self._z)
        self._zz = torch.einsum("nhf,nhg->hfg", self._z, self._z)
        self._moments = self._moments_of(target.nan_to_num())

    def solve(self, penalties: Tensor, lead_penalty: float, *, quick: bool = False) -> Coefficients:
        """`penalties` has one entry per shared feature. `quick` counts missing targets as no change."""
        factor = torch.linalg.cholesky(self._xx + torch.diag(penalties))
        through = torch.cholesky_solve(self._xz.flatten(1), factor).reshape(self._xz.shape)
        # Eliminating the shared features leaves one small system per lead: the Schur complement.
        schur = self._zz - torch.einsum("dhf,dhg->hfg", self._xz, through)
        schur = schur + lead_penalty * torch.eye(schur.shape[-1], dtype=schur.dtype)

        def fit(mean: Tensor, xy: Tensor, zy: Tensor) -> Coefficients:
            per_lead = torch.linalg.solve(schur, zy - torch.einsum("dhf,dh->hf", through, xy))
            shared = torch.cholesky_solve(xy, factor) - (through * per_lead).sum(dim=2)
            return Coefficients(
                shared, per_lead, mean - self._x_mean @ shared - (self._z_mean * per_lead).sum(1)
            )

        coefficients = fit(*self._moments)
        missing = self._target.isnan()
        # A missing target replaced by the model's own prediction has no residual, and so no influence.
        for _ in range(MISSING_TARGET_PASSES if missing.any() and not quick else 0):
            completed = torch.where(missing, coefficients.predict(self._features), self._target)
            coefficients = fit(*self._moments_of(completed))
        return coefficients

    def _moments_of(self, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mean = self._weights @ target
        centred = (target - mean) * self._root
        return mean, self._x.T @ centred, (self._z * centred[..., None]).sum(dim=0)
