"""Read a source: find its columns, type them, and keep the rows that have a time."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.limits import MAX_ROWS, MAX_SERIES, check_size
from forecast_pipeline.series.messages import listing, note
from forecast_pipeline.series.reading import days, roles
from forecast_pipeline.series.reading.categories import (
    covariate_values,
    joined_labels,
    note_similar_names,
    one_per_series,
    series_labels,
)
from forecast_pipeline.series.reading.dates import Stamps
from forecast_pipeline.series.reading.numbers import numbers
from forecast_pipeline.series.reading.raw_series import RawSeries
from forecast_pipeline.series.reading.series_ids import find_series_ids
from forecast_pipeline.series.reading.sources import load
from forecast_pipeline.series.reading.table import Table
from forecast_pipeline.series.reading.time_columns import find_time
from forecast_pipeline.series.reading.times import parse_times
from forecast_pipeline.series.reading.zones import check_zone, place_in_time
from forecast_pipeline.series.settings import UNNAMED, ReadSettings, as_names, one_or_many


@dataclass(frozen=True)
class _Shape:
    """What a table's columns are."""

    target: str
    time: tuple[str, ...]
    stamps: Stamps | np.ndarray | None
    ids: tuple[str, ...]
    others: dict[str, str | None]  # by their names in the frame: covariates, and forecasts to compare with
    clocks: dict[str, int]  # those of the target, if a row is a day
    series: dict[str, str]  # those of the target by their series' names, if there is one for each


def read(source: Path | pd.DataFrame, settings: ReadSettings) -> RawSeries:
    """The series in a file, a folder of files or a DataFrame. Anything ambiguous is a `UserError`."""
    table = load(source, settings)
    repairs = list(table.repairs)
    shape = _find_shape(table, settings, repairs)
    labels = series_labels(table, shape.ids) if shape.ids else _one_label(shape.target, len(table))
    if shape.ids:
        note_similar_names(labels, repairs)
    sources = list(shape.clocks or shape.series.values() or [shape.target])
    check_size(len(table) * len(sources), MAX_ROWS, f"values in {table.name}", "Keep only the recent rows.")
    values = [numbers(table, name, settings, repairs) for name in sources]
    columns: dict[str, np.ndarray | pd.Categorical] = {"unique_id": labels, "y": values[0]}
    for role, name in shape.others.items():
        parse = numbers if role.startswith("compared:") else covariate_values
        columns[role] = np.full(len(table), np.nan) if name is None else parse(table, name, settings, repairs)
        if name and role.startswith("static:"):
            columns[role] = one_per_series(table, name, columns[role], labels)
    columns["file"] = _one_label(table.name, len(table)) if table.files is None else table.files
    columns["line"] = table.lines

    # Until the end, the index holds the table's rows.
    frame, stamps, timezone = pd.DataFrame(columns, copy=False), shape.stamps, None
    if isinstance(stamps, Stamps):
        timezone = check_zone(settings.timezone) or stamps.zone
        readings = None
        if shape.clocks:
            readings = days.from_columns(np.column_stack(values), shape.clocks, stamps, timezone, repairs)
        elif not settings.merge_duplicates:
            readings = days.from_order(table, values[0], stamps, labels.codes, timezone, repairs)
        if readings:
            frame, stamps = _by_reading(frame, readings), readings.stamps
        given = timezone if stamps.offset is None else settings.timezone
        times, local, timezone = place_in_time(stamps, frame["unique_id"].array.codes, given, repairs)
        frame.insert(1, "ds", times)
        frame.insert(2, "local", local)
    else:
        frame.insert(1, "ds", _step_numbers(table, shape.time, stamps, labels.codes))
    if shape.series:
        frame = _by_column(frame, dict(zip(shape.series, values, strict=True)), bool(shape.ids))
    if isinstance(stamps, Stamps):
        frame = _without(frame, frame["ds"].isna().to_numpy(), table, "time", repairs)
    frame = _without(frame, frame["unique_id"].isna().to_numpy(), table, "series_id", repairs)
    order = stamps.order if isinstance(stamps, Stamps) else None
    return RawSeries(
        frame=frame.reset_index(drop=True),
        target=shape.target,
        timezone=timezone,
        time=shape.time,
        series_id=one_or_many(shape.ids),
        day_first={"day": True, "month": False}.get(order or "", settings.day_first),
        past_covariates=tuple(settings.past_covariates),
        future_covariates=tuple(settings.future_covariates),
        static_covariates=tuple(settings.static_covariates),
        wide=settings.targets if shape.series else (),
        repairs=tuple(repairs),
    )


def _find_shape(table: Table, settings: ReadSettings, repairs: list[Repair]) -> _Shape:
    wanted = settings.targets
    targets = tuple(filter(None, map(table.match, wanted)))
    wide = len(wanted) > 1 or (not targets and "*" in "".join(wanted))
    clocks = {} if wide or targets else days.clock_columns(table)
    # Beside such columns, a name that none has is that of their quantity, unless it looks like a slip.
    if (
        not wide
        and not targets
        and wanted
        and (not clocks or (wanted != (UNNAMED,) and suggestion(wanted[0], table.columns)))
    ):
        raise UserError(table.lacks(wanted[0], "target"))
    ids = tuple(dict.fromkeys(table.find(name, "series_id") for name in as_names(settings.series_id)))
    others = roles.covariate_columns(table, settings, targets)
    taken = {name for name in (*targets, *ids, *others.values()) if name is not None}
    others |= roles.compared_columns(table, settings, taken, repairs)
    taken |= set(filter(None, others.values()))

    time = find_time(table, settings, taken | set(clocks))
    for setting, names in (("time", time if settings.time else ()), ("series_id", ids)):
        if both := set(targets) & set(names):
            raise UserError(
                f"Column {listing(sorted(both))} cannot be both the `target` and the `{setting}`."
            )
    stamps = parse_times(table, time, settings) if time else None
    if clocks and not (isinstance(stamps, Stamps) and days.are_dates(stamps.wall)):
        if wanted:
            raise UserError(table.lacks(wanted[0], "target"))
        clocks = {}
    taken |= {*time, *clocks}
    if settings.series_id is None:
        times = stamps.instants if isinstance(stamps, Stamps) else stamps
        # A store's number may both name its series and describe it.
        static = {name for role, name in others.items() if role.startswith("static:")}
        ids = find_series_ids(table, times, targets or tuple(clocks), taken - static, settings)
    taken |= set(ids)
    if (wide or clocks) and settings.compare_with:
        raise UserError("`compare_with` needs the target in one column, with a row for each time and series.")
    if wide:
        return _Shape(UNNAMED, time, stamps, ids, others, {}, roles.target_columns(table, taken, settings))
    name = next(iter(targets or wanted), None) or (
        UNNAMED if clocks else roles.find_target(table, taken, settings)
    )
    return _Shape(name, time, stamps, ids, others, clocks, {})


def _by_reading(frame: pd.DataFrame, readings: days.Readings) -> pd.DataFrame:
    """What a day's row says of a past covariate, such as its mean temperature, is known only at its end."""
    frame = frame.take(readings.rows).assign(y=readings.values)
    early = frame.index.duplicated("last")
    return frame.assign(**{name: frame[name].mask(early) for name in frame if name.startswith("past:")})


def _by_column(frame: pd.DataFrame, values: dict[str, np.ndarray], has_ids: bool) -> pd.DataFrame:
    """The frame once for each column of the target."""
    check_size(len(values), MAX_SERIES, "series in the columns of `target`", "Name fewer.")
    names, y = pd.Categorical(list(values)).repeat(len(frame)), [own[frame.index] for own in values.values()]
    frame = frame.take(np.tile(np.arange(len(frame)), len(values)))
    labels = (
        joined_labels([frame["unique_id"].array, names], "`series_id` and `target`") if has_ids else names
    )
    return frame.assign(unique_id=labels, y=np.concatenate(y))


def _one_label(name: str, rows: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.zeros(rows, dtype=np.int8), dtype=_one_category(name), validate=False)


@lru_cache(maxsize=64)
def _one_category(name: str) -> pd.CategoricalDtype:
    """Making one is a noticeable share of a single forecast's time."""
    return pd.CategoricalDtype([name])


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
    return frame[~lacking]
