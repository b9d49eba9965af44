"""From wall-clock times and offsets to instants."""

import zoneinfo

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.grid import as_times, on_clock
from forecast_pipeline.series.messages import note
from forecast_pipeline.series.reading.dates import Stamps


def place_in_time(
    stamps: Stamps, series: np.ndarray | None, timezone: str | None, repairs: list[Repair]
) -> tuple[pd.DatetimeIndex, np.ndarray, str | None]:
    """`ds`, `local` and the zone of `ds`.

    `series` tells apart rows that may share a time. Without it, a repeated hour is its second pass.
    """
    check_zone(timezone)
    if stamps.offset is not None:
        zone = timezone or stamps.zone or "UTC"
        times = as_times(stamps.instants.view(np.int64), zone)
        return times, times.tz_localize(None).to_numpy() if timezone else stamps.wall, zone
    walls = pd.DatetimeIndex(stamps.wall, copy=False)
    if timezone is None:
        return walls, stamps.wall, None

    times = walls.tz_localize(timezone, ambiguous="NaT", nonexistent="NaT")
    unclear = np.flatnonzero(times.isna() & walls.notna())
    if len(unclear):
        settled = on_clock(walls[unclear], timezone, _second_pass(stamps.wall, series, unclear))
        instants = times.asi8.copy()
        instants[unclear] = settled.asi8
        times = as_times(instants, timezone)
        skipped = settled.tz_localize(None) != walls[unclear]
        note(repairs, "skipped_hour", skipped.sum(), f"Times that {timezone} skips were moved an hour on.")
    return times, stamps.wall, timezone


def _second_pass(wall: np.ndarray, series: np.ndarray | None, unclear: np.ndarray) -> np.ndarray:
    """Of two rows with one wall-clock time, the lower is the later, unless the newest is on top."""
    if series is None:
        return np.ones(len(unclear), dtype=bool)
    newest_first = np.sign(np.diff(wall.view(np.int64))).sum() < 0
    return pd.MultiIndex.from_arrays([series[unclear], wall[unclear]]).duplicated(
        "last" if newest_first else "first"
    )


def check_zone(timezone: str | None) -> str | None:
    if timezone is None:
        return None
    try:
        return zoneinfo.ZoneInfo(timezone).key
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise UserError(
            f"`timezone` {timezone!r} is not an IANA zone such as 'Europe/Berlin'."
            + suggestion(timezone, zoneinfo.available_timezones())
        ) from error
