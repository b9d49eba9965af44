"""The time of every row, from one column or several."""

import calendar
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.reading import dates
from forecast_pipeline.series.reading.cells import is_missing, mostly
from forecast_pipeline.series.reading.dates import Stamps
from forecast_pipeline.series.reading.numbers import is_numeric, numbers
from forecast_pipeline.series.reading.table import Table, is_text, sample
from forecast_pipeline.series.reading.time_columns import (
    holds_clock,
    holds_dates,
    names_weeks,
    part_of,
    words,
)
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.series.step import regularity

_SECONDS = {"hour": 3600, "minute": 60, "second": 1}
_MONTHS = {name.lower(): str(number) for number, name in enumerate(calendar.month_abbr) if name}


def parse_times(table: Table, names: tuple[str, ...], settings: ReadSettings) -> Stamps | np.ndarray:
    """The rows' times, NaT where the cell is empty; or plain numbers if the column only counts steps."""
    if settings.time_format is not None and table.columns[names[0]].dtype.kind != "M":
        try:
            readings = [dates.from_format(_joined(table, names), settings.time_format)]
        except ValueError as error:
            raise UserError(f"`time_format` {settings.time_format!r} cannot be used: {error}") from error
    else:
        readings = _readings(table, names, settings)
    if not readings:
        if len(names) > 1:
            raise UserError(
                f"The columns {listing(names)} of {table.name} do not give a date. Name the right ones with "
                "`time`, or set `time=[]` to read the rows in order."
            )
        return _plain_numbers(table, names[0])

    stamps = _choose(table, names, readings, settings.day_first)
    unread = np.isnat(stamps.instants)
    if not unread.any():
        return stamps
    first = table.columns[names[0]]
    damaged = unread & ~(is_missing(first) if is_text(first) else first.isna().to_numpy())
    if damaged.any():
        row = np.argmax(damaged)
        cause = "is not a time that can be read" if np.isnat(stamps.wall[row]) else "has no known UTC offset"
        raise UserError(
            f"{table.where(row)}: {_joined(table, names).iloc[row]!r} in {listing(names)} {cause} (rows like "
            f"it: {damaged.sum():,}). Correct it, or check the settings `time`, `day_first` and "
            "`time_format`."
        )
    return stamps


def _joined(table: Table, names: tuple[str, ...]) -> pd.Series:
    first, *others = (table.columns[name].astype("str").fillna("") for name in names)
    return first.str.cat(others, sep=" ") if others else first


def _plain_numbers(table: Table, name: str) -> np.ndarray:
    # The user's `missing_values` are about readings: hour 0 is still a time.
    return numbers(table, name, ReadSettings(), [])


def _readings(table: Table, names: tuple[str, ...], settings: ReadSettings) -> list[Stamps]:
    if len(names) == 1:
        return _column_readings(table, names[0], part_of(names[0]) == "year")
    clocks = [name for name in names if holds_clock(table.columns[name])]
    whole = [name for name in names if name not in clocks and holds_dates(table.columns[name])]
    others = [name for name in names if name not in clocks + whole]
    parts = {part_of(name): name for name in others}
    if not whole and "year" not in parts and len(others) < 3:
        whole, others = others[:1], others[1:]
        parts = {part_of(name): name for name in others}
    if None in parts or len(parts) < len(others):
        # Names that say nothing are taken in the order year, month, day, hour, minute, second.
        parts = dict(zip([*(() if whole else ("year", "month", "day")), *_SECONDS], others, strict=False))
    if whole:
        days = _column_readings(table, whole[0], years=False)
    else:
        days = [_from_parts(table, parts)] if "year" in parts else []

    if clocks:
        clock, offset = dates.clock_times(table.columns[clocks[0]])
    else:
        clock, offset = _clock_from_parts(table, parts), None
    return [
        replace(day, wall=day.wall + clock, offset=day.offset if offset is None else offset) for day in days
    ]


def _column_readings(table: Table, name: str, years: bool) -> list[Stamps]:
    column = table.columns[name]
    if column.dtype.kind == "M":
        return [dates.from_datetimes(column)]
    if is_text(column) and (stamps := dates.from_iso(column)):
        return [stamps]
    if stamps := dates.from_weeks(column, names_weeks(name)):
        return [stamps]
    if is_text(column):
        # 2024.01 is a month, though it reads as a number.
        dotted_month = mostly(sample(column), r"\d{4}\.(?:0\d|1[0-2])") and not years
        if dotted_month or holds_dates(column) or not is_numeric(column, ReadSettings()):
            return dates.from_text(column)
    values = _plain_numbers(table, name)
    # Step 2000 is not a year, nor step 40000 a sheet's serial day.
    counter = re.fullmatch("t|(time )?(step|idx|index)", words(name)) and not (values > 1e7).any()
    stamps = None if counter else dates.from_numbers(values)
    return [] if stamps is None else [stamps]


def _from_parts(table: Table, parts: dict[str | None, str]) -> Stamps:
    def part(name: str) -> np.ndarray:
        if name not in parts:
            return np.ones(len(table))
        column = table.columns[parts[name]]
        if is_text(column) and name in ("month", "quarter"):
            column = column.str.lower().str[:3].replace(_MONTHS).str.lstrip("qm")
        return pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)

    year = part("year")
    if "week" in parts:
        weeks = pd.DataFrame({"year": year, "week": part("week")}).fillna(0).astype(int).astype("str")
        stamps = dates.from_weeks(weeks["year"] + "-w" + weeks["week"], named=True)
        return stamps or Stamps(np.full(len(table), dates.NO_TIME))
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    month = 3 * part("quarter") - 2 if "quarter" in parts and "month" not in parts else part("month")
    days = pd.to_datetime(pd.DataFrame({"year": year, "month": month, "day": part("day")}), errors="coerce")
    return Stamps(dates.from_datetimes(days).wall + ((part("day_of_year") - 1) * 86_400e6).astype("m8[us]"))


def _clock_from_parts(table: Table, parts: dict[str | None, str]) -> np.ndarray:
    seconds = np.zeros(len(table))
    if "period" in parts:
        # Markets number the equal periods of a day; the day on which the clocks go back has a few more.
        periods = _plain_numbers(table, parts["period"])
        count = next((n for n in dates.PERIODS_A_DAY if n - 1 <= np.nanmax(periods) <= 1.05 * n), np.nan)
        seconds += (periods - (np.nanmin(periods) > 0)) * 86_400 / count
    for part in _SECONDS.keys() & parts.keys():
        values = _plain_numbers(table, parts[part])
        if part == "hour" and np.nanmax(values, initial=0) >= 100:
            values = np.where(values % 100 < 60, values // 100 + values % 100 / 60, np.nan)  # 930 is 9:30.
        # Hour 24 ends a day, and hour 25 the day on which the clocks go back.
        seconds += np.where(values <= (25 if part == "hour" else 60), values, np.nan) * _SECONDS[part]
    return (np.round(seconds) * 1e6).astype("m8[us]")


def _choose(table: Table, names: tuple[str, ...], readings: list[Stamps], day_first: bool | None) -> Stamps:
    """The order of day and month that reads every row and, if several do, gives a regular grid."""
    if len(readings) == 1:
        return readings[0]
    if day_first is not None:
        return next(reading for reading in readings if reading.order == ("day" if day_first else "month"))
    failures = [np.isnat(reading.wall).sum() for reading in readings]
    readings = [reading for reading, count in zip(readings, failures, strict=True) if count == min(failures)]
    if len(readings) == 1:
        return readings[0]

    scores = [regularity(reading.wall[~np.isnat(reading.wall)]) for reading in readings]
    best = readings[np.argmax(scores)]
    for rival, score in zip(readings, scores, strict=True):
        differs = rival.wall.view(np.int64) != best.wall.view(np.int64)
        if differs.any() and score > 0.5 * max(scores):
            row = np.argmax(differs)
            one, other = (pd.Timestamp(reading.wall[row]).strftime("%d %B %Y") for reading in (best, rival))
            raise UserError(
                f"{table.where(row)}: {_joined(table, names).iloc[row]!r} may be {one} or {other}, and the "
                "other rows fit both. Set `day_first` to true or false, or give `time_format`."
            )
    # Readings that agree on every row, such as 01/01/2024, say nothing about the order.
    alike = sum(np.array_equal(reading.wall, best.wall, equal_nan=True) for reading in readings)
    return best if alike == 1 else replace(best, order=None)
