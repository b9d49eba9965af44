"""Dropouts and spikes. A reading is judged by those before it alone, so the newest is judged like any other.

Whether a leap is a spike or a new level shows only later. Its first readings are therefore set aside, and
if it lasts, the rest are believed. Models are spared a large step: they go on at the old level, and the
shift is added to their forecasts.
"""

from collections.abc import Callable

import numpy as np

from forecast_pipeline.series.repair import fill_gaps

FEWEST_READINGS = 24  # before these, nothing is known to be unusual
LONGEST_SPIKE = 2
OFF_SEASON = 2.5  # in the largest recent differences from the season before
LEAP = 5.0  # a spike is this many of the largest recent changes away from the reading before,
LEAST_LEAP = 0.25  # and this share of it, because the changes of a growing series grow too
RARE_ZEROS = 0.1
SHIFT = 2.0  # in least departures of a spike, because a smaller one is often a peak that will fade


def from_recent(
    values: np.ndarray, cycle: int, measure: Callable[[np.ndarray], tuple[float, ...]]
) -> np.ndarray:
    """(measures, values): `measure` of the readings before each; NaN while they are too few.

    It is renewed a block at a time, because a rolling quantile would take longer than the forecast.
    """
    found = np.full((len(measure(np.zeros(FEWEST_READINGS))), len(values)), np.nan)
    start, memory = FEWEST_READINGS, _memory(cycle)
    while start < len(values):
        stop = start + min(start, memory) // 4
        found[:, start:stop] = np.array(measure(values[max(0, start - memory) : start]))[:, None]
        start = stop
    return found


def nearly_largest(values: np.ndarray, per_spike: int = 1) -> float:
    """The largest but for what earlier spikes may have left: one reading in a hundred, and at least two."""
    place = len(values) - 1 - per_spike * max(2, len(values) // 100)
    return float(np.partition(values, place)[place])


def judge(
    values: np.ndarray, explained: np.ndarray, season: int, cycle: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which of one series' values are dropouts or spikes, and by how much its level has shifted up to each.

    Those that are `explained` are neither.
    """
    rows, memory = np.flatnonzero(~np.isnan(values) & ~explained), _memory(cycle)
    raw = values[rows]
    readings, shifts, zero = raw.copy(), np.zeros(len(raw)), raw == 0  # `readings` lose each shift
    leap, never_zero = from_recent(raw, cycle, _limits)
    doubt = np.maximum(1, 2 * cycle / np.arange(1, len(rows) + 1))  # a first Monday is no spike
    leap = np.maximum(doubt * leap, LEAST_LEAP * np.abs(np.roll(raw, 1)))

    began = np.arange(len(rows)) - np.maximum(_age(zero) - 1, 0)  # a run of zeros is judged by its first
    usual_zero = np.r_[np.zeros(cycle, dtype=bool), values == 0][rows] & (cycle > 1)
    bad = zero & ((never_zero == 1) & ~usual_zero)[began]
    for start in np.flatnonzero(~bad & (np.abs(np.diff(raw, prepend=0)) > leap)).tolist():
        # Across a gap or from a bad reading, a leap says nothing.
        if bad[start - 1] or rows[start] - rows[start - 1] > 1 + LONGEST_SPIKE:
            continue
        # A peak that came a season before as well, such as December's, is part of the pattern.
        earlier = values[[rows[start] - lag for lag in (season, cycle) if 1 < lag <= rows[start]]]
        if (np.abs(earlier - raw[start]) < abs(raw[start] - raw[start - 1]) / 2).any():
            continue
        recent, later = readings[max(0, start - memory) : start], readings[start : start + memory]
        off, usual = _departure(recent, later, rows[start - len(recent) : start + len(later)], season)
        away = (np.abs(off) > doubt[start] * usual) & (np.abs(later - recent[-1]) > leap[start])
        away = np.logical_and.accumulate(away[: LONGEST_SPIKE + 1])
        bad[start : start + LONGEST_SPIKE] |= away[:LONGEST_SPIKE]

        shift = later[0] - recent[-1] - _usual_change(values, rows[start], season, cycle)
        if away.sum() > LONGEST_SPIKE and abs(shift) > SHIFT * usual and (recent == 0).mean() < RARE_ZEROS:
            # It ends if the readings soon come back, as a price does after a few hours.
            back = np.flatnonzero((np.abs(off) < usual / 2) & ~zero[start : start + memory])
            shifted = slice(start + LONGEST_SPIKE, start + back[0] if len(back) else None)
            readings[shifted] -= shift
            shifts[shifted] += shift

    found, level = np.zeros(len(values), dtype=bool), np.full(len(values), np.nan)
    found[rows], level[0], level[rows] = bad, 0, shifts
    return found, fill_gaps(level)


def _departure(
    recent: np.ndarray, later: np.ndarray, rows: np.ndarray, season: int
) -> tuple[np.ndarray, float]:
    """How far the later readings are from what the recent ones suggest, and how far is too far.

    They suggest the middle of their range, or a last season that repeats closely. `rows` are of both.
    """
    low, high = -nearly_largest(-recent), nearly_largest(recent)
    if (
        season > 1
        and len(recent) >= season + FEWEST_READINGS
        and (np.diff(rows[: len(recent)]) == 1)[-season:].all()
    ):
        usual = OFF_SEASON * nearly_largest(np.abs(recent[season:] - recent[:-season]), per_spike=2)
        if usual < high - low:
            ahead = rows[len(recent) :] - rows[len(recent) - 1] - 1
            return later - recent[-season:][ahead % season], usual
    return later - (low + high) / 2, high - low


def _limits(recent: np.ndarray) -> tuple[float, float]:
    """The leap beyond which a reading may be a spike, and whether a zero is a dropout."""
    changes, rest = np.abs(np.diff(recent)), np.sort(recent[recent != 0])
    never_zero = False
    if len(rest) > (1 - RARE_ZEROS) * len(recent):
        # Calm winds and small counts thin out toward zero. A load ends well above it.
        lowest, lower = rest[len(rest) // 200], rest[len(rest) // 10]
        never_zero = lowest > 2 * (lower - lowest + (lowest % 1 == 0 and lower % 1 == 0))
    # A series that mostly stands still, such as rare sales, gives no measure of what is too much.
    return LEAP * nearly_largest(changes, per_spike=2) if (changes > 0).mean() > 0.5 else np.inf, never_zero


def _usual_change(values: np.ndarray, row: int, season: int, cycle: int) -> float:
    lags = np.unique([season, cycle, 2 * cycle, 3 * cycle, 4 * cycle])
    earlier = row - lags[(lags < row) & (lags > 1)]
    changes = values[earlier] - values[earlier - 1]
    return float(np.nanmedian(changes)) if np.isfinite(changes).any() else 0.0


def _memory(cycle: int) -> int:
    """How many readings count as recent."""
    return max(400, 4 * cycle)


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
    for row in np.flatnonzero(bad & (_age(bad) <= LONGEST_SPIKE)).tolist():
        values[row] = values[row - 1] + _usual_change(values, row, season, cycle)
    return values
