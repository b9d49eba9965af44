"""Which columns are the target, the covariates and the forecasts to compare with."""

import re

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.messages import listing, note
from forecast_pipeline.series.reading.numbers import is_numeric
from forecast_pipeline.series.reading.table import Table, fits, folded
from forecast_pipeline.series.reading.time_columns import holds_clock, holds_dates, part_of, words
from forecast_pipeline.series.settings import ROLES, ReadSettings

_COUNTER_NAME = re.compile(r"|no|nr|n|id|idx|index|row|record|序号|unnamed.*|column \d+")


def find_target(table: Table, taken: set[str], settings: ReadSettings) -> str:
    free = [name for name in table.columns if name not in taken]
    if "y" in free and "ds" in table.columns:
        return "y"
    numeric = measurements(table, free, settings)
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
        f"{table.name} has several numeric columns: {listing(numeric)}. Name one with `target`. If each is a "
        f'series, name several, or all with "*".{hint}'
    )


def target_columns(table: Table, taken: set[str], settings: ReadSettings) -> dict[str, str]:
    """By the name of its series, each column that `target` lists or that fits a pattern there."""
    found: dict[str, str] = {}
    for name in settings.targets:
        if "*" not in name or table.match(name):
            found.setdefault(table.find(name, "target"), name)
            continue
        free = [column for column in table.columns if column not in taken and fits(column, name)]
        if not (fitting := measurements(table, free, settings)):
            raise UserError(table.lacks(name, "target"))
        found = {column: column for column in fitting} | found
    return {name: column for column, name in found.items()}


def covariate_columns(
    table: Table, settings: ReadSettings, targets: tuple[str, ...]
) -> dict[str, str | None]:
    """The source column of each covariate; None for one that only the weather file has."""
    columns: dict[str, str | None] = {}
    sources = []
    for role in ROLES:
        for name in getattr(settings, f"{role}_covariates"):
            optional = role == "future" and settings.weather_file
            columns[f"{role}:{name}"] = (
                table.match(name) if optional else table.find(name, f"{role}_covariates")
            )
            sources.append(table.match(name) or folded(name))
    lists = "`past_covariates`, `future_covariates` and `static_covariates`"
    if twice := sorted({name for name in sources if sources.count(name) > 1}):
        raise UserError(f"{listing(twice)} is named twice in {lists}.")
    if both := set(targets) & set(sources):
        raise UserError(f"The target {listing(sorted(both))} cannot be one of the {lists}.")
    for name in settings.categorical_covariates:
        if (table.match(name) or folded(name)) not in sources:
            raise UserError(f"{name!r} is in `categorical_covariates`, but in none of {lists}.")
    return columns


def compared_columns(
    table: Table, settings: ReadSettings, taken: set[str], repairs: list[Repair]
) -> dict[str, str]:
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


def measurements(table: Table, names: list[str], settings: ReadSettings) -> list[str]:
    """The numeric columns, without row counters and calendar parts unless nothing else is left."""
    columns = {name: table.columns[name] for name in names if name != "file" or table.files is None}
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
