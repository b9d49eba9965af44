"""Scalers, one per series and column, fitted on the rows a model may see."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from forecast_pipeline.schema import setting

ScalerKind = Literal["minmax", "zscore", "window"]


@dataclass(frozen=True, kw_only=True)
class ScaleSettings:
    scaler: ScalerKind = setting("window", "`window` is a z-score, then another of each look-back window.")


def fit_scaler(column: np.ndarray, lengths: np.ndarray, kind: ScalerKind) -> np.ndarray:
    """(2, lengths): the offset and the scale of the column's first so many values. NaN does not count."""
    measured = ~np.isnan(column[: lengths.max()])
    values, counts = column[: len(measured)][measured], np.append(0, measured.cumsum())[lengths]
    if not len(values):
        return np.repeat([[0.0], [1.0]], len(lengths), axis=1)
    last = np.maximum(counts, 1) - 1
    offset = np.minimum.accumulate(values)[last]
    scale = span = np.maximum.accumulate(values)[last] - offset
    if kind != "minmax":
        moved = values - values[0]  # so that a high level costs the squares no precision
        mean, square = moved.cumsum()[last] / (last + 1), (moved**2).cumsum()[last] / (last + 1)
        offset, scale = values[0] + mean, np.sqrt(np.maximum(square - mean**2, 0))
    scale = np.where(span > 0, scale, abs(values[0]) or 1.0)
    return np.where(counts > 0, [offset, scale], [[0.0], [1.0]])
