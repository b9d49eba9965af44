"""Dropouts and spikes. A reading is judged by those before it alone, so the newest is judged like any other.

Whether a leap is a spike or a new level shows only later. Its first readings are therefore set aside, and
if it lasts, the rest are believed.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

FEWEST_READINGS = 24  # before these, nothing is known to be unusual
LONGEST_SPIKE = 2
BEYOND_RANGE = 0.5  # a spike lies this share of the recent range outside it,
LEAP = 5.0  # and is this many of the largest recent changes away from the reading before,
LEAST_LEAP = 0.25  # and this share of it, because the changes of a growing series grow too
RARE_ZEROS = 0.1


def from_recent(
    values: np.ndarray, cycle: int, measure: Callable[[np.ndarray], tuple[float, ...]]
) -> np.ndarray:
    """(measures, values): `measure` of the readings before each; NaN while they are too few.

    It is renewed a block at a time, because a rolling quantile would take longer than the forecast.
    """
    found = np.full((len(measure(np.zeros(FEWEST_READINGS))), len(values)), np.nan)
    start, memory = FEWEST_READINGS, max(400, 4 * cycle)
    while start < len(values):
        stop = start + min(start, memory) // 4
        found[:, start:stop] = np.array(measure(values[max(0, start - memory) : start]))[:, None]
        start = stop
    return found


def nearly_largest(values: np.ndarray, per_spike: int = 1) -> float:
    """The largest but for what earlier spikes may have left: one reading in a hundred, and at least two."""
    place = len(values) - 1 - per_spike * max(2, len(values) // 100)
    return float(np.partition(values, place)[place])


def find_bad(values: np.ndarray, explained: np.ndarray, season: int, cycle: int) -> np.ndarray:
    """Which of one series' values are dropouts or spikes. Those that are `explained` never are."""
    rows = np.flatnonzero(~np.isnan(values) & ~explained)
    readings = values[rows]
    low, high, leap, never_zero = from_recent(readings, cycle, partial(_limits, cycle=cycle))
    leap = np.maximum(leap, LEAST_LEAP * np.abs(np.roll(readings, 1)))
    outside = (readings < low) | (readings > high)

    zero = readings == 0
    began = np.arange(len(rows)) - np.maximum(_age(zero) - 1, 0)  # a run of zeros is judged by its first
    usual_zero = np.r_[np.zeros(cycle, dtype=bool), values == 0][rows] & (cycle > 1)
    bad = zero & ((never_zero == 1) & ~usual_zero)[began]
    believed = 0  # a leap that lasted is not judged again
    for start in np.flatnonzero(outside & ~bad & (np.abs(np.diff(readings, prepend=0)) > leap)).tolist():
        # Across a gap or from a bad reading, a leap says nothing.
        if start < believed or bad[start - 1] or rows[start] - rows[start - 1] > 1 + LONGEST_SPIKE:
            continue
        # A peak that came a season before as well, such as December's, is part of the pattern.
        earlier = values[[rows[start] - lag for lag in (season, cycle) if 1 < lag <= rows[start]]]
        if (np.abs(earlier - readings[start]) < abs(readings[start] - readings[start - 1]) / 2).any():
            continue
        run = slice(start, start + LONGEST_SPIKE)
        away = outside[run] & (np.abs(readings[run] - readings[start - 1]) > leap[start])
        bad[run] |= np.logical_and.accumulate(away)
        believed = run.stop + 1 if away.all() else start + 1
    found = np.zeros(len(values), dtype=bool)
    found[rows] = bad
    return found


def _limits(recent: np.ndarray, cycle: int) -> tuple[float, ...]:
    """The range and the leap beyond which a reading is a spike, and whether a zero is a dropout."""
    low, high = -nearly_largest(-recent), nearly_largest(recent)
    change = nearly_largest(np.abs(np.diff(recent)), per_spike=2)
    rest = np.sort(recent[recent != 0])
    never_zero = False
    if len(rest) > (1 - RARE_ZEROS) * len(recent):
        # Calm winds and small counts thin out toward zero. A load ends well above it.
        lowest, lower = rest[len(rest) // 200], rest[len(rest) // 10]
        never_zero = lowest > 2 * (lower - lowest + (lowest % 1 == 0 and lower % 1 == 0))
    # A series that mostly stands still, such as rare sales, gives no measure of what is too much.
    margin = BEYOND_RANGE * (high - low) if (np.diff(recent) != 0).mean() > 0.5 else np.inf
    doubt = max(1, 2 * cycle / len(recent))  # a first Monday is no spike
    return low - doubt * margin, high + doubt * margin, doubt * LEAP * change, never_zero


def has_stopped(values: np.ndarray, bad: np.ndarray, season: int) -> np.ndarray:
    """Where a dropout has lasted so long that the zeros are real: a plant is down, or a product has ended."""
    zero = bad & (values == 0)
    return zero & (_age(zero | np.isnan(values)) > max(LONGEST_SPIKE + 1, season // 4))


def _age(marked: np.ndarray) -> np.ndarray:
    """How many rows in a row are marked, up to each."""
    rows = np.arange(len(marked))
    return rows - np.maximum.accumulate(np.where(marked, -1, rows))


def estimated(values: np.ndarray, bad: np.ndarray, season: int, cycle: int) -> np.ndarray:
    """The first bad values of a run become the one before plus that time's usual change; the rest, NaN."""
    values = np.where(bad, np.nan, values)
    lags = np.unique([season, cycle, 2 * cycle, 3 * cycle, 4 * cycle])
    for row in np.flatnonzero(bad & (_age(bad) <= LONGEST_SPIKE)):
        earlier = row - lags[(lags < row) & (lags > 1)]
        changes = values[earlier] - values[earlier - 1]
        changes = changes[~np.isnan(changes)]
        values[row] = values[row - 1] + (np.median(changes) if len(changes) else 0)
    return values
