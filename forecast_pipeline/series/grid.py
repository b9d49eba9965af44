"""The times that follow the end of a series."""

from functools import lru_cache

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from forecast_pipeline.series.open_times import OpenTimes, is_open

_offset = lru_cache(maxsize=64)(to_offset)


def times_after(
    last: pd.Timestamp | int, steps: int, frequency: str | None, timezone: str | None
) -> pd.Index:
    """The next `steps` grid times after `last`, with the dtype of `CleanSeries.frame["ds"]`.

    Steps shorter than a day are elapsed time. Days and longer follow the wall clock, so that local
    midnight stays local midnight across a clock change.
    """
    ahead = np.arange(1, steps + 1, dtype=np.int64)
    if frequency is None:
        return pd.Index(int(last) + ahead)

    offset, start = _offset(frequency), pd.Timestamp(last).as_unit("us")
    if timezone is not None and start.tz is None:
        start = on_clock(pd.DatetimeIndex([start]), timezone)[0]
    zone = timezone or start.tz
    if isinstance(offset, pd.offsets.Tick):
        microseconds = start.asm8.view(np.int64) + ahead * (offset.nanos // 1000)
        return as_times(microseconds, zone)

    wall = start.tz_convert(zone).tz_localize(None) if zone else start
    if isinstance(offset, pd.offsets.Day | pd.offsets.Week):
        days = offset.n * (7 if isinstance(offset, pd.offsets.Week) else 1)
        walls = pd.DatetimeIndex(wall.asm8 + ahead * np.timedelta64(days, "D"))
    else:
        walls = pd.date_range(wall + offset, periods=steps, freq=offset, unit="us")
    return on_clock(walls, zone) if zone else walls


def open_times_after(
    last: pd.Timestamp, local: int, steps: int, frequency: str, timezone: str | None, open_times: OpenTimes
) -> tuple[np.ndarray, np.ndarray]:
    """The next `steps` open times after `last`, whose wall clock reads `local`: as instants, and on it."""
    # Times that came with offsets but no zone keep their last offset.
    offset = local - last.tz_localize(None).as_unit("us").asm8.view(np.int64)
    reach = steps
    while True:
        later = pd.DatetimeIndex(times_after(last, reach, frequency, timezone)).as_unit("us")
        walls = later.tz_localize(None).asi8 + offset
        kept = np.flatnonzero(is_open(walls, open_times))[:steps]
        if len(kept) == steps:
            return later.asi8[kept], walls[kept]
        reach *= 4


def as_times(microseconds: np.ndarray, timezone: str | None) -> pd.DatetimeIndex:
    """Microseconds since 1970 as times: instants shown in `timezone`, or wall-clock times without one."""
    times = pd.DatetimeIndex(microseconds.view("M8[us]"), copy=False)
    return times.tz_localize("UTC").tz_convert(timezone) if timezone else times


def on_clock(
    walls: pd.DatetimeIndex, timezone: str, second_pass: np.ndarray | None = None
) -> pd.DatetimeIndex:
    """Wall-clock times as instants. A skipped time moves an hour on; a repeated one is its first pass."""
    first_pass = np.ones(len(walls), dtype=bool) if second_pass is None else ~second_pass
    return walls.tz_localize(timezone, ambiguous=first_pass, nonexistent=pd.Timedelta(hours=1))
