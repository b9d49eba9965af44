"""Columns whose cells are names: of a series, or of a covariate's categories."""

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.covariates import EMPTY, MOST_CATEGORIES
from forecast_pipeline.series.limits import MAX_SERIES, check_size
from forecast_pipeline.series.messages import listing, note
from forecast_pipeline.series.reading.cells import is_missing, mostly
from forecast_pipeline.series.reading.numbers import FLAGS, is_numeric, numbers
from forecast_pipeline.series.reading.table import Table, folded, is_text, sample
from forecast_pipeline.series.settings import ReadSettings

JOINT = "/"  # in the name of a series, between the cells of several columns
_QUANTITY = r"[-+]?\d[\d.,]* ?\D+"


def series_labels(table: Table, names: tuple[str, ...]) -> pd.Categorical:
    """Columns as names of series, in sorted order; missing where a cell is empty."""
    fix, parts = "Check `series_id`, or split the file.", []
    for name in names:
        codes, found = pd.factorize(table.columns[name])
        check_size(len(found), MAX_SERIES, f"series in column {name!r}", fix)
        labels = pd.array([_as_text(label) or None for label in found], dtype="str")
        if len(names) > 1:  # store 1 becomes 1.0 on its way through pandas
            labels = pd.Series(labels).str.replace(r"^(\d+)\.0$", r"\1", regex=True).array
        parts.append(pd.Categorical(labels).take(codes, allow_fill=True))
    return joined_labels(parts, f"the columns {listing(names)}")


def note_similar_names(labels: pd.Categorical, repairs: list[Repair]) -> None:
    """They are not merged, since case tells some codes apart."""
    keys = labels.categories.map(lambda name: folded(name).rstrip("."))
    similar = labels.categories[keys.duplicated(keep=False)]
    detail = f"Names that are nearly the same are separate series: {listing(similar)}."
    note(repairs, "similar_names", len(similar), detail)


def joined_labels(parts: list[pd.Categorical], origin: str) -> pd.Categorical:
    labels = parts[0]
    for part in parts[1:]:
        pairs = labels.codes.astype(np.int64) * len(part.categories) + part.codes
        codes, found = pd.factorize(np.where(labels.isna() | part.isna(), -1, pairs))
        check_size(len(found), MAX_SERIES, f"series in {origin}", "Check `series_id`, or split the file.")
        first, second = np.divmod(found, len(part.categories))
        names = (labels.categories[first] + JOINT + part.categories[second]).where(found >= 0)
        if names.has_duplicates:
            raise UserError(
                f"Two series in {origin} would both be named {names[names.duplicated()][0]!r}. Take the "
                f"{JOINT!r} out of their names."
            )
        labels = pd.Categorical(names).take(codes)
    return labels


def covariate_values(
    table: Table, name: str, settings: ReadSettings, repairs: list[Repair]
) -> np.ndarray | pd.Categorical:
    """Numbers, or categories whatever their case. All words for a missing value are one category, EMPTY."""
    column = table.columns[name]
    if folded(name) not in map(folded, settings.categorical_covariates) and not _is_words(column, settings):
        return numbers(table, name, settings, repairs)
    codes, found = pd.factorize(column, use_na_sentinel=False)
    labels = pd.Series([folded(_as_text(label)).removesuffix(".0") for label in found], dtype="str")
    declared = labels.isin([folded(_as_text(value)) for value in settings.missing_values])
    return pd.Categorical(labels.mask(is_missing(labels) | declared, EMPTY)).take(codes)


def one_per_series(
    table: Table, name: str, values: np.ndarray | pd.Categorical, series: pd.Categorical
) -> np.ndarray | pd.Categorical:
    """A static covariate on every row. It need be written on only one row of its series."""
    column = pd.Series(values)
    given = column.notna() & (column != EMPTY)
    rows = pd.Series(np.arange(len(column))).where(given).groupby(series.codes).transform("first")
    first = values[rows.fillna(column.index.to_series()).to_numpy(np.int64)]
    if (differs := given.to_numpy() & (first != values) & (series.codes >= 0)).any():
        row = np.argmax(differs)
        raise UserError(
            f"{table.where(row)}: {name!r} is one of the `static_covariates`, but changes from "
            f"{_as_text(first[row])!r} to {_as_text(values[row])!r} within the series {series[row]!r}. "
            "If it changes over time, list it in `past_covariates` or `future_covariates`."
        )
    return first


def _is_words(column: pd.Series, settings: ReadSettings) -> bool:
    """Numbers with a word among them, or with their unit, are damaged numbers and no categories."""
    if not is_text(column) or is_numeric(column, settings):
        return False
    cells = column.drop_duplicates()
    cells = cells[~is_missing(cells) & ~cells.isin([str(value).strip() for value in settings.missing_values])]
    quantities = len(cells) > MOST_CATEGORIES and mostly(sample(cells), _QUANTITY)
    return not quantities and not cells.str.lower().isin([*FLAGS, "0", "1"]).all()


def _as_text(label: object) -> str:
    if pd.isna(label):
        return ""
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)
