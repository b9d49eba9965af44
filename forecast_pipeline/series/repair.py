"""Repairs to a model's inputs. Each value depends only on rows at or before its own."""

import numpy as np
import pandas as pd

SPIKE_WINDOW = 5  # a longer median trails a steep morning so far that it looks like a spike
USUAL_WINDOW = 500
QUARTILE_TO_DEVIATION = 1 / 1.15  # of the size of normal noise


def fill_gaps(values: np.ndarray, season: int = 1) -> np.ndarray:
    """Hold the last reading; once a gap is an eighth of a season old, repeat the season before it."""
    measured = ~np.isnan(values)
    if measured.all():
        return values
    rows = np.arange(len(values))
    last = np.maximum.accumulate(np.where(measured, rows, 0))
    held = values[last]
    age = rows - last
    earlier = rows - season * -(-age // season)
    return np.where((age > season // 8) & (earlier >= 0), held[np.maximum(earlier, 0)], held)


def repair_spikes(values: np.ndarray, threshold: float) -> np.ndarray:
    """Replace values more than `threshold` robust deviations from the trailing median by that median."""
    median = median_filter(values, SPIKE_WINDOW)
    distance = np.abs(values - median)
    usual = pd.Series(distance).rolling(USUAL_WINDOW, min_periods=6 * SPIKE_WINDOW).quantile(0.75)
    deviation = QUARTILE_TO_DEVIATION * usual.to_numpy()
    return np.where((deviation > 0) & (distance > threshold * deviation), median, values)


def median_filter(values: np.ndarray, width: int) -> np.ndarray:
    return pd.Series(values).rolling(width, min_periods=1).median().to_numpy()
