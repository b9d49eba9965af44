"""Chronos-2 as a contender: its zero-shot median."""

from functools import cache
from typing import Any

import numpy as np

from forecast_pipeline.errors import UserError, import_extra
from forecast_pipeline.series.windows import Windows

NAME = "chronos"


def forecast(
    model: str, context: int, windows: Windows, origins: np.ndarray, device: str = "cpu"
) -> np.ndarray:
    """(origins, horizon) in the target's unit. The model masks values that were not measured by itself."""
    starts = np.maximum(origins - context, windows.first[windows.series_of(origins)])
    histories = [windows.actual[start:origin].copy() for start, origin in zip(starts, origins, strict=True)]
    for history, origin in zip(histories, origins, strict=True):
        if np.isnan(history).all():
            history[-1] = windows.inputs[origin - 1, 0]
    medians, _ = _load(model, device).predict_quantiles(
        histories, windows.layout.horizon, quantile_levels=[0.5], batch_size=16
    )
    return np.stack([median.double().numpy().ravel() for median in medians])


@cache
def _load(model: str, device: str) -> Any:
    pipeline = import_extra("chronos", "pretrained").Chronos2Pipeline
    try:
        return pipeline.from_pretrained(model, device_map=device, use_safetensors=True)
    except (OSError, ValueError) as error:
        raise UserError(f"`pretrained` is {model!r}, which could not be loaded: {error}") from error
