"""What models read in place of the target as it was measured, and the repairs that say so."""

from dataclasses import replace

import numpy as np

from forecast_pipeline.series import bad_readings, calendar
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.messages import note
from forecast_pipeline.series.meters import are_meters, is_meter, read_meter
from forecast_pipeline.series.rows import Rows
from forecast_pipeline.series.settings import ReadSettings

FEWEST_ZEROS = 7  # before a launch
RARE_EVENTS = 0.1
UNSEEN_SEASONS = 3  # after which a time of day is out of season
MOST_NAMED = 3


def from_launch(rows: Rows, cycle: int, repairs: list[Repair]) -> Rows:
    """Without the zeros before a series' launch, if they last longer than any night or weekend does.

    A series still at zero keeps its last, so that what others learn never depends on a later launch.
    """
    y, (first, last) = rows.values["y"], rows.bounds()
    numbers, sizes = np.arange(len(rows)), last - first + 1
    newest = np.maximum.reduceat(np.where(rows.measured, numbers, 0), first)
    launch = np.minimum(np.minimum.reduceat(np.where(np.abs(y) > 0, numbers, len(rows)), first), newest)
    longest = max(cycle, FEWEST_ZEROS)
    # Rare sales may well begin with a few weeks of none.
    nonzero = np.r_[0, np.cumsum(np.abs(y) > 0)]
    sparse = 2 * (nonzero[np.minimum(launch + longest, last + 1)] - nonzero[launch]) < longest
    launch = np.where(launch - first > np.where(sparse, 4, 1) * longest, launch, first)
    if (newest - launch).max() < 2 * longest:  # nothing would be left to learn from
        return rows
    early = numbers < np.repeat(launch, sizes)
    detail = f"Zeros before a series began were dropped.{rows.in_series(rows.series[early])}"
    note(repairs, "before_launch", early.sum(), detail)
    return rows[~early]


def find_meters(rows: Rows, season: int) -> bool | tuple[str, ...]:
    """The setting `cumulative`: whether all series are meters, or the names of those that are."""
    first, last = rows.bounds()
    found = np.array(
        [is_meter(rows.values["y"][a : b + 1], season) for a, b in zip(first, last, strict=True)]
    )
    if found.all() or not found.any():
        return bool(found[0])
    return tuple(rows.names[rows.series[first[found]]])


def screen(rows: Rows, seasons: tuple[int, int], settings: ReadSettings, repairs: list[Repair]) -> Rows:
    """Adds the columns of `CleanSeries` from `repaired` on, where they would say anything.

    In `settings`, `open_times` and `cumulative` are as found.
    """
    y, (season, cycle) = rows.values["y"], seasons
    repaired, (bad, stopped, false, restart, dormant) = y.copy(), np.zeros((5, len(rows)), dtype=bool)
    level, (first, last) = np.zeros(len(rows)), rows.bounds()
    meters = are_meters(rows.names[rows.series[first]].tolist(), settings.cumulative)
    holiday = calendar.holiday_flags(rows.local, settings.holidays) > 0 if settings.holidays else bad.copy()
    known = [column for name, column in rows.values.items() if name.startswith("future:")]
    for own, is_cumulative in zip(map(slice, first, last + 1), meters, strict=True):
        if is_cumulative:
            meter = read_meter(y[own], cycle)
            repaired[own], false[own], restart[own] = meter.increments, meter.false, meter.restarts
        if settings.repair_readings:
            explained = np.logical_or.reduce([holiday[own], *(_events(c[own], cycle) for c in known)])
            bad[own], level[own] = bad_readings.judge(repaired[own], explained, season, cycle)
            stopped[own] = bad_readings.has_stopped(repaired[own], bad[own], season)
            repaired[own] -= level[own]
        bad[own] |= false[own] | restart[own]
        if bad[own].any():
            repaired[own] = bad_readings.estimated(repaired[own], bad[own], season, cycle)
        if settings.open_times and season > 1:
            dormant[own] = _out_of_season(~np.isnan(y[own]), season)
            repaired[own] = np.where(dormant[own], np.fmin.accumulate(repaired[own]), repaired[own])

    shifted = np.append(False, (np.diff(level) != 0) & rows.continues)
    # Hindsight changes no input, but it can say that the first readings of a new level were no spike.
    confirmed = np.logical_or.reduce(
        [np.roll(shifted, -1 - step) for step in range(bad_readings.LONGEST_SPIKE)]
    )
    for kind, found, action in (
        ("meter_resets", restart, "The meter counts on from a new reading"),
        (
            "bad_readings",
            bad & ~restart & ~stopped & ~confirmed,
            "Dropouts and spikes are kept from the models",
        ),
        ("level_shifts", shifted, "The forecast follows a new level"),
        ("stopped", stopped, "A series that stands still is not learnt from, and is forecast to stay so"),
    ):
        if found.any():
            note(repairs, kind, found.sum(), f"{action}: {_newest(rows, found)}")
    detail = "Times of day that have had no reading of late are read as the lowest value so far."
    note(repairs, "out_of_season", dormant.sum(), detail + rows.in_series(rows.series[dormant]))
    columns: dict[str, np.ndarray] = {}
    if meters.any() or (bad | dormant).any():
        columns |= {"repaired": repaired, "bad": bad, "stopped": stopped, "level": level}
    if meters.any():
        columns |= {"reading": np.where(false, np.nan, y), "restart": restart}
    return replace(rows, values=rows.values | columns)


def _events(covariate: np.ndarray, cycle: int) -> np.ndarray:
    """Where a covariate that mostly stands still, such as a flag for promotions, leaves its usual value."""

    def usual(recent: np.ndarray) -> tuple[float]:
        low, high = np.sort(recent)[[int(RARE_EVENTS * len(recent)), -1 - int(RARE_EVENTS * len(recent))]]
        return (low if low == high else np.nan,)

    return np.abs(covariate - bad_readings.from_recent(covariate, cycle, usual)[0]) > 0


def _out_of_season(measured: np.ndarray, season: int) -> np.ndarray:
    """The steps that are absent in a season with readings, and were in those before: dawn in winter."""
    rows = np.arange(len(measured))
    seen = np.cumsum(measured)
    found = ~measured & (seen > seen[np.maximum(rows - season + 1, 0)]) & (seen < seen[-1])
    for lag in season * np.arange(1, UNSEEN_SEASONS + 1):
        found[lag:] &= ~measured[:-lag]
    return found


def _newest(rows: Rows, found: np.ndarray) -> str:
    """The last few of these readings, newest first."""
    picks = np.flatnonzero(found)
    picks = picks[np.argsort(-rows.time[picks], kind="stable")]
    named = "; ".join(f"{rows.values['y'][row]:.10g} at {rows.where(row)}" for row in picks[:MOST_NAMED])
    rest = f"; and {len(picks) - MOST_NAMED:,} earlier" if len(picks) > MOST_NAMED else ""
    return f"{named}{rest}.{rows.in_series(rows.series[found])}"
