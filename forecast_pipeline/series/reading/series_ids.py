"""Which columns tell the series apart, when the user does not say."""

import re
from itertools import combinations

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.duplicates import MANY_DUPLICATES
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.reading.cells import mostly
from forecast_pipeline.series.reading.dates import PERIODS_A_DAY
from forecast_pipeline.series.reading.days import are_dates, rows_a_date
from forecast_pipeline.series.reading.numbers import is_numeric
from forecast_pipeline.series.reading.roles import measurements
from forecast_pipeline.series.reading.table import Table, is_text, sample
from forecast_pipeline.series.reading.time_columns import holds_clock, holds_dates, part_of, words
from forecast_pipeline.series.settings import ReadSettings

_SERIES_NAMES = ("unique id", "series id", "item id", "series", "entity id")
_ID_NAME = re.compile(r"\b(id|name|station|site|meter|sensor|store|item|turbine|feeder)$")
_PERIOD_NUMBERS = (*PERIODS_A_DAY, 25, 50, 100)  # with those of the day on which the clocks go back
_MOST_CANDIDATES, _PROBED_TIMES = 12, 30


def find_series_ids(
    table: Table, times: np.ndarray | None, targets: tuple[str, ...], taken: set[str], settings: ReadSettings
) -> tuple[str, ...]:
    """In the table's order. `targets` are those known so far."""
    named = named_series_id(table, taken)
    free = [name for name in table.columns if name not in taken and name != named]
    if times is not None and not targets and len(only := measurements(table, free, settings)) == 1:
        targets, free = tuple(only), [name for name in free if name not in only]
    if times is None:
        found = [named] if named else _without_times(table, free, settings)
    elif named is None:
        found = _explaining(table, times, targets, free, settings)
    else:
        # An item may be sold in many stores.
        places = pd.factorize(table.columns[named])[0] * len(table) + pd.factorize(times)[0]
        repeats = free and pd.Index(places).duplicated().mean() > MANY_DUPLICATES
        found = [named, *(_explaining(table, places, targets, free, settings) if repeats else ())]
    return tuple(name for name in table.columns if name in found)


def named_series_id(table: Table, taken: set[str]) -> str | None:
    """A column whose name says that it tells series apart."""
    for name, column in table.columns.items():
        if (
            name not in taken
            and words(name) in _SERIES_NAMES
            and (words(name) != "series" or _holds_labels(column))
            and (words(name) != "entity id" or column.nunique() > 1)
        ):
            return name
    return None


def _without_times(table: Table, free: list[str], settings: ReadSettings) -> list[str]:
    if table.files is not None and settings.time is None:
        raise UserError(
            f"The files of {table.name} have no time column. If each is a series, set "
            '`series_id="file"`; if they continue one another in the order of their names, set `time=[]`.'
        )
    return [name for name in free if _runs_in_blocks(name, table.columns[name])][:1]


def _explaining(
    table: Table, times: np.ndarray, targets: tuple[str, ...], free: list[str], settings: ReadSettings
) -> list[str]:
    """The columns that explain why rows with different values share a time."""
    if not free or settings.merge_duplicates or (times[1:] > times[:-1]).all():
        return []
    rows = np.flatnonzero(pd.Index(times).duplicated(keep=False) & pd.notna(times))
    if not len(rows):
        return []

    # Files that overlap, or a few stray repeats, hint at several series only where their values differ.
    if table.files is not None or len(rows) < 2 * MANY_DUPLICATES * len(table):
        probes = (targets or measurements(table, free, settings))[-3:]
        distinct = pd.DataFrame({n: table.columns[name].array[rows] for n, name in enumerate(probes)})
        rows = rows[~distinct.assign(time=times[rows]).duplicated().to_numpy()]
    clashes = pd.Index(times[rows]).duplicated()
    share = clashes.sum() / len(table)
    if not clashes.any() or (share < 1 / 3 and _only_clock_changes(times[rows][clashes])):
        return []

    numeric = {name for name in free if is_numeric(table.columns[name], settings)}
    most_at_once, labels = pd.Series(times[rows]).value_counts().max(), {}
    for name in (name for name in free if _holds_labels(table.columns[name])):
        codes, found = pd.factorize(table.columns[name])
        # Whole-number measurements also differ from row to row, but take many more values.
        if 1 < len(found) <= max(2 * most_at_once, len(table) / 10 * (name not in numeric)):
            labels[name] = codes
    answers: dict[tuple[str, ...], np.ndarray] = {
        (name,): codes
        for name, codes in labels.items()
        if _left(codes[rows], times[rows]) <= 0.1 * clashes.sum()
    }
    if not answers and share > MANY_DUPLICATES:
        answers = _together(labels, times, rows, 2 * most_at_once) or _by_whole_days(labels, times)
    if not answers:
        return []

    def is_time_of_day(name: str, alone: bool) -> bool:
        """24, 48 or 96 numbers a day are more likely its hours or quarter hours than as many series."""
        periods = name in numeric and labels[name].max() + 1 in _PERIOD_NUMBERS
        return bool(part_of(name) or (periods and (alone or not _ID_NAME.search(words(name)))))

    # A column that describes the series names them only where no other does.
    static = set(map(table.match, settings.static_covariates))
    answers = {names: codes for names, codes in answers.items() if not static & set(names)} or answers
    # A number and a name for the same meter are one answer; the name reads better.
    best = min(answers, key=lambda names: (len(numeric.intersection(names)), answers[names].max()))
    agreed = all(np.array_equal(codes, answers[best]) for codes in answers.values())
    alone = len(best) == 1 and times.dtype.kind == "M"
    if agreed and share > MANY_DUPLICATES and not any(is_time_of_day(name, alone) for name in best):
        return list(best)
    raise UserError(
        f"In {table.name}, {clashes.sum():,} rows repeat a time with another value, and differ in "
        f"{listing(dict.fromkeys(name for names in answers for name in names))}. If they are separate "
        "series, name the column or columns with `series_id`; if one is part of the time, add it to `time`; "
        "to average such rows, set `merge_duplicates=true`."
    )


def _left(codes: np.ndarray, times: np.ndarray) -> int:
    """The rows that still repeat a time within their series."""
    return int(pd.DataFrame({"label": codes, "time": times}).duplicated().sum())


def _together(
    labels: dict[str, np.ndarray], times: np.ndarray, rows: np.ndarray, most_series: int
) -> dict[tuple[str, ...], np.ndarray]:
    """The smallest sets of columns that explain the repeats, with their series on a sample of the times."""
    distinct = np.unique(times[rows])
    rows = rows[np.isin(times[rows], distinct[:: max(1, len(distinct) // _PROBED_TIMES)])]
    probed = pd.DataFrame({name: labels[name][rows] for name in list(labels)[:_MOST_CANDIDATES]})
    for size in (2, 3, 4):
        sets = combinations(probed, size)
        series = ((names, probed.groupby(list(names), sort=False).ngroup().to_numpy()) for names in sets)
        if answers := {
            names: codes
            for names, codes in series
            if codes.max() < most_series and _left(codes, times[rows]) <= 0.01 * len(rows)
        }:
            return answers
    return {}


def _by_whole_days(labels: dict[str, np.ndarray], times: np.ndarray) -> dict[tuple[str, ...], np.ndarray]:
    """Two meters with 24 rows a date are not one with 48, nor are four stores with 6 rows one with 24."""
    if not are_dates(times):
        return {}
    whole = rows_a_date(times, np.zeros(len(times), np.int64))[1]
    counts = {name: rows_a_date(times, codes)[1] for name, codes in labels.items()}
    return {
        (name,): labels[name]
        for name, count in counts.items()
        if 1 < count != whole and (count in PERIODS_A_DAY or whole == count * (labels[name].max() + 1))
    }


def _holds_labels(column: pd.Series) -> bool:
    """Text or whole numbers, as opposed to measurements and times."""
    cells = sample(column)
    if is_text(column):
        return (
            not mostly(cells, r"-?\d*[.,](?:\d\d+|[1-9])")
            and not holds_dates(column)
            and not holds_clock(column)
        )
    return column.dtype.kind in "iuf" and bool((cells % 1 == 0).all())


def _runs_in_blocks(name: str, column: pd.Series) -> bool:
    """Without times, several series show as a name that holds for a stretch of rows and never returns."""
    if not _ID_NAME.search(words(name)):
        return False
    codes, found = pd.factorize(column)
    return 1 < len(found) <= len(column) / 3 and bool((np.diff(codes) >= 0).all())


def _only_clock_changes(times: np.ndarray) -> bool:
    """Whether at most one hour a year repeats. A summer-time flag would explain those, but is no series."""
    if times.dtype.kind != "M":
        return False
    hours = np.unique(times.astype("M8[h]"))
    return len(hours) <= 1 + len(np.unique(hours.astype("M8[Y]")))
