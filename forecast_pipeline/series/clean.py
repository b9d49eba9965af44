"""Put the rows that were read on a regular grid, and count every change."""

from dataclasses import replace

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.calendar import calendar_seasons
from forecast_pipeline.series.clean_series import CleanSeries, Repair
from forecast_pipeline.series.duplicates import merge_duplicates
from forecast_pipeline.series.grid import as_times
from forecast_pipeline.series.holes import interpolate_holes, longest_hole
from forecast_pipeline.series.messages import note
from forecast_pipeline.series.open_times import (
    OpenTimes,
    can_close,
    find_open_times,
    is_open,
    share_open,
    week_of_steps,
)
from forecast_pipeline.series.placing import IrregularTimes, fill, snap
from forecast_pipeline.series.plausibility import refuse_missing_codes, refuse_stray_times
from forecast_pipeline.series.reading import RawSeries
from forecast_pipeline.series.resampling import coarse_step, resample
from forecast_pipeline.series.rows import Rows
from forecast_pipeline.series.screening import find_meters, from_launch, screen
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.series.step import Step, infer_step, step_of

_ROW = Step("row", "fixed", 1)


def clean(raw: RawSeries, settings: ReadSettings, frequency: str | None = None) -> CleanSeries:
    """`frequency` is the step of the result, if it is known: a few new rows may not show it."""
    repairs = list(raw.repairs)
    dated = "local" in raw.frame
    if not dated and (settings.resample or frequency):
        need = "`resample` needs" if settings.resample else f"A series with the step {frequency!r} needs"
        raise UserError(f"{need} a time column, and none was found. Name it with `time`.")

    rows = _sorted(Rows.of(raw.frame), repairs)
    for name, values in rows.values.items():
        if not rows.is_category(name):
            column = name.partition(":")[2] or raw.target
            refuse_missing_codes(column, values, settings.real_values, rows.where)
    rows = _trimmed(rows, repr(raw.target), repairs)
    rows = merge_duplicates(rows, settings.merge_duplicates, repairs)
    step = _ROW
    if dated:
        refuse_stray_times(rows)
        step = step_of(frequency) if frequency and not settings.resample else _own_step(rows)
    if settings.resample:
        rows, step = _resampled(rows, step, raw, settings, repairs)

    rows, positions = snap(rows, step, raw.timezone, repairs)
    open_times = _open_times(rows, step, settings, frequency) if dated else ()
    if dated and not settings.resample:
        _refuse_slower_series(rows, step, open_times)
    if open_times:
        rows, positions = _while_open(rows, positions, open_times, repairs)
    empty = ~rows.measured & rows.reach(rows.measured)[1]
    detail = f"Rows without a target stay missing.{rows.in_series(rows.series[empty])}"
    note(repairs, "empty_values", empty.sum(), detail)
    rows = fill(rows, positions, step, raw.timezone, open_times, repairs)

    season, week = calendar_seasons(step.alias, open_times, rows.local[0]) if dated else (1, 0)
    if settings.drop_before_launch:
        rows = from_launch(rows, week or season, repairs)
    rows = interpolate_holes(rows, settings, season, repairs)
    cumulative = find_meters(rows, season) if settings.cumulative is None else settings.cumulative
    narrower = settings.series_open_times
    if narrower is None:
        searching = dated and frequency is None and settings.open_times is None
        narrower = _series_open_times(rows, step, open_times) if searching else {}
    some = "; ".join(f"{name!r} {', '.join(own)}" for name, own in list(narrower.items())[:10])
    note(repairs, "series_open_times", len(narrower), f"Series are forecast at their own times only: {some}.")
    found = replace(settings, open_times=open_times, cumulative=cumulative)
    rows = screen(rows, (season, week or season), found, repairs)
    return CleanSeries(
        frame=_frame(rows, dated, raw.timezone),
        target=raw.target,
        frequency=step.alias if dated else None,
        timezone=raw.timezone,
        past_covariates=raw.past_covariates,
        future_covariates=raw.future_covariates,
        static_covariates=raw.static_covariates,
        repairs=tuple(repairs),
        open_times=open_times,
        series_open_times=narrower,
        cumulative=cumulative,
        longest_hole=longest_hole(settings, season),
    )


def _open_times(rows: Rows, step: Step, settings: ReadSettings, frequency: str | None) -> OpenTimes:
    if settings.open_times is None:
        # Rows that need to be told their step are too few to show when it pauses.
        return () if frequency else find_open_times(rows.local[rows.measured], step)
    if settings.open_times and not can_close(step):
        raise UserError(f"`open_times` needs steps that divide a day, and the step is {step.alias!r}.")
    return settings.open_times


def _series_open_times(rows: Rows, step: Step, shared: OpenTimes) -> dict[str, OpenTimes]:
    """Of the series that leave steps of the shared grid out, such as a shop that alone closes on Sundays."""
    measured, (first, last), found = rows.measured, rows.bounds(), {}
    for own in map(slice, first, last + 1) if len(first) > 1 else ():
        times = () if measured[own].all() else find_open_times(rows.local[own][measured[own]], step)
        if share_open(times) < share_open(shared):
            found[rows.names[rows.series[own.start]]] = times
    return found


def _while_open(
    rows: Rows, positions: np.ndarray, open_times: OpenTimes, repairs: list[Repair]
) -> tuple[Rows, np.ndarray]:
    kept, when = is_open(rows.local, open_times), ", ".join(open_times)
    if not (kept & rows.measured).any():
        raise UserError(f"No reading lies within the open times, {when}. Check `open_times`.")
    if (lost := ~kept & rows.measured).any():
        detail = f"Readings outside {when} were dropped, first {rows.where(np.argmax(lost))}."
        note(repairs, "closed_rows", lost.sum(), detail + rows.in_series(rows.series[lost]))
    kept[kept] = _within_values(rows[kept])
    return rows[kept], positions[kept]


def _resampled(
    rows: Rows, fine: Step, raw: RawSeries, settings: ReadSettings, repairs: list[Repair]
) -> tuple[Rows, Step]:
    coarse = coarse_step(str(settings.resample))
    if fine.unit != "fixed" and abs(fine.length / coarse.length - 1) < 0.01:
        return rows, fine
    try:
        rows = snap(rows, fine, raw.timezone, repairs)[0]
    except IrregularTimes as error:
        if settings.resample_by == "sum":
            raise UserError(
                "The rows have no regular step, so a sum cannot be known to be complete. "
                'Set `resample_by` to "mean".'
            ) from error
    rows = resample(rows, fine, coarse, settings.resample_by, raw.timezone, repairs)
    return _trimmed(rows, f"{raw.target!r}, in whole steps of `resample`,", []), coarse


def _sorted(rows: Rows, repairs: list[Repair]) -> Rows:
    if (rows.series[1:] < rows.series[:-1]).any():
        rows = rows[np.argsort(rows.series, kind="stable")]
    backwards = rows.continues & (rows.time[1:] < rows.time[:-1])
    if not backwards.any():
        return rows
    detail = (
        f"Rows earlier than the one above were put in time order.{rows.in_series(rows.series[1:][backwards])}"
    )
    note(repairs, "unsorted", backwards.sum(), detail)
    return rows[np.lexsort((rows.time, rows.series))]


def _within_values(rows: Rows) -> np.ndarray:
    """From each series' first measurement to its last, or to its last known-future covariate."""
    known = [~np.isnan(column) for name, column in rows.values.items() if name.startswith("future:")]
    return rows.reach(rows.measured)[0] & rows.reach(np.logical_or.reduce([rows.measured, *known]))[1]


def _trimmed(rows: Rows, target: str, repairs: list[Repair]) -> Rows:
    measured = rows.measured
    if measured.all():
        return rows
    if not measured.any():
        raise UserError(f"The target {target} has no values. Check `target` and `missing_values`.")
    keep = _within_values(rows)
    lost = np.setdiff1d(rows.series, rows.series[keep])
    note(repairs, "empty_series", len(lost), f"Series without any value were dropped.{rows.in_series(lost)}")
    note(repairs, "empty_ends", (~keep).sum(), "Rows before the first value or after the last were dropped.")
    return rows[keep]


def _own_step(rows: Rows) -> Step:
    # Rows without a target may be finer than the series, or be weekends of a business calendar.
    candidates = rows[rows.measured] if rows.measured.sum() >= 10 else rows
    for known in (candidates, rows):
        gaps = np.diff(known.time)[known.continues]
        if len(gaps):
            return infer_step(gaps, known.local)
    raise UserError(
        f"There are too few rows: a series needs at least 2 times to show its step, and {rows.where(0)} is "
        "the only one of its series."
    )


def _refuse_slower_series(rows: Rows, step: Step, open_times: OpenTimes) -> None:
    """A series none of whose rows are one step apart has another step, and would be mostly gaps."""
    first, last = rows.bounds()
    week = week_of_steps(rows.local[0], step, open_times) if open_times else ()
    closest = np.diff(week).min() if len(week) > 1 else step.length
    near = np.append(rows.continues & (np.diff(rows.time) < 1.5 * closest), False)
    slow = first[(last - first >= 10) & ~np.logical_or.reduceat(near, first)]
    if len(slow):
        raise UserError(
            f"The step is {step.alias!r}, but the rows from {rows.where(slow[0])} on are always further "
            f"apart.{rows.in_series(rows.series[slow])} Give rows with one step, or set `resample` to the "
            "coarser one."
        )


def _frame(rows: Rows, dated: bool, timezone: str | None) -> pd.DataFrame:
    first, last = rows.bounds()
    labels = pd.Categorical.from_codes(
        rows.series.copy(), dtype=rows.source["unique_id"].dtype, validate=False
    )
    if len(first) < len(labels.categories):
        labels = labels.remove_unused_categories()
    # Copies, because the arrays may still be those of the caller's DataFrame.
    if dated:
        times = {"ds": as_times(rows.time.copy(), timezone), "local": rows.local.astype("M8[us]")}
    else:
        times = {"ds": rows.time - np.repeat(rows.time[first], last - first + 1)}
    values = {name: rows.typed(name) for name in rows.values}
    return pd.DataFrame({"unique_id": labels, **times, **values}, copy=False)
