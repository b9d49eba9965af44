"""The rows of `Windows` that batches are gathered from."""

from dataclasses import dataclass, replace

import numpy as np

from forecast_pipeline.series import calendar
from forecast_pipeline.series.layout import Layout
from forecast_pipeline.series.windows import Windows


@dataclass(frozen=True)
class ModelRows:
    """NumPy, so that workers receive plain bytes."""

    layout: Layout
    target: np.ndarray  # (rows,)
    covariates: np.ndarray  # (rows, past + future)
    clock: np.ndarray  # (rows, 3)
    issued: np.ndarray | None  # (rows, horizon, future)
    unfiltered: np.ndarray | None  # (rows,)

    @classmethod
    def of(cls, windows: Windows) -> "ModelRows":
        """In the columns' own units."""
        clock, inputs = calendar.phases(windows.local), windows.inputs
        return cls(windows.layout, inputs[:, 0], inputs[:, 1:], clock, windows.issued, windows.unfiltered)


def scaled_rows(windows: Windows, offsets: np.ndarray, scales: np.ndarray) -> ModelRows:
    """In single precision, for training on any device. `offsets` and `scales` are (series, columns)."""
    rows, layout = ModelRows.of(windows), windows.layout

    def scaled(values: np.ndarray, columns: int | slice) -> np.ndarray:
        result = np.empty(values.shape, np.float32)
        for first, end, offset, scale in zip(windows.first, windows.end, offsets, scales, strict=True):
            own = slice(first - layout.context, end + layout.horizon)
            result[own] = (values[own] - offset[columns]) / scale[columns]
        return result

    return replace(
        rows,
        target=scaled(rows.target, 0),
        covariates=np.nan_to_num(scaled(rows.covariates, slice(1, None))),  # NaN before a first reading
        issued=None if rows.issued is None else scaled(rows.issued, slice(1 + layout.past, None)),
        unfiltered=None,
    )
