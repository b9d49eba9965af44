"""A second file with forecasts of the future covariates, each stamped with when it was issued."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean_series import CleanSeries, categorical
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.plausibility import refuse_missing_codes
from forecast_pipeline.series.reading.categories import JOINT, covariate_values, series_labels
from forecast_pipeline.series.reading.dates import Stamps
from forecast_pipeline.series.reading.series_ids import named_series_id
from forecast_pipeline.series.reading.sources import load
from forecast_pipeline.series.reading.table import Table
from forecast_pipeline.series.reading.time_columns import find_time, holds_dates, words
from forecast_pipeline.series.reading.times import parse_times
from forecast_pipeline.series.reading.zones import place_in_time
from forecast_pipeline.series.settings import ReadSettings, as_names

_ISSUE_NAME = re.compile(
    r"issue|\binit|\brun\b|reference|\bref\b|created|published|as ?of|origin|cutoff|\bbase"
)


def read_weather(
    source: Path | pd.DataFrame, series: CleanSeries, settings: ReadSettings, issue_column: str | None
) -> pd.DataFrame:
    """Columns `issued_at`, `ds`, `unique_id` if the file tells series apart, and `future:<name>`.

    Both times have the dtype of the series' `ds`. Rows are sorted by `issued_at`, then `ds`, and no
    two share their times and series.
    """
    if series.frequency is None:
        raise UserError("`weather_file` needs a series with a time column. Name it with `time`.")
    # These settings describe the main file's layout; the rest say how numbers and dates are written.
    own = replace(settings, target=None, time=None, sheet=None, time_format=None)
    own = replace(own, categorical_covariates=(*own.categorical_covariates, *categorical(series.frame)))
    table = load(source, own)
    covariates = {name: column for name in settings.future_covariates if (column := table.match(name))}
    if not covariates:
        raise UserError(
            f"{table.name} has none of the `future_covariates` ({listing(settings.future_covariates)}). "
            f"Its columns are {listing(table.columns)}."
        )
    issue = table.find(issue_column, "issue_column") if issue_column else _issue_column(table)
    taken = {issue, *covariates.values()}
    valid = find_time(table, own, taken)
    if not valid:
        raise UserError(
            f"{table.name} needs a column with the time that each forecast is for, besides {issue!r}."
        )

    key = _series_columns(table, series, settings, taken | set(valid))
    keys = {"unique_id": series_labels(table, key)} if key else {}
    codes = keys["unique_id"].codes if key else np.zeros(len(table), dtype=np.int8)
    # A repeated hour of issue is taken as its later pass, so that no forecast is known early.
    issued = _times(table, (issue,), series, own, None)
    runs = pd.MultiIndex.from_arrays([codes, issued.asi8]).factorize()[0]
    valid_times = _times(table, valid, series, own, runs)
    values = {
        f"future:{name}": covariate_values(table, column, own, []) for name, column in covariates.items()
    }
    frame = pd.DataFrame({"issued_at": issued, "ds": valid_times, **keys, **values})
    for name, column in covariates.items():
        if isinstance(numbers := values[f"future:{name}"], np.ndarray):
            refuse_missing_codes(column, numbers, settings.real_values, table.where)

    index = ["issued_at", "ds", *keys]
    frame = frame.dropna(subset=index).drop_duplicates()
    repeated = frame.index[frame.duplicated(index)]
    if len(repeated) and not settings.merge_duplicates:
        raise UserError(
            f"{table.where(repeated[0])} repeats an issue time and a valid time with other values. If the "
            "file holds several places, give it the `series_id` column; to average them, set "
            "`merge_duplicates=true`."
        )
    merge = {name: "mean" if isinstance(own, np.ndarray) else "first" for name, own in values.items()}
    frame = frame.groupby(index, observed=True, as_index=False).agg(merge)
    return _for_each_series(frame, table, key, series, as_names(settings.series_id))


def _for_each_series(
    frame: pd.DataFrame, table: Table, key: tuple[str, ...], series: CleanSeries, ids: tuple[str, ...]
) -> pd.DataFrame:
    """Weather that has only some of the id columns, such as the store, serves all of that store's series."""
    names = series.frame["unique_id"].cat.categories
    if not key or names.isin(frame["unique_id"]).any():
        return frame
    places = [place for place, name in enumerate(ids) if table.match(name) in key]
    own = [JOINT.join(part for n, part in enumerate(name.split(JOINT)) if n in places) for name in names]
    frame = frame.merge(pd.DataFrame({"unique_id": own, "series": pd.Categorical(names)}))
    if frame.empty:
        raise UserError(f"Column {listing(key)} of {table.name} names none of the series {listing(names)}.")
    return frame.assign(unique_id=frame.pop("series"))


def _issue_column(table: Table) -> str:
    named = [name for name in table.columns if _ISSUE_NAME.search(words(name))]
    named = [name for name in named if holds_dates(table.columns[name])] or named
    if len(named) != 1:
        raise UserError(
            f"Name the column of {table.name} that says when a forecast was issued with `issue_column`. "
            f"Its columns are {listing(table.columns)}."
        )
    return named[0]


def _series_columns(
    table: Table, series: CleanSeries, settings: ReadSettings, taken: set[str]
) -> tuple[str, ...]:
    """The columns named as in the main file, or one that holds the names of its series."""
    names = set(series.frame["unique_id"].cat.categories)
    if names == {series.target}:
        return ()
    if key := tuple(filter(None, map(table.match, as_names(settings.series_id)))):
        return key
    if named := named_series_id(table, taken):
        return (named,)
    for name in (name for name in table.columns if name not in taken):
        found = set(table.columns[name].drop_duplicates().astype("str"))
        if found & names and len(found & names) >= 0.5 * len(found):
            return (name,)
    return ()


def _times(
    table: Table, names: tuple[str, ...], series: CleanSeries, settings: ReadSettings, runs: np.ndarray | None
) -> pd.DatetimeIndex:
    stamps = parse_times(table, names, settings)
    if not isinstance(stamps, Stamps):
        raise UserError(f"{listing(names)} in {table.name} must hold dates and times.")
    if stamps.offset is not None and series.timezone is None:
        raise UserError(
            f"The times in {table.name} have a UTC offset and those of the series have none. Set `timezone`."
        )
    if stamps.offset is None and series.timezone == "UTC" and settings.timezone is None:
        frame = series.frame
        if (frame["ds"].dt.tz_localize(None) != frame["local"]).any():
            raise UserError(
                f"The times of the series have a UTC offset and those in {table.name} have none. Set "
                "`timezone`."
            )
    return place_in_time(stamps, runs, series.timezone, [])[0]
