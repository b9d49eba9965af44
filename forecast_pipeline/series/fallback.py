"""When a window is too poor for the model, so that a baseline must stand in."""

import numpy as np

from forecast_pipeline.series.windows import Windows

REASONS = (
    "",
    "the series is too short for the model",
    "over half of the look-back was not measured",
    "values of a known-future covariate are missing",
    "a covariate has no values before the cutoff",
    "the series has stood still for long, and is forecast to stay so",
)


def fallback_reasons(windows: Windows, origins: np.ndarray) -> np.ndarray:
    """For each origin an index into `REASONS`; 0 where the model can forecast."""
    layout, series = windows.layout, windows.series_of(origins)
    closed = False if windows.closed is None else windows.closed
    measured = np.r_[0, np.cumsum(~np.isnan(windows.trusted) | closed)]
    short = origins - windows.first[series] < layout.warmup
    outage = 2 * (measured[origins] - measured[origins - layout.lookback]) < layout.lookback
    # History is scored with its filled covariates. Only a real forecast can lack them altogether.
    is_real = origins == windows.end[series]
    real = origins[is_real]
    unknown, blank = np.zeros((2, len(origins)), dtype=bool)
    unknown[is_real] = (~windows.future_given[windows.leads(real)].all(axis=2) & windows.delivered(real)).any(
        1
    )
    blank[is_real] = np.isnan(windows.inputs[real - layout.season, 1:]).any(axis=1)
    stopped = False if windows.stopped is None else windows.stopped[origins - 1]
    return np.select([stopped, short, outage, unknown, blank], [5, 1, 2, 3, 4], 0)


def assumes_perfect_weather(windows: Windows, origins: np.ndarray) -> bool:
    """Whether any of these windows took a known-future covariate from the series file itself."""
    named = windows.layout.future - bool(windows.layout.inputs.holidays)
    observed = windows.future_given[windows.leads(origins), :named]
    if windows.issued is not None:
        observed &= np.isnan(windows.issued[origins, :, :named])
    return bool(observed.any())
