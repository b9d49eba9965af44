"""What a forecaster answers: a point and, if it has them, quantiles at fixed probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from forecast_pipeline.errors import UserError

QUANTILES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MEDIAN = QUANTILES.index(0.5)
NORMAL = np.array([NormalDist().inv_cdf(p) for p in QUANTILES])
MASSES = np.diff([0, *np.convolve(QUANTILES, [0.5, 0.5], "valid"), 1])  # `quantiles @ MASSES` is the mean


@dataclass(frozen=True)
class Forecast:
    point: np.ndarray  # (origins, horizon), in the target's unit
    quantiles: np.ndarray | None = None  # (origins, horizon, QUANTILES)

    def __getitem__(self, rows: np.ndarray) -> "Forecast":
        return Forecast(self.point[rows], None if self.quantiles is None else self.quantiles[rows])

    @classmethod
    def joined(cls, parts: Sequence["Forecast"]) -> "Forecast":
        quantiles = [part.quantiles for part in parts if part.quantiles is not None]
        return cls(
            np.concatenate([part.point for part in parts]), np.concatenate(quantiles) if quantiles else None
        )

    @property
    def finite(self) -> np.ndarray:
        """(origins,)"""
        values = self.point if self.quantiles is None else self.point + self.quantiles.sum(axis=2)
        return np.isfinite(values).all(axis=1)

    def checked(self, name: str, origins: int, horizon: int) -> "Forecast":
        shapes = {"point": (origins, horizon), "quantiles": (origins, horizon, len(QUANTILES))}
        for part, shape in shapes.items():
            if (values := getattr(self, part)) is not None and np.shape(values) != shape:
                raise UserError(
                    f"The {part} of the forecaster {name!r} has the shape {np.shape(values)}, not {shape}."
                )
        return Forecast(
            np.asarray(self.point, float), None if self.quantiles is None else np.sort(self.quantiles)
        )
