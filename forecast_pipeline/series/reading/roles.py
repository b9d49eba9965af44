"""Which column is the target, and which tells the series apart, when the user does not say."""

import re

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.duplicates import MANY_DUPLICATES
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.reading.cells import mostly
from forecast_pipeline.series.reading.numbers import is_numeric
from forecast_pipeline.series.reading.table import Table, is_text, sample
from forecast_pipeline.series.reading.time_columns import holds_clock, holds_dates, part_of, words
from forecast_pipeline.series.settings import ReadSettings

_SERIES_NAMES = ("unique id", "series id", "item id", "series")
_PERIODS_A_DAY = (24, 25, 48, 50, 96, 100, 144, 288)
_COUNTER_NAME = re.compile(r"|no|nr|n|id|idx|index|row|record|序号|unnamed.*|column \d+")


def named_series_id(table: Table, taken: set[str]) -> str | None:
    """A column whose name says that it tells series apart."""
    for name, column in table.columns.items():
        if (
            name not in taken
            and words(name) in _SERIES_NAMES
            and (words(name) != "series" or _holds_labels(column))
        ):
            return name
    return None


def find_target(table: Table, taken: set[str], settings: ReadSettings) -> str:
    free = [name for name in table.columns if name not in taken]
    if "y" in free and "ds" in table.columns:
        return "y"
    numeric = _measurements(table, free, settings)
    if len(numeric) == 1:
        return numeric[0]
    if not numeric:
        raise UserError(
            f"{table.name} has no column of numbers to forecast. Its columns are {listing(table.columns)}. "
            "Name one with `target`."
        )
    unnamed_pair = table.separator == "," and list(table.columns) == ["column 1", "column 2"]
    hint = ' If each line is one number with a decimal comma, set `decimal` to ",".' if unnamed_pair else ""
    raise UserError(
        f"{table.name} has several numeric columns: {listing(numeric)}. Name one with `target`.{hint}"
    )


def find_series_id(
    table: Table, times: np.ndarray | None, target: str | None, taken: set[str], settings: ReadSettings
) -> str | None:
    """The column that explains why rows with different values share a time."""
    free = [name for name in table.columns if name not in taken]
    if times is None:
        if table.files is not None and settings.time is None:
            raise UserError(
                f"The files of {table.name} have no time column. If each is a series, set "
                '`series_id="file"`; if they continue one another in the order of their names, set `time=[]`.'
            )
        return next((name for name in free if _runs_in_blocks(name, table.columns[name])), None)
    if not free or settings.merge_duplicates or (times[1:] > times[:-1]).all():
        return None
    rows = np.flatnonzero(pd.Index(times).duplicated(keep=False) & pd.notna(times))
    if not len(rows):
        return None

    # Files that overlap, or a few stray repeats, hint at several series only where their values differ.
    if table.files is not None or len(rows) < 2 * MANY_DUPLICATES * len(table):
        probes = [target] if target else _measurements(table, free, settings)[-3:]
        distinct = pd.DataFrame({n: table.columns[name].array[rows] for n, name in enumerate(probes)})
        rows = rows[~distinct.assign(time=times[rows]).duplicated().to_numpy()]
    clashes = pd.Index(times[rows]).duplicated()
    share = clashes.sum() / len(table)
    if not clashes.any() or (share < 1 / 3 and _only_clock_changes(times[rows][clashes])):
        return None

    labels = {}
    most_at_once = pd.Series(times[rows]).value_counts().max()
    for name in (name for name in free if _holds_labels(table.columns[name])):
        codes, found = pd.factorize(table.columns[name])
        left = pd.DataFrame({"label": codes[rows], "time": times[rows]}).duplicated().sum()
        # Whole-number measurements also differ from row to row, but take many more values.
        few = len(found) <= 2 * most_at_once
        few |= len(found) <= len(table) / 10 and not is_numeric(table.columns[name], settings)
        if few and left <= 0.1 * clashes.sum():
            labels[name] = codes
    if not labels:
        return None
    # A number and a name for the same meter are one answer; the name reads better.
    best = min(labels, key=lambda name: (is_numeric(table.columns[name], settings), labels[name].max()))
    agreed = all(np.array_equal(codes, labels[best]) for codes in labels.values())
    # 24, 48 or 96 numbers a day are more likely its hours or quarter hours than as many series.
    periods = is_numeric(table.columns[best], settings) and (labels[best].max() + 1) in _PERIODS_A_DAY
    if agreed and share > MANY_DUPLICATES and not periods and part_of(best) is None:
        return best
    raise UserError(
        f"In {table.name}, {clashes.sum():,} rows repeat a time with another value, and differ in "
        f"{listing(labels)}. If they are separate series, name the column with `series_id`; if it is part of "
        "the time, add it to `time`; to average such rows, set `merge_duplicates=true`."
    )


def _measurements(table: Table, names: list[str], settings: ReadSettings) -> list[str]:
    """The numeric columns, without row counters and calendar parts unless nothing else is left."""
    columns = {name: table.columns[name] for name in names}
    numeric = [name for name, column in columns.items() if is_numeric(column, settings)]
    numeric = [name for name in numeric if not holds_dates(columns[name]) and not holds_clock(columns[name])]
    if len(numeric) < 2:
        return numeric
    calendar = ("year", "quarter", "month", "day", "day_of_year", "hour")
    return [n for n in numeric if not _counts_rows(n, columns[n]) and part_of(n) not in calendar] or numeric


def _counts_rows(name: str, column: pd.Series) -> bool:
    if not _COUNTER_NAME.fullmatch(words(name)):
        return False
    values = pd.to_numeric(column.iloc[:1000], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    return len(values) > 1 and bool((np.abs(np.diff(values)) == 1).mean() > 0.9)


def _holds_labels(column: pd.Series) -> bool:
    """Text or whole numbers, as opposed to measurements and times."""
    cells = sample(column)
    if is_text(column):
        return not mostly(cells, r"-?\d*[.,]\d+") and not holds_dates(column) and not holds_clock(column)
    return column.dtype.kind in "iuf" and bool((cells % 1 == 0).all())


def _runs_in_blocks(name: str, column: pd.Series) -> bool:
    """Without times, several series show as a name that holds for a stretch of rows and never returns."""
    if not re.search(r"\b(id|name|station|site|meter|sensor|store|item|turbine|feeder)$", words(name)):
        return False
    codes, found = pd.factorize(column)
    return 1 < len(found) <= len(column) / 3 and bool((np.diff(codes) >= 0).all())


def _only_clock_changes(times: np.ndarray) -> bool:
    """Whether at most one hour a year repeats. A summer-time flag would explain those, but is no series."""
    if times.dtype.kind != "M":
        return False
    hours = np.unique(times.astype("M8[h]"))
    return len(hours) <= 1 + len(np.unique(hours.astype("M8[Y]")))
