"""Numbers as people write them: either decimal mark, grouped thousands, words for missing."""

import numpy as np
import pandas as pd
import pyarrow as pa

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.messages import note
from forecast_pipeline.series.reading.cells import CURRENCY, NUMBER, is_missing, looks_like, mostly, plain
from forecast_pipeline.series.reading.table import Table, is_text, sample
from forecast_pipeline.series.settings import ReadSettings

_OTHER_MARK = {".": ",", ",": "."}
FLAGS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def is_numeric(column: pd.Series, settings: ReadSettings) -> bool:
    if not is_text(column):
        return column.dtype.kind in "iuf" and bool(column.notna().any())
    cells = sample(column)
    # A long tail of "-" may hide the few readings from the sample.
    cells = cells if not is_missing(cells).all() else sample(column[~is_missing(column)])
    return mostly(cells[~cells.isin(_missing_words(settings))] if settings.missing_values else cells, NUMBER)


def numbers(table: Table, name: str, settings: ReadSettings, repairs: list[Repair]) -> np.ndarray:
    """A column as float64, with NaN wherever a reading is missing."""
    column = table.columns[name]
    declared = np.zeros(len(column), dtype=bool)
    if is_text(column):
        if settings.missing_values:
            declared = column.isin(_missing_words(settings)).to_numpy()
            column = column.mask(declared, "")
        values = _from_text(table, name, column, settings, repairs)
    elif column.dtype.kind == "M":
        raise UserError(
            f"Column {name!r} of {table.name} holds times. The target must be numbers, and a covariate "
            "numbers or text."
        )
    else:
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)

    infinite = np.isinf(values)
    for code in (
        pd.to_numeric(list(settings.missing_values), errors="coerce") if settings.missing_values else ()
    ):
        # A code such as -999.9 is not exact in a file of 32-bit floats.
        declared = declared | np.isclose(values, code, rtol=1e-7, atol=0)
    note(
        repairs, "missing_values", declared.sum(), f"In {name!r}, the `missing_values` were read as missing."
    )
    note(repairs, "infinite_values", infinite.sum(), f"In {name!r}, infinite values were read as missing.")
    return np.where(declared | infinite, np.nan, values)


def _missing_words(settings: ReadSettings) -> list[str]:
    return [value.strip() for value in settings.missing_values if isinstance(value, str)]


def _from_text(
    table: Table, name: str, cells: pd.Series, settings: ReadSettings, repairs: list[Repair]
) -> np.ndarray:
    mark = settings.decimal or _decimal_mark(table, name, cells)
    if not cells.str.contains(_OTHER_MARK[mark], regex=False).any():
        try:
            return _cast(cells if mark == "." else cells.str.replace(",", "."), (cells == "").to_numpy())
        except pa.ArrowInvalid:
            pass  # Most columns are plain; only the others pay for the patterns below.

    missing = is_missing(cells)
    words = (missing & (cells != "")).sum()
    note(repairs, "missing_words", words, f"In {name!r}, marks such as 'NA' or '-' were read as missing.")
    text = cells
    valid = missing | looks_like(text, _pattern(mark))
    if not valid.all():
        text = _bare(cells)
        valid = missing | looks_like(text, _pattern(mark))
    if not valid.all():
        row = np.argmin(valid)
        covariates = (*settings.past_covariates, *settings.static_covariates, *settings.future_covariates)
        hint = "Codes of categories belong in `categorical_covariates`." * (
            name in map(table.match, covariates)
        )
        raise UserError(
            f"{table.where(row)}: {cells.iloc[row]!r} in column {name!r} is not a number with {mark!r} as "
            f"`decimal` mark (cells like it: {(~valid).sum():,}). Correct it, or list it in "
            f"`missing_values` if it stands for a missing reading. {hint}".strip()
        )
    return _cast(text.str.replace(_OTHER_MARK[mark], "").str.replace(",", "."), missing)


def _cast(text: pd.Series, missing: np.ndarray) -> np.ndarray:
    return (
        pa.array(text.mask(missing) if missing.any() else text)
        .cast(pa.float64())
        .to_numpy(zero_copy_only=False)
    )


def _pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}]\d{{2,3}})*[{_OTHER_MARK[mark]}]\d{{3}}"
    return rf"[-+]?(?:(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf(?:inity)?)"


def _bare(cells: pd.Series) -> pd.Series:
    """Without currency and percent signs, blanks between thousands, and an accountant's (1) or 1- for -1."""
    text = plain(cells).str.lower().replace(FLAGS).str.replace("−", "-")
    text = text.str.replace(rf" ?(?:{CURRENCY}|%) ?|^'", "", regex=True)
    return text.str.replace(r"[ '’](\d{3})", r"\1", regex=True).str.replace(
        r"^\((.+)\)$|^(.+)-$", r"-\1\2", regex=True
    )


def _decimal_mark(table: Table, name: str, cells: pd.Series) -> str:
    """The column's own evidence decides, then the other columns'. 1,234 alone is no evidence."""
    mark = _evident_mark(sample(cells))
    if mark:
        return mark
    has_comma = cells.str.contains(",", regex=False).any()
    if not has_comma and (
        table.separator not in (";", "\t", "|") or not cells.str.contains(".", regex=False).any()
    ):
        return "."

    text = _bare(cells)
    doubtful = looks_like(text, _EITHER)
    mark = _evident_mark(text)
    if mark or not doubtful.any():
        return mark or "."
    elsewhere = {_evident_mark(sample(other)) for other in table.columns.values() if is_text(other)} - {None}
    if len(elsewhere) == 1:
        return str(elsewhere.pop())
    # Whoever writes 987 without decimals would not write 1.230 with a closing zero, unless it means 1230.
    hundreds = looks_like(text, r"-?\d{3}").sum()
    if hundreds >= 3 and text[doubtful].str.endswith("0").any():
        return "." if has_comma else ","
    if not has_comma and not hundreds and table.separator != ";":
        return "."
    row = np.argmax(doubtful)
    raise UserError(
        f"{table.where(row)}: the mark in {cells.iloc[row]!r} (column {name!r}) may be a decimal mark or may "
        'group thousands. Set `decimal` to "." or ",".'
    )


def _evident_mark(text: pd.Series) -> str | None:
    """The decimal mark under which more cells are numbers."""
    point, comma = (looks_like(text, _pattern(mark)).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","
