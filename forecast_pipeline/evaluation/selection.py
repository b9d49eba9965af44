"""Which members the champion has, and with what weights. It reads validation forecasts alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from forecast_pipeline.evaluation.blend import Member
from forecast_pipeline.evaluation.metrics import Truth
from forecast_pipeline.evaluation.own_limits import Limits
from forecast_pipeline.evaluation.weights import NEAR_BEST, choose_weights
from forecast_pipeline.forecasters import FORECASTERS
from forecast_pipeline.models.distribution import Forecast
from forecast_pipeline.series.origins import independent_horizons
from forecast_pipeline.series.windows import Windows

# A costly model is judged on few origins, and against a blend that was tuned on those very rows.
NEAR_BLEND = 0.25
SO_FAR = ""


@dataclass(frozen=True)
class Forecasts:
    """One model's, from the origins that it could afford."""

    origins: np.ndarray
    forecast: Forecast

    @classmethod
    def joined(cls, parts: Sequence["Forecasts"]) -> "Forecasts":
        order = np.argsort(origins := np.concatenate([part.origins for part in parts]))
        return cls(origins[order], Forecast.joined([part.forecast for part in parts])[order])

    def at(self, origins: np.ndarray) -> Forecast:
        return self.forecast[np.searchsorted(self.origins, origins)]


@dataclass(frozen=True)
class Selection:
    windows: Windows
    origins: np.ndarray  # all validation origins
    truth: Truth
    limits: Limits
    forecasts: Mapping[str, Forecasts]

    def errors(self, point: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Scaled, in time order, and 0 where they do not count."""
        rows = np.searchsorted(self.origins, origins)
        truth = self.truth.at(rows)
        errors = np.where(np.isnan(truth.actual), 0, truth.scaled_errors(self.limits[rows].clip(point)))
        return errors[np.argsort(self.windows.times[origins], kind="stable")]

    def members(self, entered: Sequence[Member], blend: bool = True) -> tuple[Member, ...]:
        """Those that forecast the most origins are blended first, and each costlier kind meets that blend."""
        names = [member.name for member in entered if self.forecasts[member.name].forecast.finite.all()]
        evidence = independent_horizons(self.windows, self.origins).sum()
        # What was tuned on these rows looks better on them than it is, and the more so the fewer they are.
        flattery = {own.name: 1 + FORECASTERS[own.forecaster].choices / evidence for own in entered}
        weights: dict[str, float] = {}
        spreads: dict[str, float] = {}
        for count in sorted({len(self.forecasts[name].origins) for name in names}, reverse=True):
            group = [name for name in names if len(self.forecasts[name].origins) == count]
            origins = self.forecasts[group[0]].origins
            points = {name: self.forecasts[name].at(origins).point for name in group}
            if weights:
                so_far = np.sum([w * self.forecasts[n].at(origins).point for n, w in weights.items()], axis=0)
                points = {SO_FAR: so_far} | points
                flattery[SO_FAR] = sum(weight * flattery[name] for name, weight in weights.items())
            errors = {name: flattery[name] * self.errors(point, origins) for name, point in points.items()}
            horizons = independent_horizons(self.windows, origins).sum()
            chosen = choose_weights(errors, horizons, blend, NEAR_BLEND if weights else NEAR_BEST)
            holders = [name for name in group if self.forecasts[name].forecast.quantiles is not None]
            holders += [SO_FAR] * bool(spreads)
            shares = {name: chosen[name] for name in holders if name in chosen}
            if holders and not shares and blend and any(errors[name].any() for name in chosen):
                # A model that loses on the point can still say how wide the interval is.
                shares = {min(holders, key=lambda name: np.square(errors[name]).sum()): 1.0}
            weights, spreads = _spelt_out(chosen, weights), _spelt_out(shares, spreads)
        return tuple(
            replace(member, weight=weights.get(member.name, 0.0), spread=spreads.get(member.name, 0.0))
            for member in entered
            if member.name in weights | spreads
        )


def _spelt_out(shares: Mapping[str, float], so_far: Mapping[str, float]) -> dict[str, float]:
    parts = {name: shares.get(SO_FAR, 0) * share for name, share in so_far.items()} | dict(shares)
    return {name: part / sum(shares.values()) for name, part in parts.items() if part and name != SO_FAR}
