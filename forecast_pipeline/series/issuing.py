"""The moment at which a forecast is made. It decides the delivery day and which weather is known.

Times here are microseconds since 1970.
"""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.schema import setting
from forecast_pipeline.series.calendar import step_length
from forecast_pipeline.series.clean_series import CleanSeries
from forecast_pipeline.series.grid import as_times, on_clock, open_times_after
from forecast_pipeline.series.step import DAY, MINUTE, SECOND

if TYPE_CHECKING:
    from forecast_pipeline.series.reading import RawSeries

Moment: TypeAlias = str | datetime
NOW = "now"
LATEST = 7 * DAY  # rows that are later still are history, and are forecast from their own end


@dataclass(frozen=True, kw_only=True)
class IssueSettings:
    issue_time: str | None = setting(
        None, "Day-ahead operation: the local time, such as `10:00`, at which the next day is forecast."
    )
    # None, which only models of format 1 have, takes the weather as it was known at the cutoff.
    data_delay: str | None = setting("0h", "How late readings arrive, such as `12h`.")

    def check_times(self) -> None:
        """Reading a time or a duration refuses one that is misspelt."""
        _ = self.delay
        _ = self.issue_time is None or self.issue_clock

    @property
    def issue_clock(self) -> int:
        """`issue_time`, from local midnight."""
        clock = re.fullmatch(r"([01]?\d|2[0-3])(?::([0-5]\d)(?::00)?)?", str(self.issue_time))
        if clock is None:
            raise UserError(f"`issue_time` is {self.issue_time!r}. Give a local time such as '10:00'.")
        return (60 * int(clock[1]) + int(clock[2] or 0)) * MINUTE

    @property
    def delay(self) -> int:
        text = self.data_delay or "0h"
        try:
            # pandas would read a bare number as nanoseconds.
            if re.fullmatch(r"0|\d.*[a-zA-Z]", text):
                return pd.Timedelta(re.sub(r"(?<=\d) ?d\b", "D", text.lower())) // pd.Timedelta(1, "us")
        except ValueError:
            pass
        raise UserError(f"`data_delay` is {text!r}. Give a duration such as '90min', '12h' or '2D'.")


def planned_issues(
    times: np.ndarray, local: np.ndarray, timezone: str | None, settings: IssueSettings
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of one series as the cutoff, the moment of issue: as an instant, and its local day."""
    arrived, wall = times + settings.delay, local + settings.delay
    if settings.issue_time is None or settings.data_delay is None:
        return arrived, wall // DAY
    due = wall + (settings.issue_clock - wall) % DAY
    # The next issue counts if it is due on the day that the row arrives, or before another row does.
    waits = (due // DAY == wall // DAY) | (due < np.append(wall[1:], wall[-1]))
    zoned = timezone not in (None, "UTC")
    instants = on_clock(as_times(due, None), str(timezone)).asi8 if zoned else due - (local - times)
    return np.maximum.accumulate(np.where(waits, instants, arrived)), np.where(waits, due, wall) // DAY


@dataclass(frozen=True)
class Issue:
    """The real forecast of one series."""

    moment: int
    day: int  # local
    late: int  # the steps without a reading that its horizon must pass, to reach the end of the next day


def real_issue(
    series: CleanSeries, row: int, as_of: Moment, settings: IssueSettings, horizon: int
) -> Issue | None:
    """From the last reading, which is in `row`. None if that is history, to be forecast as was planned."""
    if series.frequency is None:
        return None
    last, local = series.frame["ds"].array[row], int(series.frame["local"].array.asi8[row])
    time = int(series.frame["ds"].array.asi8[row])
    moment, wall = read_moment(as_of, series.timezone, local - time)
    if not _is_live(moment - time, settings):
        return None
    if settings.issue_time is None:
        return Issue(moment, wall // DAY, 0)
    if as_of == NOW:
        # Weather that is in the file by now is known, even if it is stamped with the issue time to come.
        moment += max(0, settings.issue_clock - wall % DAY)
    steps = horizon + int((wall - local + DAY) / step_length(series.frequency))
    days = (
        open_times_after(last, local, steps, series.frequency, series.timezone, series.open_times)[1] // DAY
    )
    reach = np.searchsorted(days, days[days > wall // DAY][0], side="right")
    return Issue(moment, wall // DAY, max(0, int(reach) - horizon))


def read_moment(as_of: Moment, timezone: str | None, offset: int) -> tuple[int, int]:
    """As an instant and on the series' clock, which is `offset` ahead of UTC if its zone is unknown."""
    try:
        stamp = pd.Timestamp.now("UTC" if timezone else None) if as_of == NOW else pd.Timestamp(as_of)
        stamp = stamp.as_unit("us")
    except (ValueError, TypeError, AttributeError) as error:
        raise UserError(f"`as_of` is {as_of!r}. Give a time such as '2024-03-12 10:00'.") from error
    wall = int(stamp.tz_localize(None).asm8.view(np.int64))
    if timezone is None:
        return wall, wall
    if timezone == "UTC":
        instant = int(stamp.asm8.view(np.int64)) if stamp.tz else wall - offset
        return instant, instant + offset
    moment = pd.DatetimeIndex([stamp])
    moment = moment.tz_convert(timezone) if stamp.tz else on_clock(moment, timezone)
    return int(moment.asi8[0]), int(moment.tz_localize(None).asi8[0])


def seconds_to_issue(time: int, local: int, timezone: str | None, settings: IssueSettings) -> float | None:
    """Until the next `issue_time`, if there is one and the last reading, at `time`, is not history."""
    moment, wall = read_moment(NOW, timezone, local - time)
    if settings.issue_time is None or not _is_live(moment - time, settings):
        return None
    due = pd.Timestamp(wall + (settings.issue_clock - wall) % DAY, unit="us")
    return (read_moment(due, timezone, local - time)[0] - moment) / SECOND


def _is_live(age: int, settings: IssueSettings) -> bool:
    return 0 <= age <= settings.delay + LATEST


def as_it_stood(raw: "RawSeries", as_of: Moment, delay: int) -> "RawSeries":
    """A file that goes on after `as_of`, without the readings that had not arrived by then."""
    frame = raw.frame
    if "local" not in frame:
        raise UserError("`as_of` needs a time column, and the data has none.")
    times, measured = frame["ds"].array.asi8, frame["y"].notna().to_numpy()
    newest = np.argmax(np.where(measured, times, times.min()))
    moment = read_moment(as_of, raw.timezone, frame["local"].array.asi8[newest] - times[newest])[0]
    if times[newest] <= moment:
        return raw
    late = times > moment - delay
    if (late | ~measured).all():
        raise UserError(f"`as_of` is {as_of}, and no reading had arrived by then.")
    unknown = [name for name in frame if name == "y" or name.startswith("past:")]
    return replace(raw, frame=frame.assign(**{name: frame[name].mask(late) for name in unknown}))
