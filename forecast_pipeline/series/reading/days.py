"""Dates without a clock, whose times of day are the names of columns, or the order of the rows."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.grid import as_times, on_clock
from forecast_pipeline.series.messages import note
from forecast_pipeline.series.reading.dates import PERIODS_A_DAY, Stamps, clock_times
from forecast_pipeline.series.reading.table import Table
from forecast_pipeline.series.reading.time_columns import part_of, words
from forecast_pipeline.series.step import DAY, usual

_CLOCK = r"(?i)(\d{1,2}:\d\d(?::\d\d)?(?: ?[ap]m\b)?|\b\d{1,2} ?[ap]m\b)"
_NUMBERED = re.compile(r"(\D*?) ?(\d{1,3}) ?h?")


@dataclass(frozen=True)
class Readings:
    """One entry for each value of the target."""

    rows: np.ndarray  # of the table
    values: np.ndarray
    stamps: Stamps


def clock_columns(table: Table) -> dict[str, int]:
    """In time order, the columns that are named after times of day, with their microseconds from midnight."""
    names = pd.Series(list(table.columns), dtype="str")
    clocks = names.str.extract(_CLOCK)[0].dropna()
    if len(clocks) < 3:
        return _numbered_columns(table)
    times = clock_times(clocks)[0].astype(np.int64)
    # A day may run from 00:30 to 00:00, or from 06:00 to 05:00.
    wrapped = times + DAY * np.append(0, np.diff(times) < 0).cumsum()
    times = wrapped if np.ptp(wrapped) < DAY else times
    # One hour may repeat. More repeats are several quantities.
    if times.min() < 0 or len(times) > 1.05 * len(set(times)):
        return {}
    return dict(sorted(zip(names[clocks.index], times.tolist(), strict=True), key=lambda pair: pair[1]))


def _numbered_columns(table: Table) -> dict[str, int]:
    """As in a time column, hour 1 is 01:00 and period 1 begins at midnight."""
    numbers, hours = {}, True
    for name in table.columns:
        if match := _NUMBERED.fullmatch(words(name)):
            part = {"": "hour", "h": "hour", "p": "period", "q": "period"}.get(match[1]) or part_of(match[1])
            if part in ("hour", "period"):
                numbers[name], hours = int(match[2]), hours and part == "hour"
    count = next((n for n in PERIODS_A_DAY if n <= len(numbers) <= 1.05 * n), 0)
    first = min(numbers.values(), default=0)
    if not count or first > 1 or set(numbers.values()) != set(range(first, first + len(numbers))):
        return {}
    skipped = 0 if hours and count == 24 else first
    return {
        name: (numbers[name] - skipped) * DAY // count for name in sorted(numbers, key=numbers.__getitem__)
    }


def are_dates(times: np.ndarray | None) -> bool:
    if times is None or times.dtype.kind != "M":
        return False
    return not (times[~np.isnat(times)].view(np.int64) % DAY).any()


def from_columns(
    values: np.ndarray, clocks: dict[str, int], dates: Stamps, timezone: str | None, repairs: list[Repair]
) -> Readings:
    """`values` are (days, clocks)."""
    times = np.array(list(clocks.values()))
    rows, clock, values = (
        np.repeat(range(len(values)), len(times)),
        np.tile(times, len(values)),
        values.ravel(),
    )
    filled, step = ~np.isnan(values), usual(np.diff(times))
    changed, elapsed = _clock_changes(dates.wall[rows], rows, filled, step, times[0], timezone)
    # The columns of the repeated hour are empty on all other days.
    spare = np.tile(pd.Index(times).duplicated() | (times >= times[0] + DAY), len(dates.wall))
    first, *_, last = clocks
    note(repairs, "day_rows", len(dates.wall), f"Each row is a day, from column {first!r} to {last!r}.")
    return _readings(rows, values, dates, np.where(changed, elapsed, clock), filled | ~(spare | changed))


def rows_a_date(dates: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, int]:
    """A number for each series and date, and how many rows nearly all of those have; 0 if that varies."""
    groups = pd.factorize(pd.factorize(dates)[0] * (int(series.max()) + 2) + series)[0]
    sizes = np.bincount(groups)
    count = usual(sizes[groups])
    return groups, count if (sizes[groups] == count).mean() >= 0.6 else 0


def from_order(
    table: Table,
    values: np.ndarray,
    dates: Stamps,
    series: np.ndarray,
    timezone: str | None,
    repairs: list[Repair],
) -> Readings | None:
    """If every date has a row for each hour, half hour or the like, and they stand together."""
    if (dates.wall[1:] > dates.wall[:-1]).all() or not are_dates(dates.wall):
        return None
    groups, count = rows_a_date(dates.wall, series)
    if count not in PERIODS_A_DAY:
        return None
    days = pd.Series(dates.wall).groupby(series)
    if (back := (days.diff() < pd.Timedelta(0)).to_numpy()).any():
        raise UserError(
            f"{table.name} has {count} rows a date and no time of day, so their order must give it, but "
            f"{table.where(np.argmax(back))} is earlier than the row above. Put the oldest row first, or add "
            "the time of day."
        )
    rank, size, step = pd.Series(groups).groupby(groups).cumcount(), np.bincount(groups)[groups], DAY // count
    opens, closes = (dates.wall == days.transform(edge).to_numpy() for edge in ("min", "max"))
    changed, elapsed = _clock_changes(dates.wall, groups, np.ones(len(groups), bool), step, 0, timezone)
    # A series may begin and end within a day. In between, nothing says which rows a short day lacks.
    clock = np.where(changed, elapsed, (rank + np.where(opens, count - size, 0)) * step)
    placed = changed | (size == count) | ((opens | closes) & (size < count)) | np.isnat(dates.wall)
    note(repairs, "rows_a_date", len(groups), f"The {count} rows of a date are its times of day, from 00:00.")
    detail = (
        f"Dates without {count} rows were dropped, first {table.where(np.argmin(placed))}. If the clocks "
        "change on them, set `timezone`."
    )
    note(repairs, "uneven_dates", (~placed).sum(), detail)
    return _readings(np.arange(len(groups)), values, dates, clock, placed)


def _clock_changes(
    dates: np.ndarray, groups: np.ndarray, filled: np.ndarray, step: int, start: int, timezone: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Which values fill a day of 23 or 25 hours exactly, and their times of day if they do."""
    if timezone is None:
        return np.zeros(len(dates), bool), np.zeros(len(dates), np.int64)
    opens, closes = (
        on_clock(pd.DatetimeIndex(dates + np.timedelta64(days, "D")), timezone).asi8 for days in (0, 1)
    )
    changed = (closes - opens != DAY) & (np.bincount(groups, filled)[groups] * step == closes - opens)
    elapsed = opens + start + (pd.Series(filled).groupby(groups).cumsum().to_numpy() - 1) * step
    return changed, as_times(np.where(changed, elapsed, 0), timezone).tz_localize(None).asi8 - dates.view(
        "i8"
    )


def _readings(
    rows: np.ndarray, values: np.ndarray, dates: Stamps, clock: np.ndarray, kept: np.ndarray
) -> Readings:
    rows = rows[kept]
    # A midnight's offset does not hold all day, so a zone that is known replaces it.
    offset = None if dates.offset is None or dates.zone else dates.offset[rows]
    wall = dates.wall[rows] + clock[kept].astype("m8[us]")
    return Readings(rows, values[kept], Stamps(wall, offset, dates.zone, dates.order))
