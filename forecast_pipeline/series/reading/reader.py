"""Read a source: find its columns, type them, and keep the rows that have a time."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.limits import MAX_SERIES, check_size
from forecast_pipeline.series.messages import listing, note
from forecast_pipeline.series.reading.dates import Stamps
from forecast_pipeline.series.reading.numbers import numbers
from forecast_pipeline.series.reading.raw_series import RawSeries
from forecast_pipeline.series.reading.roles import find_series_id, find_target, named_series_id
from forecast_pipeline.series.reading.sources import load
from forecast_pipeline.series.reading.table import Table, folded
from forecast_pipeline.series.reading.time_columns import find_time
from forecast_pipeline.series.reading.times import parse_times
from forecast_pipeline.series.reading.zones import place_in_time
from forecast_pipeline.series.settings import ReadSettings


def read(source: Path | pd.DataFrame, settings: ReadSettings) -> RawSeries:
    """The series in a file, a folder of files or a DataFrame. Anything ambiguous is a `UserError`."""
    table = load(source, settings)
    repairs = list(table.repairs)
    target = table.find(settings.target, "target") if settings.target is not None else None
    series_id = table.find(settings.series_id, "series_id") if settings.series_id is not None else None
    covariates = _covariates(table, settings, target)

    taken = {name for name in (target, series_id, *covariates.values()) if name is not None}
    compared = _compared(table, settings, taken, repairs)
    taken |= set(compared.values())
    time = find_time(table, settings, taken)
    if settings.time is not None and target in time:
        raise UserError(f"Column {target!r} cannot be both the `target` and the `time`.")
    if series_id is not None and series_id == target:
        raise UserError(f"Column {target!r} cannot be both the `target` and the `series_id`.")
    stamps = parse_times(table, time, settings) if time else None
    taken |= set(time)
    if series_id is None:
        times = stamps.instants if isinstance(stamps, Stamps) else stamps
        series_id = named_series_id(table, taken) or find_series_id(table, times, target, taken, settings)
    target = target or find_target(table, taken | {series_id or ""}, settings)

    labels = series_labels(table, series_id) if series_id else _one_label(target, len(table))
    columns: dict[str, object] = {"unique_id": labels}
    timezone = None
    if isinstance(stamps, Stamps):
        columns["ds"], columns["local"], timezone = place_in_time(
            stamps, labels.codes, settings.timezone, repairs
        )
    else:
        columns["ds"] = _step_numbers(table, time, stamps, labels.codes)
    columns["y"] = numbers(table, target, settings, repairs)
    for role, name in (covariates | compared).items():
        columns[role] = (
            np.full(len(table), np.nan) if name is None else numbers(table, name, settings, repairs)
        )
    columns["file"] = _one_label(table.name, len(table)) if table.files is None else table.files
    columns["line"] = table.lines

    frame = pd.DataFrame(columns, copy=False)
    if isinstance(stamps, Stamps):
        frame = _without(frame, np.isnat(stamps.instants), table, "time", repairs)
    frame = _without(frame, frame["unique_id"].isna().to_numpy(), table, "series_id", repairs)
    order = stamps.order if isinstance(stamps, Stamps) else None
    return RawSeries(
        frame=frame,
        target=target,
        timezone=timezone,
        time=time,
        series_id=series_id,
        day_first={"day": True, "month": False}.get(order or "", settings.day_first),
        past_covariates=tuple(settings.past_covariates),
        future_covariates=tuple(settings.future_covariates),
        repairs=tuple(repairs),
    )


def series_labels(table: Table, name: str) -> pd.Categorical:
    """A column as names of series, in sorted order; missing where the cell is empty."""
    codes, found = pd.factorize(table.columns[name])
    check_size(len(found), MAX_SERIES, f"series in column {name!r}", "Check `series_id`, or split the file.")
    names = [str(label).removesuffix(".0") if isinstance(label, float) else str(label) for label in found]
    return pd.Categorical(pd.array([label or None for label in names], dtype="str")).take(
        codes, allow_fill=True
    )


def _one_label(name: str, rows: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.zeros(rows, dtype=np.int8), dtype=_one_category(name), validate=False)


@lru_cache(maxsize=64)
def _one_category(name: str) -> pd.CategoricalDtype:
    """Making one is a noticeable share of a single forecast's time."""
    return pd.CategoricalDtype([name])


def _covariates(table: Table, settings: ReadSettings, target: str | None) -> dict[str, str | None]:
    """The source column of each covariate; None for one that only the weather file has."""
    named = [*settings.past_covariates, *settings.future_covariates]
    columns: dict[str, str | None] = {
        f"past:{name}": table.find(name, "past_covariates") for name in settings.past_covariates
    }
    for name in settings.future_covariates:
        columns[f"future:{name}"] = (
            table.match(name) if settings.weather_file else table.find(name, "future_covariates")
        )
    sources = [table.match(name) or folded(name) for name in named]
    if len(set(sources)) < len(sources):
        twice = sorted({name for name in sources if sources.count(name) > 1})
        raise UserError(f"{listing(twice)} is named twice in `past_covariates` and `future_covariates`.")
    if target in sources:
        raise UserError(
            f"The target {target!r} cannot be one of the `past_covariates` or `future_covariates`."
        )
    return columns


def _compared(table: Table, settings: ReadSettings, taken: set[str], repairs: list[Repair]) -> dict[str, str]:
    """The source column of each forecast to compare with. See `CleanSeries.require_compared`."""
    columns: dict[str, str] = {}
    for name in settings.compare_with:
        if (column := table.match(name)) is None:
            note(repairs, "not_compared", 1, table.lacks(name, "compare_with"))
        elif column in taken:
            detail = f"Column {column!r} is in `compare_with`, so it cannot also be the target or an input."
            note(repairs, "not_compared", 1, detail)
        elif column not in columns.values():
            columns[f"compared:{name}"] = column
    return columns


def _step_numbers(
    table: Table, time: tuple[str, ...], steps: np.ndarray | None, series: np.ndarray
) -> np.ndarray:
    """Without dates: the place of each row in its series, by a column that counts steps or else by order."""
    if steps is None:
        return pd.Series(series).groupby(series).cumcount().to_numpy()
    distinct = np.unique(steps)
    counts = (steps - distinct[0]) / (np.median(np.diff(distinct)) if len(distinct) > 1 else 1)
    uneven = ~(np.abs(counts - np.round(counts)) < 0.25)
    if uneven.any():
        raise UserError(
            f"{table.where(np.argmax(uneven))}: column {time[0]!r} holds neither dates nor evenly spaced "
            "steps. Name the time column with `time`, give `time_format`, or set `time=[]` to read the rows "
            "in order."
        )
    return np.round(counts).astype(np.int64)


def _without(
    frame: pd.DataFrame, lacking: np.ndarray, table: Table, setting: str, repairs: list[Repair]
) -> pd.DataFrame:
    """Drop the few rows that lack a time or a series. Many mean that the column is the wrong one."""
    if not lacking.any():
        return frame
    measured = frame[lacking & frame["y"].notna().to_numpy()]
    if len(measured) > max(1, 0.01 * len(frame)) or lacking.all():
        first = (measured if len(measured) else frame).index[0]
        raise UserError(
            f"{table.where(first)} has an empty `{setting}` cell (rows like it: {lacking.sum():,}). Fill it "
            f"in on every row, or name another column with `{setting}`."
        )
    note(repairs, f"no_{setting}", lacking.sum(), f"Rows with an empty `{setting}` cell were dropped.")
    return frame[~lacking].reset_index(drop=True)
