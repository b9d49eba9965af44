"""Scalers, one per series and column, fitted on the rows a model may see."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from forecast_pipeline.schema import setting

ScalerKind = Literal["minmax", "zscore", "window"]


@dataclass(frozen=True, kw_only=True)
class ScaleSettings:
    scaler: ScalerKind = setting("window", "`window` is a z-score, then another of each look-back window.")


@dataclass(frozen=True)
class Scaler:
    """`scaled = (value - offset) / scale`. Both are (series, columns), with the target in column 0."""

    offset: np.ndarray
    scale: np.ndarray


def fit_scaler(blocks: Iterable[np.ndarray], kind: ScalerKind) -> Scaler:
    """Each block is one series' (rows, columns), with NaN where nothing was measured."""
    offsets, scales = zip(
        *(np.array([_fit(column, kind) for column in block.T]).T for block in blocks), strict=True
    )
    return Scaler(np.array(offsets), np.array(scales))


def _fit(column: np.ndarray, kind: ScalerKind) -> tuple[float, float]:
    values = column[~np.isnan(column)]
    if not len(values):
        return 0.0, 1.0
    if values.min() == values.max():
        return values[0], abs(values[0]) or 1.0
    return (values.min(), np.ptp(values)) if kind == "minmax" else (values.mean(), values.std())
