"""When a backtest trains, and which origins each training then forecasts. Only times decide it."""

from dataclasses import dataclass
from datetime import UTC
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from croniter import croniter

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.issuing import read_moment
from forecast_pipeline.series.origins import (
    FEWEST_TRAINING_WINDOWS,
    affordable,
    scored_between,
    whole_windows,
)
from forecast_pipeline.series.windows import Windows


@dataclass(frozen=True)
class Refit:
    until: int  # the time of the last row that it learns from
    origins: np.ndarray


@dataclass(frozen=True)
class Timeline:
    """The times at which any series has a row."""

    windows: Windows
    times: np.ndarray
    rows: np.ndarray  # one for each

    @classmethod
    def of(cls, windows: Windows) -> "Timeline":
        rows = np.concatenate([np.arange(*ends) for ends in zip(windows.first, windows.end, strict=True)])
        times, places = np.unique(windows.times[rows], return_index=True)
        return cls(windows, times, rows[places])

    def stamps(self, times: np.ndarray) -> pd.Index:
        return self.windows.stamps(self.rows[np.searchsorted(self.times, times)])

    def text(self, time: int) -> str:
        return str(self.stamps(np.array([time]))[0])

    def by(self, time: int) -> int:
        """The last time that is no later."""
        return int(self.times[max(0, int(np.searchsorted(self.times, time, side="right")) - 1)])

    def before(self, start: str) -> int:
        """The last time before one that a user gives."""
        windows, row = self.windows, self.rows[-1]
        if windows.frequency is None:
            if not start.isdigit():
                raise UserError(
                    f"The backtest's start is {start!r}. Without a time column, give a row number."
                )
            return self.by(int(start) - 1)
        try:
            return self.by(
                read_moment(start, windows.timezone, windows.local[row] - windows.times[row])[0] - 1
            )
        except UserError:
            raise UserError(f"The backtest's start is {start!r}. Give a time such as '2024-03-12'.") from None


def rehearsal(timeline: Timeline, until: int, share: float, learns: bool, most: int) -> Refit:
    """A training before the first, on `share` of the rows up to `until`. Its errors on the rest of those
    calibrate the first intervals. `learns` says whether a member needs whole windows to learn from."""
    windows, times = timeline.windows, timeline.times
    needed = windows.times[
        (windows.first + windows.layout.warmup)[windows.end - windows.first > windows.layout.warmup]
    ]
    if learns:
        needed = np.sort(windows.times[whole_windows(windows, windows.end) + windows.layout.horizon - 1])
        needed = needed[FEWEST_TRAINING_WINDOWS - 1 :]
    earliest = int(needed.min(initial=times[-1]))
    cut = max(earliest, int(times[max(0, int(share * np.searchsorted(times, until, side="right")) - 1)]))
    origins = scored_between(windows, windows.rows_after(cut), windows.rows_after(until), whole=False)
    if not len(origins):
        later = times[min(len(times) - 1, int(np.searchsorted(times, cut)) + 2 * windows.layout.horizon)]
        raise UserError(
            f"The rows up to {timeline.text(until)} are too few to train the champion and calibrate its "
            f"intervals. Start the backtest at {timeline.text(later)} or later."
        )
    return Refit(cut, affordable(windows, origins, most))


def replayed_origins(timeline: Timeline, until: int, end: int, stride: int) -> np.ndarray:
    """Those that forecast the rows after `until`, up to `end`. As in the test, whole windows if any fit."""
    windows = timeline.windows
    for whole in (True, False):
        if len(
            found := scored_between(
                windows, windows.rows_after(until), windows.rows_after(end), stride, whole
            )
        ):
            return found
    raise UserError(
        f"There is no measured value to forecast after {timeline.text(until)}: the rows end at "
        f"{timeline.text(end)}. Start the backtest earlier."
    )


def scheduled(timeline: Timeline, origins: np.ndarray, until: int, cron: str, zone: str) -> np.ndarray:
    """`until`, and then the last row to have arrived at each time of the cron that some forecast would use.

    For rows without a time zone, the cron is read on their own clock.
    """
    windows, found = timeline.windows, []
    cutoffs, delay = np.unique(windows.times[origins - 1]), windows.layout.inputs.delay
    clock = ZoneInfo(zone) if windows.timezone else UTC
    while len(cutoffs) and cron:
        superseded = timeline.times[np.searchsorted(timeline.times, cutoffs[-1], side="right")] + delay
        moment = pd.Timestamp(superseded, unit="us", tz=UTC).tz_convert(clock).to_pydatetime()
        due = int(croniter(cron, moment).get_prev(float)) * 1_000_000
        if (arrived := min(timeline.by(due - delay), cutoffs[-1])) <= until:
            break
        found.append(arrived)
        cutoffs = cutoffs[cutoffs < arrived]
    # A later training may come before the first forecast, which then has no use for the first.
    return np.array([until] * bool(len(cutoffs)) + found[::-1])


def plan_refits(
    windows: Windows, origins: np.ndarray, until: int, due: np.ndarray, count: int
) -> list[Refit]:
    """`count` of the times that are `due`, evenly spread, or of the cutoffs if those times are too few."""
    cutoffs = windows.times[origins - 1]
    times = due if count <= len(due) else np.r_[until, np.unique(cutoffs[cutoffs >= until])[1:]]
    times = np.unique(times[np.arange(min(count, len(times))) * len(times) // min(count, len(times))])
    # A series that pauses while others go on has its cutoff before the first training's last row.
    own = np.searchsorted(times, cutoffs, side="right") - 1
    return [Refit(int(time), origins[own == index]) for index, time in enumerate(times)]
