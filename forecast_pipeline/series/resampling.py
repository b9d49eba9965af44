"""Aggregate rows to a coarser step without letting any value be known early.

A bucket is stamped with the last step that it holds. So the hour stamped 10:00 holds 9:15 to 10:00, and
the day made from hourly rows holds one calendar day and is stamped 23:00.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.messages import note
from forecast_pipeline.series.open_times import find_open_times, open_steps_until, week_of_steps
from forecast_pipeline.series.placing import instants
from forecast_pipeline.series.rows import Rows, totals
from forecast_pipeline.series.step import DAY, HOUR, SECOND, Step, midnights, step_of, usual

_PERIOD_ENDS = {
    "M": "ME",
    "MS": "ME",
    "Q": "QE",
    "QS": "QE",
    "Y": "YE",
    "YS": "YE",
    "H": "h",
    "T": "min",
    "d": "D",
}


def coarse_step(alias: str) -> Step:
    """The step that `resample` names. Months, quarters and years are stamped at their end."""
    unit = alias.lstrip("0123456789")
    try:
        step = step_of(alias.removesuffix(unit) + _PERIOD_ENDS.get(unit, unit))
    except ValueError:
        step = None
    if (
        step is None
        or step.unit in ("business_day", "half_month")
        or (step.unit == "month" and not step.month_end)
    ):
        raise UserError(f'`resample` {alias!r} is not a step such as "15min", "h", "D", "W" or "ME".')
    return step


def resample(
    rows: Rows, fine: Step, coarse: Step, by: str, timezone: str | None, repairs: list[Repair]
) -> Rows:
    """One row a bucket. The target and its forecasts are aggregated `by` mean or sum."""
    if fine.length > 1.01 * coarse.length:
        raise UserError(
            f"`resample` {coarse.alias!r} is finer than the rows, which are {fine.alias!r} apart."
        )
    opens, closes, previous, local = _buckets(rows, fine, coarse, timezone)
    starts = np.append(True, ~rows.continues | (closes[1:] != closes[:-1]))
    groups = np.cumsum(starts) - 1
    if open_times := find_open_times(rows.local[rows.measured], fine):
        week = week_of_steps(rows.local[0], fine, open_times)
        low, at, high = (open_steps_until(times, week) for times in (previous, rows.local, local))
        expected, room_before, room_after = high - low, at - low, high - at
    elif fine.unit == "fixed":
        phase = usual(rows.time % fine.size)
        expected = (closes - phase) // fine.size - (opens - phase) // fine.size
        # Irregular rows may have been coming faster of late, and then the next is due sooner.
        pace = np.minimum(
            fine.size, np.append(fine.size, np.where(rows.continues, np.diff(rows.time), fine.size))
        )
        room_before, room_after = (rows.time - opens) / fine.size, (closes - rows.time) / pace
    else:
        low, at, high = (fine.count(times) for times in (previous, rows.local, local))
        expected = (high - at) // fine.size + (at - low - 1) // fine.size + 1
        room_before, room_after = (at - low) / fine.size, (high - at) / fine.size

    values = {}
    for name, column in rows.values.items():
        sums, counts = totals(groups, column)
        partial = _unfinished(rows, column, groups, room_before > 1.1, room_after > 0.9)
        if name == "y":
            note(
                repairs,
                "partial_buckets",
                partial.sum(),
                "First and last buckets that the rows cover only in part were dropped.",
            )
        if by == "sum" and (name == "y" or name.startswith("compared:")):
            holed = (counts > 0) & (counts < expected[starts]) & ~partial
            detail = "Sums over buckets with a missing value are missing."
            note(repairs, "incomplete_sums", holed.sum() * (name == "y"), detail)
            values[name] = np.where(partial | holed, np.nan, sums)
        else:
            values[name] = np.where(partial, np.nan, rows.typical(name, groups))
    note(
        repairs,
        "resampled",
        len(rows),
        f"Rows {fine.alias!r} apart were aggregated to {coarse.alias!r} by {by}.",
    )
    return replace(rows[starts], time=closes[starts], local=local[starts], values=values)


def _buckets(rows: Rows, fine: Step, coarse: Step, timezone: str | None) -> tuple[np.ndarray, ...]:
    """The stamps of the bucket before each row's and of its own: as instants, then on the wall clock."""
    offset = rows.local - rows.time
    if coarse.unit == "fixed":
        local = -(-rows.local // coarse.size) * coarse.size
        previous = local - coarse.size
        if coarse.size <= HOUR:
            return local - offset - coarse.size, local - offset, previous, local
    else:
        counts = coarse.count(rows.local if fine.unit == "fixed" else midnights(rows.local))
        anchor = to_offset(coarse.alias).rollforward(pd.Timestamp(0)).as_unit("us").asm8.view(np.int64)
        counts = counts + (coarse.count(np.array([anchor])) - counts) % coarse.size
        clock = (rows.local % DAY).max()
        if fine.unit == "fixed":
            # The day's last step, even if no row has reached it yet. Irregular rows may come until its end.
            regular = DAY % fine.size == 0 and np.ptp(rows.local % fine.size) == 0
            clock = max(clock, DAY - (fine.size - clock % fine.size if regular else SECOND))
        local, previous = coarse.time(counts) + clock, coarse.time(counts - coarse.size) + clock

    # With offsets alone, a bucket opens at the offset of its first row and closes at that of its last.
    starts = np.append(True, ~rows.continues | (local[1:] != local[:-1]))
    groups, first = np.cumsum(starts) - 1, np.flatnonzero(starts)
    last = np.append(first[1:], len(rows)) - 1
    opens = instants(previous[first], offset[first], fine, timezone)
    return opens[groups], instants(local[first], offset[last], fine, timezone)[groups], previous, local


def _unfinished(
    rows: Rows, column: np.ndarray, groups: np.ndarray, late: np.ndarray, early: np.ndarray
) -> np.ndarray:
    """The buckets in which a series' values begin `late` or end `early`."""
    known = np.flatnonzero(~np.isnan(column))
    partial = np.zeros(groups[-1] + 1, dtype=bool)
    if len(known):
        changes = np.diff(rows.series[known]) != 0
        first, last = known[np.append(True, changes)], known[np.append(changes, True)]
        partial[groups[first[late[first]]]] = True
        partial[groups[last[early[last]]]] = True
    return partial
