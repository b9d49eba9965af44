"""The rows of `Windows` on the scale that models work in."""

from dataclasses import dataclass

import numpy as np

from forecast_pipeline.series import calendar
from forecast_pipeline.series.layout import Layout
from forecast_pipeline.series.scale import Scaler, fit_scaler
from forecast_pipeline.series.windows import Windows


@dataclass(frozen=True)
class ScaledRows:
    """The rows of `Windows` as a model sees them. NumPy, so that workers receive plain bytes."""

    layout: Layout
    target: np.ndarray  # (rows,)
    covariates: np.ndarray  # (rows, past + future)
    clock: np.ndarray  # (rows, 3)
    issued: np.ndarray | None  # (rows, horizon, future)
    unfiltered: np.ndarray | None  # (rows,)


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
    unfiltered = None if windows.unfiltered is None else np.empty(len(scaled), np.float32)
    future = slice(1 + layout.past, None)
    for first, end, offset, scale in zip(
        windows.first, windows.end, scaler.offset, scaler.scale, strict=True
    ):
        rows = slice(first - layout.context, end + layout.horizon)
        scaled[rows] = (windows.inputs[rows] - offset) / scale
        if issued is not None and windows.issued is not None:
            issued[rows] = (windows.issued[rows] - offset[future]) / scale[future]
        if unfiltered is not None and windows.unfiltered is not None:
            unfiltered[rows] = (windows.unfiltered[rows] - offset[0]) / scale[0]
    # What is still NaN is a covariate before its first reading.
    covariates = np.nan_to_num(scaled[:, 1:])
    return ScaledRows(
        layout, scaled[:, 0].copy(), covariates, calendar.phases(windows.local), issued, unfiltered
    )
