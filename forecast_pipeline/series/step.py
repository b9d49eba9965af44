"""The step of a grid: how to find it, and how to count time in it.

Times here are int64 microseconds since 1970. Each is counted in a unit (microseconds, days, business
days, half months or months), which turns every kind of grid into integer arithmetic.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
from pandas import offsets
from pandas.tseries.frequencies import to_offset

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MONDAY = 4 * DAY  # 1970 began on a Thursday
_EPOCH = np.datetime64("1970-01-01")
_ROUND_STEPS = SECOND * np.array(
    [
        1,
        2,
        5,
        10,
        15,
        20,
        30,
        *(60 * np.array([1, 2, 3, 5, 6, 10, 12, 15, 20, 30])),
        *(3600 * np.array([1, 2, 3, 4, 6, 8, 12, 24])),
    ]
)
_MONTHLY = {
    offsets.MonthBegin: (1, False),
    offsets.MonthEnd: (1, True),
    offsets.QuarterBegin: (3, False),
    offsets.QuarterEnd: (3, True),
    offsets.YearBegin: (12, False),
    offsets.YearEnd: (12, True),
}
_MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_DAY_NAMES = ("THU", "FRI", "SAT", "SUN", "MON", "TUE", "WED")  # 1970 began on a Thursday.


@dataclass(frozen=True)
class Step:
    """`size` units from one row to the next. `alias` is pandas' name for it."""

    alias: str
    unit: Literal["fixed", "day", "business_day", "half_month", "month"]
    size: int
    month_end: bool = False
    middle: int = 0  # of half months, the day besides the first or the last

    @property
    def length(self) -> float:
        """In microseconds, on average."""
        days = {"day": 1, "business_day": 1.4, "half_month": 15.22, "month": 30.44}
        return self.size * (1 if self.unit == "fixed" else days[self.unit] * DAY)

    def count(self, times: np.ndarray) -> np.ndarray:
        """The whole units from 1970 to each time."""
        if self.unit == "fixed":
            return times
        days = (times // DAY).astype("M8[D]")
        if self.unit == "business_day":
            return np.busday_count(_EPOCH, np.busday_offset(days, 0, roll="backward"))
        if self.unit == "half_month":
            halves = 2 * days.astype("M8[M]").astype(np.int64)
            return halves + sum(self.time(halves + later) <= times for later in (1, 2))
        return (days.astype("M8[M]") if self.unit == "month" else days).astype(np.int64)

    def time(self, counts: np.ndarray) -> np.ndarray:
        """The time that stands for each count: for days and longer, a midnight."""
        if self.unit == "fixed":
            return counts
        if self.unit == "business_day":
            counts = np.busday_offset(_EPOCH, counts).astype(np.int64)
        elif self.unit == "half_month":
            counts = _first_days(counts // 2) + np.where(counts % 2, self.middle - 1, -int(self.month_end))
        elif self.unit == "month":
            counts = _first_days(counts + self.month_end) - self.month_end
        return counts * DAY


def _first_days(months: np.ndarray) -> np.ndarray:
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


@lru_cache(maxsize=64)
def step_of(alias: str) -> Step:
    """The step that a pandas alias names. Raises ValueError for any other."""
    offset = to_offset(alias)
    if offset.n > 0:
        if isinstance(offset, offsets.Tick) and offset.nanos >= 1000:
            return Step(offset.freqstr, "fixed", offset.nanos // 1000)
        if isinstance(offset, offsets.Day | offsets.Week):
            return Step(offset.freqstr, "day", offset.n * (7 if isinstance(offset, offsets.Week) else 1))
        if type(offset) is offsets.BusinessDay:
            return Step(offset.freqstr, "business_day", offset.n)
        if isinstance(offset, offsets.SemiMonthBegin | offsets.SemiMonthEnd):
            end = isinstance(offset, offsets.SemiMonthEnd)
            return Step(offset.freqstr, "half_month", offset.n, end, offset.day_of_month)
        if type(offset) in _MONTHLY:
            months, end = _MONTHLY[type(offset)]
            return Step(offset.freqstr, "month", offset.n * months, end)
    raise ValueError(f"{alias!r} is not the step of a grid")


def usual(values: np.ndarray) -> int:
    """The most frequent value; of several, the smallest."""
    if (values == values[0]).mean() > 0.5:
        return int(values[0])
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def time_of_day(local: np.ndarray) -> int:
    clock = local % DAY
    common = usual(clock)
    return common if (clock == common).mean() > 0.25 else int(np.median(clock)) // HOUR * HOUR


def midnights(local: np.ndarray) -> np.ndarray:
    """The day of each row of daily or slower data, whose stamp may wander across midnight with the clocks."""
    near_midnight = abs(time_of_day(local) - DAY // 2) >= 11 * HOUR
    return (local - (time_of_day(local) - DAY // 2 if near_midnight else 0)) // DAY * DAY


def infer_step(gaps: np.ndarray, local: np.ndarray) -> Step:
    """The step of rows at the wall-clock times `local`, with these positive gaps between them."""
    gap = usual(gaps)
    if _on_some_weekdays(gaps, gap, local):
        return step_of("D")
    if step := _twice_a_month(gaps, local):
        return step
    if (gaps == gap).mean() < 0.5 and gap < 20 * DAY:
        # A logger's stamps wander by a few seconds around a round step.
        middle = int(np.median(gaps))
        nearest = int(_ROUND_STEPS[np.abs(_ROUND_STEPS - middle).argmin()])
        if (gaps % gap != 0).mean() > 0.2:
            gap = nearest if abs(nearest - middle) < 0.1 * nearest else middle
    if gap < 23 * HOUR or abs(gap - round(gap / DAY) * DAY) > HOUR:
        return step_of(to_offset(pd.Timedelta(gap, "us")).freqstr)

    days, dates = round(gap / DAY), midnights(local)
    months = round(days / 30.44)
    weekdays = dates // DAY % 7
    # Every four weeks or 30 days exactly is no monthly series, though the gaps are alike.
    same_day = (
        np.ptp(np.quantile(pd.DatetimeIndex(dates.view("M8[us]")).day, [0.1, 0.9])) <= 3 if months else False
    )
    exact = len(gaps) > 3 and months < 12 and (np.abs(gaps - days * DAY) <= HOUR).all()
    if same_day and not exact and abs(days - months * 30.44) < 4:
        return _monthly(dates, months)
    if days % 7 == 0:
        return step_of(f"{days // 7}W-{_DAY_NAMES[usual(weekdays)]}")
    weekends = np.isin(weekdays, (2, 3))
    if days == 1 and not weekends.any() and (gaps > 2 * DAY).any():
        return step_of("B")
    return step_of(f"{days}D")


def _on_some_weekdays(gaps: np.ndarray, gap: int, local: np.ndarray) -> bool:
    """Rows on Mondays, Wednesdays and Fridays are daily with closed days, though few are a day apart."""
    if len(gaps) < 10 or not DAY - HOUR <= gap <= 6 * DAY + HOUR or gaps.min() < DAY - HOUR:
        return False
    return 1 < len(np.unique(midnights(local) // DAY % 7)) < 5


def _twice_a_month(gaps: np.ndarray, local: np.ndarray) -> Step | None:
    """Unlike rows every 14 or 15 days, these keep to two days of the month."""
    if not 12.5 * DAY < np.median(gaps) < 17.5 * DAY or len(np.unique(np.round(gaps / DAY))) == 1:
        return None
    times = pd.DatetimeIndex(midnights(local).view("M8[us]"))
    shares = pd.Series(np.where(times.is_month_end, 31, times.day)).value_counts(normalize=True)[:2]
    first, second = shares.index.min(), shares.index.max()
    if shares.sum() < 0.6 or shares.min() < 0.2 or not 13 <= second - first <= 17:
        return None
    return step_of(f"SME-{first}" if second > 27 else f"SMS-{second}")


def _monthly(dates: np.ndarray, months: int) -> Step:
    times = pd.DatetimeIndex(dates.view("M8[us]"))
    edge = "E" if np.median(times.day) > 24 else "S"
    month = usual(times.month.to_numpy()) - 1
    if months % 12 == 0:
        return step_of(f"{months // 12}Y{edge}-{_MONTH_NAMES[month]}")
    if months % 3 == 0:
        return step_of(f"{months // 3}Q{edge}-{_MONTH_NAMES[month % 3 + 9 * (edge == 'E')]}")
    return step_of(f"{months}M{edge}")


def regularity(times: np.ndarray) -> float:
    """The share of their own grid that these times fill, from 0 to 1."""
    distinct = np.unique(times.view(np.int64))
    if len(distinct) < 2:
        return 1.0
    gaps = np.diff(distinct)
    filled = len(gaps) * infer_step(gaps, distinct).length / gaps.sum()
    return min(filled, 1 / filled)
