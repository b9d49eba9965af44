"""The table of a spreadsheet workbook."""

import datetime
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.reading.header import find_table
from forecast_pipeline.series.reading.table import Table, folded
from forecast_pipeline.series.reading.unpacking import require_small_inside
from forecast_pipeline.series.settings import ReadSettings


def workbook_table(path: Path, settings: ReadSettings) -> Table | None:
    from python_calamine import CalamineError

    try:
        require_small_inside(path)
        with pd.ExcelFile(path, engine="calamine") as book:
            sheets = {
                name: pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
                .to_numpy()
                .tolist()
                for name in _wanted(path, book.sheet_names, settings.sheet)
            }
    except (CalamineError, BadZipFile) as error:
        raise UserError(f"{path.name} cannot be read as a workbook: {error}. Save it again.") from error

    found = {
        name: find_table(path.name, _cells(rows), None, settings.first_target)
        for name, rows in sheets.items()
        if rows
    }
    tables = {name: table for name, table in found.items() if table is not None}
    # Cover sheets and notes hold a number or two, but no series.
    tables = {name: table for name, table in tables.items() if len(table) > 3} or tables
    if (target := settings.first_target) is not None:
        tables = {name: table for name, table in tables.items() if table.match(target)} or tables
    if len(tables) > 1:
        raise UserError(f"{path.name} has tables on the sheets {listing(tables)}. Name one with `sheet`.")
    return next(iter(tables.values()), None)


def _wanted(path: Path, names: list[str], sheet: str | None) -> list[str]:
    wanted = [name for name in names if sheet is None or folded(name) == folded(sheet)]
    if not wanted:
        raise UserError(f"{path.name} has no sheet {sheet!r} (`sheet`). Its sheets are {listing(names)}.")
    return wanted


def _cells(rows: list[list]) -> pd.DataFrame:
    """Cells as text, so that a sheet and the CSV saved from it take the same path."""
    return pd.DataFrame([[_text(cell) for cell in row] for row in rows], range(1, len(rows) + 1), dtype="str")


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        # A sheet keeps times as fractions of a day, and filling down lets them drift by milliseconds.
        return str((cell + datetime.timedelta(milliseconds=500)).replace(microsecond=0))
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)
