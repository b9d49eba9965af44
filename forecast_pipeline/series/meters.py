"""Cumulative meters, which are forecast by their increments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forecast_pipeline.series.bad_readings import from_recent, nearly_largest
from forecast_pipeline.series.repair import fill_gaps

FEWEST_RISES = 12
RISES_PER_FALL = 20
BREAK = 20  # no meter moves by this many of its largest increments in one step


@dataclass(frozen=True)
class Meter:
    """One value for each row of a series."""

    increments: np.ndarray  # per step; NaN at the first reading, at a false one and at a restart
    false: np.ndarray  # a dropout or a spike, or a reset that the next reading has yet to confirm
    restarts: np.ndarray  # the first reading that is believed after a reset


def is_meter(values: np.ndarray, season: int) -> bool:
    """Judged by the earliest readings, which are training rows, so that later ones change nothing."""
    readings = values[~np.isnan(values)]
    readings = readings[: min(max(200, 4 * season), len(readings) // 2)]
    readings = readings[readings != 0]  # dropouts
    changes = np.diff(readings)
    rises, falls = (changes > 0).sum(), (changes < 0).sum()
    # A counter that starts again every day is a seasonal series, whose resets can be forecast.
    rarely_falls = falls <= max(1, len(readings) // (2 * season))
    return bool(rises >= max(FEWEST_RISES, RISES_PER_FALL * falls) and rarely_falls and readings.min() > 0)


def are_meters(names: Sequence[str], cumulative: bool | tuple[str, ...] | None) -> np.ndarray:
    """By the setting `cumulative`."""
    if isinstance(cumulative, tuple):
        return np.isin(names, cumulative)
    return np.full(len(names), bool(cumulative))


def counted_on(readings: np.ndarray, increments: np.ndarray) -> np.ndarray:
    """The readings, with each missing one estimated from the last and the increments since."""
    total = increments.cumsum()
    return np.where(np.isnan(readings), fill_gaps(readings - total) + total, readings)


def read_meter(values: np.ndarray, cycle: int) -> Meter:
    """Each row is judged by those up to it."""
    rows = np.flatnonzero(~np.isnan(values))
    readings = values[rows]
    rates = np.r_[0, np.diff(readings) / np.diff(rows)]
    (usual,) = from_recent(np.abs(rates), cycle, lambda recent: (nearly_largest(recent, per_spike=2),))
    limit = np.where(usual > 0, BREAK * usual, np.inf)
    breaks = (np.abs(rates) > limit) | (readings < np.r_[0, readings[:-1]] / 2)

    false, restarts = np.zeros((2, len(values)), dtype=bool)
    row = 0
    for start in np.flatnonzero(breaks[1:]) + 1:
        if start <= row:
            continue
        for row in range(start, len(rows)):
            rise = (readings[row] - readings[start - 1]) / (rows[row] - rows[start - 1])
            if row > start and 0 <= rise <= limit[start]:
                break  # back where it was
            counts_on = 0 < rates[row] <= limit[start] and row > start
            if counts_on or 0 < readings[row] <= 2 * usual[start]:
                restarts[rows[row]] = True
                break
            false[rows[row]] = True

    rows = rows[~false[rows]]
    increments = np.full(len(values), np.nan)
    increments[rows[1:]] = np.diff(values[rows]) / np.diff(rows)
    increments[restarts] = np.nan
    return Meter(increments, false, restarts)
