"""Scaled arrays on a device, and the batches gathered from them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from forecast_pipeline.series import calendar
from forecast_pipeline.series.layout import Layout
from forecast_pipeline.series.scale import Scaler, fit_scaler
from forecast_pipeline.series.windows import Windows


class Batch(NamedTuple):
    target: Tensor  # (batch, context)
    covariates: Tensor  # (batch, covariate context, past + future), up to the cutoff
    ahead: Tensor  # (batch, horizon, future)
    clock: Tensor  # (batch, horizon, 3): the share gone of the day, the week and the year

    @classmethod
    def blank(cls, layout: Layout, size: int = 1) -> "Batch":
        return cls(
            torch.zeros(size, layout.context),
            torch.zeros(size, layout.covariate_context, layout.past + layout.future),
            torch.zeros(size, layout.horizon, layout.future),
            torch.zeros(size, layout.horizon, 3),
        )


@dataclass(frozen=True)
class ScaledRows:
    """The rows of `Windows` as a model sees them. NumPy, so that workers receive plain bytes."""

    layout: Layout
    target: np.ndarray  # (rows,)
    covariates: np.ndarray  # (rows, past + future)
    clock: np.ndarray  # (rows, 3)
    issued: np.ndarray | None  # (rows, horizon, future)


def scaler_for(windows: Windows, stops: np.ndarray) -> Scaler:
    """Fitted on each series' rows before its stop. A series with none is only ever forecast from its end."""
    stops = np.where(stops > windows.first, stops, windows.end)
    blocks = (
        np.column_stack([windows.actual[first:stop], windows.inputs[first:stop, 1:]])
        for first, stop in zip(windows.first, stops, strict=True)
    )
    return fit_scaler(blocks, windows.layout.inputs.scaler)


def scale_rows(windows: Windows, scaler: Scaler) -> ScaledRows:
    layout = windows.layout
    scaled = np.empty(windows.inputs.shape, np.float32)
    issued = None if windows.issued is None else np.empty_like(windows.issued)
    future = slice(1 + layout.past, None)
    for first, end, offset, scale in zip(windows.first, windows.end, scaler.offset, scaler.scale, strict=True):
        rows = slice(first - layout.context, end + layout.horizon)
        scaled[rows] = (windows.inputs[rows] - offset) / scale
        if issued is not None and windows.issued is not None:
            issued[rows] = (windows.issued[rows] - offset[future]) / scale[future]
    # What is still NaN is a covariate before its first reading.
    covariates = np.nan_to_num(scaled[:, 1:])
    return ScaledRows(layout, scaled[:, 0].copy(), covariates, calendar.phases(windows.local), issued)


class Batches:
    """Gathers windows by origin from arrays that stay on the device."""

    def __init__(self, rows: ScaledRows, device: str = "cpu", lookback: int | None = None) -> None:
        layout = rows.layout
        self._context = lookback or layout.context
        self._covariate_context = lookback or layout.covariate_context
        covariates = torch.as_tensor(rows.covariates, device=device)
        # Each `unfold` is a view with one window per row, and copies nothing.
        self._target = torch.as_tensor(rows.target, device=device).unfold(0, self._context, 1)
        self._covariates = covariates.unfold(0, self._covariate_context, 1).mT
        self._ahead = covariates[:, layout.past :].unfold(0, layout.horizon, 1).mT
        self._clock = torch.as_tensor(rows.clock, device=device).unfold(0, layout.horizon, 1).mT
        self._issued = None if rows.issued is None else torch.as_tensor(rows.issued, device=device)

    def __getitem__(self, origins: Tensor) -> Batch:
        ahead = self._ahead[origins]
        if self._issued is not None:
            issued = self._issued[origins]
            ahead = torch.where(issued.isnan(), ahead, issued)
        return Batch(
            self._target[origins - self._context],
            self._covariates[origins - self._covariate_context],
            ahead,
            self._clock[origins],
        )
