"""Which columns give the time, judged by their names and cells."""

import re

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.reading.cells import CLOCK, DATE, NUMBER, mostly
from forecast_pipeline.series.reading.dates import from_datetimes, from_text
from forecast_pipeline.series.reading.table import Table, folded, is_text, sample
from forecast_pipeline.series.settings import ReadSettings

_PART_NAMES = {
    "year": "year|yr|yy|yyyy|jahr|année|annee|año|ano|年|年份",
    "quarter": "quarter|qtr|quartal|季度",
    "month": "month|mon|mo|mm|monat|mois|mes|月|月份",
    "day": "day|dy|dd|day of month|tag|jour|día|dia|日",
    "day_of_year": "doy|day of year|dayofyear",
    "hour": "hours?|hr|hh|he|hour ?(?:ending|beginning|of day)|hr end|stunde|heure|hora|时|小时",
    "minute": "minutes?|min|mn|mi|minuto|分|分钟",
    "second": "seconds?|sec|ss|秒",
}
_TIME_NAME = re.compile(
    r"ds|ts|t|dt|step|period|epoch|datenum|mess datum|(?:\w+ )?(?:date|datetime|timestamp|time stamp)(?: \w+)?"
    r"|(?:unix |utc |local |valid |date )?time(?: utc| local| step| idx| index)?|datum|zeit|uhrzeit|fecha|.*(?:日期|时间)"
)


def words(name: str) -> str:
    """A column's name in lower case, with blanks between its words and without a bracketed unit."""
    return folded(re.sub(r"[\[(].*|[_./#-]", " ", name))


def part_of(name: str) -> str | None:
    """The part of a date, such as "month", that a column's name stands for."""
    text = words(name)
    return next((part for part, names in _PART_NAMES.items() if re.fullmatch(names, text)), None)


def holds_dates(column: pd.Series) -> bool:
    if not is_text(column):
        return column.dtype.kind == "M"
    cells = sample(column)
    # 18.10.00 may be a date, but not in a column that also holds 18.00.00.
    return mostly(cells, DATE) and not cells.str.fullmatch(r"\d\d?\.00\.\d\d|00?\.\d\d\.\d\d").any()


def holds_clock(column: pd.Series) -> bool:
    return is_text(column) and mostly(sample(column), CLOCK) and not holds_dates(column)


def find_time(table: Table, settings: ReadSettings, taken: set[str]) -> tuple[str, ...]:
    """The columns that give the time, none of them among `taken`. Empty if there are none."""
    if settings.time is not None:
        given = (settings.time,) if isinstance(settings.time, str) else settings.time
        return tuple(table.find(name, "time") for name in given)

    free = {name: column for name, column in table.columns.items() if name not in taken}
    if "ds" in free:
        return ("ds",)
    # Calendar parts may be covariates as well.
    parts = {
        part_of(name): name for name in reversed(table.columns) if name in free or name != settings.target
    }
    dates = [name for name, column in free.items() if holds_dates(column)]
    clocks = [name for name, column in free.items() if name not in dates and holds_clock(column)]
    named = [name for name, column in free.items() if name not in clocks and _is_named_time(name, column)]

    if dates:
        date = [_finest(table, dates) if len(dates) > 1 else dates[0]]
    elif "year" in parts and (parts.keys() & {"month", "quarter", "day_of_year"} or not named):
        date = [parts[part] for part in _date_parts(parts)]
    else:
        date = named[:1]
    if not date:
        if clocks:
            raise UserError(
                f"Column {clocks[0]!r} of {table.name} holds times of day, but no column holds a date. Add one, "
                "name it with `time`, or set `time=[]` to read the rows in order."
            )
        return ()
    clock = clocks[:1] or [
        parts[part] for part in ("hour", "minute", "second") if part in parts and "hour" in parts
    ]
    clock = clock or [
        name for name in named if name not in date + dates and words(name) in ("time", "zeit", "uhrzeit")
    ]
    if clock and dates and (_first_reading(table.columns[date[0]]).astype(np.int64) % 86_400_000_000).any():
        return (date[0],)  # It has its own time of day.
    return (*date, *clock)


def _is_named_time(name: str, column: pd.Series) -> bool:
    if not _TIME_NAME.fullmatch(words(name)) and not (part_of(name) in ("month", "day") and is_text(column)):
        return False
    cells = sample(column)
    if is_text(column) and not mostly(cells, NUMBER):
        # Unknown notation, to be refused by name. Bare weekday or month names are only labels.
        return mostly(cells, r".*\d.*")
    if not _TIME_NAME.fullmatch(words(name)):
        return mostly(cells, r"\d{6,8}")
    # "T" is as often a temperature, and "time" a duration.
    return name != "T" and len(cells) > 0


def _date_parts(parts: dict[str | None, str]) -> list[str]:
    if "month" in parts and "day" in parts:
        return ["year", "month", "day"]
    return ["year", *[part for part in ("day_of_year", "month", "quarter") if part in parts][:1]]


def _first_reading(column: pd.Series) -> np.ndarray:
    """A sample of a column's times, good enough to compare columns by."""
    cells = sample(column)
    readings = from_text(cells) if is_text(cells) else [from_datetimes(cells)]
    return max((reading.wall[~np.isnat(reading.wall)] for reading in readings), key=len)


def _finest(table: Table, names: list[str]) -> str:
    """Among several date columns: not a constant, not the date of a timestamp, and of an interval the start."""
    counts = {name: table.columns[name].nunique() for name in names}
    finest = [name for name in names if counts[name] >= 0.9 * max(counts.values())]
    samples = {name: _first_reading(table.columns[name]) for name in finest}
    first = samples[finest[0]]
    leads = {
        name: (times - first) / np.timedelta64(1, "h")
        for name, times in samples.items()
        if len(times) == len(first)
    }
    # The two ends of an interval, or one time on two clocks, keep their distance.
    steady = len(leads) == len(finest) and len(first) > 0
    if not steady or any(
        np.ptp(np.quantile(lead, [0.1, 0.9])) > max(1, 0.15 * abs(np.median(lead))) for lead in leads.values()
    ):
        raise UserError(f"{table.name} has several time columns: {listing(finest)}. Name one with `time`.")
    return next((name for name in finest if re.search(r"\b(start|begin|from|von)", words(name))), finest[0])
