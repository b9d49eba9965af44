"""Clean rows and weather forecasts, laid out as `Windows`."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from forecast_pipeline.series import calendar, repair
from forecast_pipeline.series.clean_series import CleanSeries, Repair
from forecast_pipeline.series.covariates import Covariate
from forecast_pipeline.series.grid import open_times_after, times_after
from forecast_pipeline.series.issuing import NOW, Issue, Moment, planned_issues, real_issue
from forecast_pipeline.series.layout import InputSettings, Layout
from forecast_pipeline.series.limits import MAX_INPUT_VALUES, MAX_WEATHER_VALUES, check_size
from forecast_pipeline.series.messages import note
from forecast_pipeline.series.meters import are_meters, counted_on
from forecast_pipeline.series.open_times import is_open
from forecast_pipeline.series.weather import known_at_cutoffs, stand_in
from forecast_pipeline.series.windows import Windows


def series_bounds(series: CleanSeries) -> tuple[tuple[str, ...], np.ndarray, np.ndarray, np.ndarray]:
    """Each series' name and, in the frame, its first row, the row after its last measurement, and its end."""
    names = series.frame["unique_id"].array
    starts = np.r_[0, np.flatnonzero(np.diff(names.codes)) + 1]
    rows = np.arange(len(names))
    ends = np.maximum.reduceat(np.where(np.isnan(series.frame["y"].to_numpy()), 0, rows + 1), starts)
    labels = names.categories.tolist()
    return tuple(labels[code] for code in names.codes[starts]), starts, ends, np.r_[starts[1:], len(names)]


def series_times(series: CleanSeries) -> list[np.ndarray]:
    """Each series' times, up to its last measurement."""
    (_, starts, ends, _), ticks = series_bounds(series), _ticks(pd.Index(series.frame["ds"]))
    return [ticks[start:end] for start, end in zip(starts, ends, strict=True)]


def build_windows(
    series: CleanSeries, layout: Layout, weather: pd.DataFrame | None = None, as_of: Moment | None = None
) -> Windows:
    """`as_of` is when the real forecast is made. Without it, the last row decides, as in the tests."""
    frame, horizon = series.frame, layout.horizon
    ids, starts, ends, stops = series_bounds(series)
    timed = weather is not None or layout.inputs.issue_time is not None
    real = [
        real_issue(series, row, as_of, layout.inputs, horizon) if as_of and timed else None
        for row in ends - 1
    ]
    lengths = ends - starts + [issue.late if issue else 0 for issue in real]
    end = np.cumsum(layout.context + lengths + horizon) - horizon
    first = end - lengths
    rows = end[-1] + horizon

    width = 1 + layout.past + layout.future
    fix = "Keep fewer rows, or give fewer covariates or categories."
    check_size(rows * width, MAX_INPUT_VALUES, "input values, with a column for each category", fix)
    columns = [frame["repaired" if "repaired" in frame else "y"].to_numpy()]
    columns += [column for own in layout.covariates for column in own.encoded(_values(frame, own)).T]
    ds = pd.Index(frame["ds"])
    ticks = _ticks(ds)
    local_ticks = ticks if series.frequency is None else _ticks(pd.Index(frame["local"]))
    inputs = np.full((rows, width), np.nan)
    times, local = np.zeros(rows, np.int64), np.zeros(rows, np.int64)

    for start, stop, head, origin in zip(starts, stops, first, end, strict=True):
        given = slice(start, min(stop, start + origin - head + horizon))
        tail = head + given.stop - start
        for index, column in enumerate(columns):
            inputs[head:tail, index] = column[given]
        times[head:tail], local[head:tail] = ticks[given], local_ticks[given]
        if missing := origin + horizon - tail:
            later = slice(tail, tail + missing)
            times[later], local[later] = _after(series, ds[given.stop - 1], local[tail - 1], missing)
        local[head - layout.context : head] = local[head]

    def placed(column: np.ndarray) -> np.ndarray:
        values = np.full(rows, np.nan if column.dtype.kind == "f" else False)
        for start, stop, head in zip(starts, ends, first, strict=True):
            values[head : head + stop - start] = column[start:stop]
        return values

    actual = placed(frame["reading" if "reading" in frame else "y"].to_numpy())
    if layout.inputs.holidays:
        inputs[:, -1] = calendar.holiday_flags(local, layout.inputs.holidays)
    future_given = ~np.isnan(inputs[:, 1 + layout.past :])
    zone = getattr(ds, "tz", None)
    issued = None
    if weather is not None:
        fix = "Keep fewer rows, shorten `horizon`, or set `resample`."
        check_size(rows * horizon * layout.future, MAX_WEATHER_VALUES, "weather values over all cutoffs", fix)
        issued = np.full((rows, horizon, layout.future), np.nan, np.float32)
    windows = Windows(
        layout,
        ids,
        series.frequency,
        zone and str(zone),
        first,
        first + ends - starts - 1,
        end,
        times,
        local,
        actual,
        placed(series.trusted) if "bad" in frame else actual,
        inputs,
        future_given,
        issued,
        inputs[:, 0].copy() if layout.inputs.filters else None,
        placed(frame["stopped"].to_numpy()) if "stopped" in frame else None,
        np.nan_to_num(repair.fill_gaps(placed(frame["level"].to_numpy()))) if "level" in frame else None,
        np.full(rows, np.nan) if "reading" in frame else None,
        placed(frame["restart"].to_numpy()).cumsum() if "restart" in frame else None,
        np.zeros(rows, np.int64) if layout.inputs.issue_time else None,
    )
    if names := series.named("compared"):
        compared = np.stack([placed(frame[f"compared:{name}"].to_numpy()) for name in names], axis=1)
        windows = replace(windows, compare_with=names, compared=compared)
    if series.series_open_times:
        owns = zip(ids, np.split(local, (end + horizon)[:-1]), strict=True)
        closed = [~is_open(own, series.series_open_times.get(name, ())) for name, own in owns]
        windows = replace(windows, closed=np.concatenate(closed))
    moments = _time_issues(windows, real) if timed else times
    if weather is not None:
        _join_weather(windows, weather, moments)
    for head, origin, is_meter in zip(first, end, are_meters(ids, series.cumulative), strict=True):
        block = slice(head - layout.context, origin + horizon)
        _repair(inputs[block], origin - head, layout, layout.inputs)
        if windows.unfiltered is not None:
            _repair(windows.unfiltered[block, None], origin - head, layout, InputSettings())
        if is_meter and windows.reading is not None and windows.level is not None:
            windows.reading[head:origin] = counted_on(
                actual[head:origin], inputs[head:origin, 0] + windows.level[head:origin]
            )
    repairs = [*series.repairs, *_excuse_last_holes(windows, series), *_stand_ins(series, layout, weather)]
    if timed and as_of not in (None, NOW):
        detail = f"Rows that end over a week before {as_of} are forecast from their own end."
        note(repairs, "old_rows", real.count(None), detail)
    return replace(windows, repairs=tuple(repairs))


def _values(frame: pd.DataFrame, covariate: Covariate) -> pd.Series:
    """A static one also holds in its series' gaps."""
    values = frame[covariate.key]
    return values.groupby(frame["unique_id"]).transform("first") if covariate.role == "static" else values


def _stand_ins(series: CleanSeries, layout: Layout, weather: pd.DataFrame | None) -> list[Repair]:
    """For values that were not learnt, in the last season and the horizon of the real forecast."""
    repairs: list[Repair] = []
    for own in (own for own in layout.covariates if own.categories or own.span):
        frame, (_, starts, ends, stops) = series.frame, series_bounds(series)
        ahead = layout.horizon * (own.role == "future")
        edges = zip(np.maximum(starts, ends - layout.season), np.minimum(stops, ends + ahead), strict=True)
        found = [_values(frame, own).iloc[np.concatenate([np.arange(*pair) for pair in edges])]]
        if weather is not None and own.key in weather:
            found.append(weather[own.key][weather["ds"] > frame["ds"].iloc[ends - 1].max()])
        for detail in dict.fromkeys(filter(None, map(own.stand_ins, found))):
            note(repairs, "not_learnt", 1, detail)
    return repairs


def _time_issues(windows: Windows, real: list[Issue | None]) -> np.ndarray:
    """(rows,) the moment of issue with each row as the cutoff. Fills `windows.issue_day`."""
    moments = windows.times.copy()
    for head, origin, issue in zip(windows.first, windows.end, real, strict=True):
        own = slice(head, origin + windows.layout.horizon)
        moments[own], days = planned_issues(
            windows.times[own], windows.local[own], windows.timezone, windows.layout.inputs
        )
        if issue:
            moments[head:origin] = np.minimum(moments[head:origin], issue.moment)
            moments[origin - 1], days[origin - 1 - head] = issue.moment, issue.day
        if windows.issue_day is not None:
            windows.issue_day[own] = days
    return moments


def _excuse_last_holes(windows: Windows, series: CleanSeries) -> list[Repair]:
    """A covariate that ends a few steps short of the horizon has been filled like a gap, and that will do."""
    leads, delivered = windows.leads(windows.end), windows.delivered(windows.end)
    most = np.minimum(series.longest_hole, delivered.sum(axis=1, keepdims=True) // 4)
    repairs: list[Repair] = []
    for index, name in enumerate(windows.layout.columns[windows.layout.past :]):
        missing = ~windows.future_given[leads, index] & delivered
        holes = leads[missing & (missing.sum(axis=1, keepdims=True) <= most)]
        windows.future_given[holes, index] = True
        note(
            repairs,
            "extended",
            len(holes),
            f"The last coming values of {name!r} were filled from earlier ones.",
        )
    return list(dict.fromkeys(repairs))  # the columns of one covariate say the same


def _after(series: CleanSeries, last: pd.Timestamp, local: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
    if series.frequency is None:
        return (numbers := times_after(last, steps, None, None).to_numpy()), numbers
    return open_times_after(last, local, steps, series.frequency, series.timezone, series.open_times)


def _join_weather(windows: Windows, weather: pd.DataFrame, moments: np.ndarray) -> None:
    """Fill `windows.issued`. Where a covariate was not measured, its last forecast stands in for its past."""
    assert windows.issued is not None
    layout, horizon = windows.layout, windows.layout.horizon
    forecast = [own for own in layout.covariates if own.key in weather]
    columns = {  # by their place among the future ones
        layout.columns.index(own.name) - layout.past + place: column
        for own in forecast
        for place, column in enumerate(own.encoded(weather[own.key]).T)
    }
    weather = weather.reset_index(drop=True)
    by_series = dict(list(weather.groupby("unique_id"))) if "unique_id" in weather else None
    joined: dict[int, np.ndarray] = {}
    joined_grid = windows.times[:0]
    for name, head, origin in zip(windows.ids, windows.first, windows.end, strict=True):
        own = weather if by_series is None else by_series.get(name, weather[:0])
        issued_at, valid_at = _ticks(pd.Index(own["issued_at"])), _ticks(pd.Index(own["ds"]))
        grid = windows.times[head : origin + horizon]
        # A panel's series mostly share their times, and then one join serves all that share their weather.
        if by_series is not None or not np.array_equal(grid, joined_grid):
            joined, joined_grid = {}, grid
        for index, column in columns.items():
            if index not in joined:
                joined[index] = known_at_cutoffs(
                    issued_at, valid_at, column[own.index], grid, moments[head:origin]
                )
            known = joined[index].copy()
            past = windows.inputs[head:origin, 1 + layout.past + index]
            np.copyto(past[1:], known[:-1, 0], where=np.isnan(past[1:]))
            covered = ~np.isnan(known)
            # The file's own values serve only before the forecasts begin, and for the real forecast, where
            # they are not observations. In between they would pass off perfect weather as forecast.
            from_file = sliding_window_view(windows.future_given[head + 1 : origin + horizon, index], horizon)
            from_file = from_file & ~covered
            from_file[:-1][np.maximum.accumulate(covered.any(axis=1))[:-1]] = False
            stand_in(known, repair.fill_gaps(past, layout.season), layout.season)
            windows.issued[head + 1 : origin + 1, :, index] = np.where(from_file, np.nan, known)
            windows.future_given[origin : origin + horizon, index] |= covered[-1]


def _repair(block: np.ndarray, length: int, layout: Layout, settings: InputSettings) -> None:
    """Fill one series' gaps and its padding, in place."""
    real = block[layout.context :]
    if np.isnan(real[0, 0]):  # a meter's first reading has no increment, and no forecast is scored from it
        real[0, 0] = np.nan_to_num(real[1, 0])
    for column in range(block.shape[1]):
        real[:, column] = repair.fill_gaps(real[:, column], layout.season)
    if settings.spike_threshold is not None:
        real[:, 0] = repair.repair_spikes(real[:, 0], settings.spike_threshold)
    if settings.median_filter > 1:
        real[:, 0] = repair.median_filter(real[:, 0], settings.median_filter)
    period = next(period for period in (layout.cycle, layout.season, 1) if period <= length)
    block[: layout.context] = real[np.arange(-layout.context, 0) % period]


def _ticks(times: pd.Index) -> np.ndarray:
    return times.as_unit("us").asi8 if isinstance(times, pd.DatetimeIndex) else times.to_numpy()
