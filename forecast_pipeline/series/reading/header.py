"""Find the table in a rectangle of text cells: its header, its rows, and what only surrounds it."""

import re

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.messages import note, place
from forecast_pipeline.series.reading.cells import CLOCK, DATE, NUMBER, is_missing, looks_like, mostly, plain
from forecast_pipeline.series.reading.table import Table, distinct_names, folded, sample

_HEAD_ROWS = 1000
_VALUE = f"{NUMBER}|{DATE}|{CLOCK}"
_SUMMARY = (
    r"(?:grand |sub)?(?:totals?|sum|summe|gesamt|mean|average|avg|min(?:imum)?|max(?:imum)?|合计|总计)"
    r"(?:[ :].*)?"
)
_UNIT = re.compile(
    r"[\[(].*[\])]|units?|-|%|°.*|deg.*|[kmg]?(wh?|var?h?|v|a|hz|pa|j)|hpa|m?bar|[cfk]|[ck]?m|mm|kg|t|s|h|ppm"
    r"|rpm|usd|eur|gbp|[$€£]|pcs|count|utc|ts|rn|avg|smp|.{1,4}/.{1,3}|(yyyy|dd|mm|hh)[-/.:].*",
    re.IGNORECASE,
)


def _trimmed(cells: pd.Series) -> pd.Series:
    """Quotes that follow a blank are still around their cell. Any other quote is part of its text."""
    blanks = " \t\r\xa0\u3000\u200b\ufeff"
    if (cells := cells.str.strip(blanks)).str.startswith('"').any():
        return cells.str.replace(r'^"([^"]*)"$', r"\1", regex=True).str.strip(blanks)
    return cells


def find_table(name: str, cells: pd.DataFrame, separator: str | None, target: str | None) -> Table | None:
    """The table among `cells`, whose index holds line numbers, or None if they hold no numbers."""
    for column in cells:
        cells[column] = _trimmed(cells[column])
    blank = np.logical_and.reduce([(cells[column] == "").to_numpy() for column in cells])
    filled = np.flatnonzero(~blank)
    if not len(filled):
        return None

    # The later half of the rows shows what each column holds, however long the preamble is.
    body = {column: sample(cells[column].iloc[filled[len(filled) // 2] :]) for column in cells}
    values = [column for column in cells if mostly(body[column], _VALUE)]
    values = values or [column for column in cells if mostly(sample(cells[column]), _VALUE)]
    if not values:
        return None
    fullest = max(len(body[column]) for column in values)
    values = [column for column in values if 2 * len(body[column]) >= fullest]
    dates = [column for column in values if mostly(body[column], DATE)]
    anchor = cells[(dates or values)[0]]
    is_data = looks_like(plain(anchor), DATE if dates else _VALUE)
    if not dates:
        is_data |= is_missing(anchor) & (anchor != "").to_numpy()

    head = filled[:_HEAD_ROWS]
    above = head[: _first_run(is_data[head])]
    if separator == " " and not len(body[cells.columns[-1]]):
        # Blanks split a sentence too, but into more cells than the table has.
        above = above[(cells.iloc[above, -1] == "").to_numpy()]
    header = _header(cells.iloc[above][values], is_data[above], target)
    start = int(np.argmax(is_data)) if header is None else above[header] + 1
    keep = ~blank
    if len(cells.columns) == 1 and blank[start : filled[-1]].sum() < 0.3 * len(cells):
        keep[: filled[-1]] = True  # A spreadsheet saves an empty cell of a lone column as an empty line.
    keep[:start] = False
    notes = _notes(cells, values, keep & ~is_data & ~blank, is_data, dated=bool(dates))
    keep &= ~notes

    repairs: list[Repair] = []
    titles = (~blank[:start]).sum() - (header is not None)
    note(repairs, "title_rows", titles, "Title and comment rows above the table were skipped.")
    note(repairs, "note_rows", notes.sum(), "Rows of units, totals, comments or repeated names were skipped.")
    note(repairs, "empty_rows", (blank & ~keep)[start:].sum(), "Empty rows were skipped.")

    names = [""] * len(cells.columns) if header is None else cells.iloc[start - 1].tolist()
    names[0] = names[0].removeprefix("# ").removeprefix("#") or names[0]
    lines = cells.index.to_numpy()[keep]
    rows = np.flatnonzero(keep)
    if not len(rows):
        return None
    wanted = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows
    columns = [cells.pop(column).iloc[wanted].reset_index(drop=True) for column in list(cells)]
    if header is not None and separator in (",", " "):
        _refuse_spill(name, names, columns, lines, separator)
    named = zip(names, distinct_names(names), columns, strict=True)
    kept = {label: column for given, label, column in named if given or (column != "").any()}
    return Table(name, kept, lines, separator, repairs=tuple(repairs))


def _first_run(is_data: np.ndarray) -> int:
    """Where three rows of data first follow one another. Export details may hold a date or two."""
    runs = np.flatnonzero(is_data[:-2] & is_data[1:-1] & is_data[2:])
    return int(runs[0] if len(runs) else np.argmax(is_data))


def _header(above: pd.DataFrame, is_data: np.ndarray, target: str | None) -> int | None:
    """Which of the rows above the data names the columns."""
    rows = above.to_numpy(dtype=object)
    width = len(above.columns)
    filled = rows != ""
    words = np.column_stack([~looks_like(above[c], _VALUE) & ~is_missing(above[c]) for c in above])
    # A title fills only the first cell, whereas a header may leave just that one empty.
    wide = (2 * filled.sum(axis=1) > width) | (filled[:, 1:].all(axis=1) & (width > 1))
    wide &= ~is_data
    if width == 1 and is_data.any():
        wide[np.argmax(is_data) :] = False
    candidates = np.flatnonzero(wide & (2 * words.sum(axis=1) > filled.sum(axis=1)))
    if not len(candidates):
        # Columns may be named by numbers, such as those of meters.
        return int(np.argmax(wide)) if wide.any() else None

    for row in candidates[::-1]:
        if target is not None and folded(target) in map(folded, rows[row]):
            return int(row)
    row = candidates[-1]
    while row - 1 in candidates and _holds_units(rows[row], rows[row - 1]):
        row -= 1
    return int(row)


def _holds_units(row: np.ndarray, above: np.ndarray) -> bool:
    units = sum(_UNIT.fullmatch(cell) is not None for cell in row)
    names, names_above = (len(set(cells) - {""}) for cells in (row, above))
    return names < names_above or (2 * units > (row != "").sum() and names == names_above)


def _notes(
    cells: pd.DataFrame, values: list[int], odd: np.ndarray, is_data: np.ndarray, dated: bool
) -> np.ndarray:
    """Which rows inside or below the table are not data. A damaged row of data stays, to be named later."""
    positions = np.arange(len(cells))
    last = np.flatnonzero(is_data)[-1] if is_data.any() else len(cells)
    outside = (positions < np.argmax(is_data)) | (positions > last)
    notes = np.zeros(len(cells), dtype=bool)
    if odd.any():
        rows = cells[odd]
        numbers = np.logical_or.reduce([looks_like(rows[column], _VALUE) for column in values])
        labelled = np.logical_or.reduce([looks_like(rows[column], _SUMMARY) for column in rows])
        comment = rows.iloc[:, 0].str.startswith("#") & ~is_missing(rows.iloc[:, 0])
        # Without dates, a word among the numbers stands for a step of the series.
        notes[odd] = comment | labelled | (~numbers & (outside[odd] | dated | (len(values) > 1)))
    if not dated and 0 not in values and is_data.any():
        notes[last] = looks_like(cells.iloc[last : last + 1, 0], _SUMMARY).all()
    return notes


def _refuse_spill(
    name: str, names: list[str], columns: list[pd.Series], lines: np.ndarray, separator: str
) -> None:
    """A separator inside an unquoted number moves its digits into a column that has no name."""
    last_named = max(number for number, given in enumerate(names) if given)
    for column in columns[last_named + 1 :]:
        spilled = column.str.match(r"-?\d").to_numpy()
        if spilled.any():
            raise UserError(
                f"{place(name, lines[spilled.argmax()])} has more cells than the header has names. If a "
                f"number or a name holds {separator!r}, put it in quotes or save the file with another "
                "separator."
            )
