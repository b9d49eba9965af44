"""Which columns give the time, judged by their names and cells."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.reading.cells import CLOCK, DATE, NUMBER, looks_like, mostly
from forecast_pipeline.series.reading.dates import from_datetimes, from_numbers, from_text, from_weeks
from forecast_pipeline.series.reading.table import Table, folded, is_text, sample
from forecast_pipeline.series.settings import ReadSettings, as_names

_PART_NAMES = {
    "year": "year|yr|yy|yyyy|jahr|année|annee|año|ano|年|年份",
    "quarter": "quarter|qtr|quartal|季度",
    "month": "month|mon|mo|mm|monat|mois|mes|月|月份",
    "day": "day|dy|dd|day of month|tag|jour|día|dia|日",
    "day_of_year": "doy|day of year|dayofyear",
    "week": "week|wk|iso week|woche",
    "period": "(?:settlement |trading )?(?:period|interval|slot|block)|sp",
    "hour": "hour|hr|hh|he|hour ?(?:ending|beginning|of day)|hr end|stunde|heure|hora|时|小时",
    "minute": "minutes?|min|mn|mi|minuto|分|分钟",
    "second": "seconds?|sec|ss|秒",
}
_TIME_NAME = re.compile(
    r"ds|ts|t|dt|step|period|epoch|datenum|(?:\w+ )?(?:date|datetime|timestamp|time stamp|datum)(?: \w+)?"
    r"|(?:unix |utc |local |valid |date )?time(?: utc| local| step| idx| index)?"
    r"|zeit|uhrzeit|zeitstempel|fecha|.*(?:日期|时间)"
)


@lru_cache(maxsize=1024)
def words(name: str) -> str:
    """A column's name in lower case, with blanks between its words and without a bracketed unit."""
    return folded(re.sub(r"[\[(].*|[_./#-]", " ", name))


@lru_cache(maxsize=1024)
def part_of(name: str) -> str | None:
    """The part of a date, such as "month", that a column's name stands for."""
    text = words(name)
    return next((part for part, names in _PART_NAMES.items() if re.fullmatch(names, text)), None)


def names_weeks(name: str) -> bool:
    return re.search(r"week|woche|semaine|semana|wk|ww|\b[ck]w\b|周", words(name)) is not None


def holds_dates(column: pd.Series) -> bool:
    if not is_text(column):
        return column.dtype.kind == "M"
    cells = sample(column)
    # 18.10.00 may be a date, but not in a column that also holds 18.00.00.
    return mostly(cells, DATE) and not looks_like(cells, r"\d\d?\.00\.\d\d|00?\.\d\d\.\d\d").any()


def holds_clock(column: pd.Series) -> bool:
    return is_text(column) and mostly(sample(column), CLOCK) and not holds_dates(column)


def find_time(table: Table, settings: ReadSettings, taken: set[str]) -> tuple[str, ...]:
    """The columns that give the time, none of them among `taken`. Empty if there are none."""
    if settings.time is not None:
        return tuple(table.find(name, "time") for name in as_names(settings.time))

    free = {name: column for name, column in table.columns.items() if name not in taken}
    if "ds" in free:
        return ("ds",)
    parts = _parts(table, settings.targets)
    dates = [name for name, column in free.items() if holds_dates(column)]
    clocks = [name for name, column in free.items() if name not in dates and holds_clock(column)]
    named = [name for name in free if name not in dates + clocks and _is_named_time(name, free[name])]

    if dates:
        date = [_finest(table, dates) if len(dates) > 1 else dates[0]]
    elif "year" in parts and (parts.keys() & {"month", "quarter", "day_of_year", "week"} or not named):
        date = [parts[part] for part in _date_parts(parts)]
    else:
        leading = list(table.columns)[:1] if len(table.columns) > 1 else []
        date = named[:1] or [name for name in leading if name in free and _seems_a_time(free[name])]
    if not date:
        if clocks:
            raise UserError(
                f"Column {clocks[0]!r} of {table.name} holds times of day, but no column holds a date. Add "
                "one, name it with `time`, or set `time=[]` to read the rows in order."
            )
        return ()

    clock = clocks[:1]
    if not clock and "hour" in parts:
        clock = [parts[part] for part in ("hour", "minute", "second") if part in parts]
    clock = clock or [name for name in named if words(name) in ("time", "zeit", "uhrzeit")][:1]
    clock = clock or [parts[part] for part in ("period",) if part in parts]
    clock = [name for name in clock if name not in date + dates]
    if clock and len(date) == 1 and not _needs_clock(table.columns[date[0]], date[0] in dates):
        clock = []
    return (*date, *clock)


def _parts(table: Table, targets: tuple[str, ...]) -> dict[str, str]:
    """The first column for each part of a date. Such columns may be covariates as well."""
    parts: dict[str, str] = {}
    has_max = any(words(name) == "max" for name in table.columns)
    for name in table.columns:
        part = "minute" if words(name) == "mm" and "hour" in parts else part_of(name)
        if part and folded(name) not in map(folded, targets) and not (has_max and words(name) == "min"):
            parts.setdefault(part, name)
    return parts


def _needs_clock(column: pd.Series, spelt_out: bool) -> bool:
    """Beside one row a day, a time of day is a measurement, such as the sunrise or the hour of the peak."""
    if spelt_out and (_first_reading(column).astype(np.int64) % 86_400_000_000).any():
        return False
    return len(column) < 3 or not column.is_unique


def _is_named_time(name: str, column: pd.Series) -> bool:
    if names_weeks(name) and from_weeks(column, named=True):
        return True
    is_time_name = _TIME_NAME.fullmatch(words(name)) is not None
    if not is_time_name and part_of(name) not in ("quarter", "month", "week", "day"):
        return False
    cells = sample(column).astype("str")
    if not mostly(cells, NUMBER):
        # An unknown notation, to be refused by name. Bare names of weekdays or months are only labels.
        return mostly(cells, r".*\d.*")
    if not is_time_name:
        return mostly(cells, r"\d{6}|\d{8}|\d{4}\.\d\d")
    # These letters as often stand for a temperature.
    return name != "T" and (words(name) not in ("t", "ts", "dt") or _counts_on(column))


def _counts_on(column: pd.Series) -> bool:
    """Whether numbers run one way, as times do, or else visit evenly spaced values equally often."""
    text = column.str.replace(",", ".") if is_text(column) else column
    values = pd.to_numeric(text, errors="coerce").dropna().to_numpy(dtype=float)
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 3:
        return False
    rises, falls, gaps = (np.diff(values) > 0).sum(), (np.diff(values) < 0).sum(), np.diff(distinct)
    even = np.isclose(gaps, gaps.min()).mean() > 0.9 and (counts == np.median(counts)).mean() > 0.8
    return bool(even or min(rises, falls) <= 0.1 * (rises + falls) or distinct[0] > 1e4)


def _seems_a_time(column: pd.Series) -> bool:
    """Whether a first column with no telling name holds times, which must not be passed over."""
    cells = column.iloc[:200]
    if from_weeks(cells, named=False):
        return True
    if is_text(cells) and not mostly(cells, NUMBER):
        return mostly(cells, r".*\b(?:19|20)\d\d\b.*") and cells.nunique() > 0.5 * len(cells)
    values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    stamps = from_numbers(values) if (values > 1e7).all() else None
    gaps = np.diff(np.unique(stamps.wall)).astype(np.int64) if stamps else np.zeros(0)
    return len(gaps) > 2 and bool((gaps == np.median(gaps)).mean() > 0.5 and np.median(gaps) >= 60e6)


def _date_parts(parts: dict[str, str]) -> list[str]:
    if "month" in parts and "day" in parts:
        return ["year", "month", "day"]
    return ["year", *[part for part in ("day_of_year", "week", "month", "quarter") if part in parts][:1]]


def _first_reading(column: pd.Series) -> np.ndarray:
    """A sample of a column's times, good enough to compare columns by."""
    cells = sample(column)
    readings = from_text(cells) if is_text(cells) else [from_datetimes(cells)]
    return max((reading.wall[~np.isnat(reading.wall)] for reading in readings), key=len)


def _finest(table: Table, names: list[str]) -> str:
    """Of several date columns: no constant, not the date of a timestamp, and of an interval the start."""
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
