"""One table from a file, a folder of files or a DataFrame."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.limits import MAX_BYTES, MAX_INPUT_VALUES, MAX_ROWS, check_size
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.reading.header import find_table
from forecast_pipeline.series.reading.matlab import matlab_frame
from forecast_pipeline.series.reading.table import Table, distinct_names
from forecast_pipeline.series.reading.text_file import text_cells
from forecast_pipeline.series.reading.unpacking import Unpacker, unpacked_name
from forecast_pipeline.series.reading.workbook import workbook_table
from forecast_pipeline.series.settings import ReadSettings

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", *_WORKBOOKS, *_PARQUET, ".mat")
_NOT_DATA = (".", "~$", "readme", "license", "licence")
_SHORTEN = "Keep only the recent rows or the needed columns."


def source_files(path: Path) -> list[Path]:
    """The file itself, or the series files of a folder in the order of their names."""
    if not path.exists():
        near = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        raise UserError(f"There is no file or folder {str(path)!r}.{suggestion(path.name, near)}")
    if not path.is_dir():
        return [path]
    return _series_files(file for file in path.iterdir() if file.is_file())


def is_series_file(path: Path) -> bool:
    """By its name. An archive may hold one."""
    inner = unpacked_name(path)
    return inner.suffix.lower() in SUFFIXES or (inner != path and not inner.suffix[1:].isalpha())


def plain_first(paths: list[Path]) -> list[Path]:
    """Without the packed copies, or the archive of the download, that lie beside plain files."""
    plain = {path.name.lower() for path in paths if unpacked_name(path) == path}

    def adds_rows(inner: Path) -> bool:
        return not plain or (inner.suffix.lower() in SUFFIXES and inner.name.lower() not in plain)

    return [path for path in paths if path.name.lower() in plain or adds_rows(unpacked_name(path))]


def _series_files(files: Iterable[Path]) -> list[Path]:
    kept = (file for file in files if is_series_file(file) and not file.name.lower().startswith(_NOT_DATA))
    return plain_first(sorted(kept, key=_name_order))


def require_small(source: Path, files: list[Path]) -> None:
    check_size(sum(file.stat().st_size for file in files), MAX_BYTES, f"bytes in {source.name}", _SHORTEN)


def _name_order(file: Path) -> str:
    """part2 comes before part10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name)


def load(source: Path | pd.DataFrame, settings: ReadSettings) -> Table:
    table = (
        _frame_table("the DataFrame", source)
        if isinstance(source, pd.DataFrame)
        else _path_table(source, settings)
    )
    if not len(table) or not table.columns:
        raise UserError(f"{table.name} is empty: it has no rows of data.")
    check_size(len(table), MAX_ROWS, f"rows in {table.name}", _SHORTEN)
    return table


def _path_table(source: Path, settings: ReadSettings) -> Table:
    path = Path(source)
    try:
        files = source_files(path)
        if not files:
            raise UserError(f"The folder {str(path)!r} holds no file that ends in {', '.join(SUFFIXES)}.")
        require_small(path, files)
        with tempfile.TemporaryDirectory(prefix="forecast-pipeline-") as spare:
            tables = [_file_table(file, settings) for file in _unpacked(files, Unpacker(Path(spare)))]
    except OSError as error:
        raise UserError(f"{str(path)!r} cannot be read: {error}.") from error
    return tables[0] if len(tables) == 1 else _stacked(path.name, tables)


def _unpacked(files: list[Path], unpacker: Unpacker) -> list[Path]:
    """An archive is read as a folder is."""
    plain = []
    for file in files:
        held = unpacker.files(file)
        if len(held) != 1:
            held = _series_files(held)
        if not held:
            raise UserError(f"{file.name} holds no file that ends in {', '.join(SUFFIXES)}.")
        plain += held
    require_small(files[0], plain)
    return plain


def _file_table(path: Path, settings: ReadSettings) -> Table:
    suffix = path.suffix.lower()
    if suffix in _PARQUET:
        return _frame_table(path.name, _parquet_frame(path))
    if suffix == ".mat":
        return _frame_table(path.name, matlab_frame(path, settings.first_target))
    if suffix in _WORKBOOKS:
        table = workbook_table(path, settings)
    else:
        table = find_table(path.name, *text_cells(path, settings.decimal), settings.first_target)
    if table is None:
        raise UserError(f"{path.name} has no rows of data: no column holds numbers or dates.")
    return table


def _parquet_frame(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            rows, columns = file.metadata.num_rows, file.metadata.num_columns
            check_size(rows, MAX_ROWS, f"rows in {path.name}", _SHORTEN)
            check_size(rows * columns, MAX_INPUT_VALUES, f"values in {path.name}", _SHORTEN)
            return file.read().to_pandas()
    except pa.ArrowException as error:
        raise UserError(f"{path.name} cannot be read as Parquet: {error}") from error


def arrow_frame(stream: pa.RecordBatchReader) -> pd.DataFrame:
    batches, rows = [], 0
    for batch in stream:
        check_size(rows := rows + len(batch), MAX_ROWS, "rows or more in the table", _SHORTEN)
        batches.append(batch)
    return pa.Table.from_batches(batches, stream.schema).to_pandas()


def _frame_table(name: str, frame: pd.DataFrame) -> Table:
    index = frame.index
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    # An unnamed index of integers only counts rows.
    levels = [level for level in levels if level.name is not None or level.dtype.kind not in "iu"]
    named = [(level.name or "index", pd.Series(level)) for level in levels if level.name not in frame.columns]
    named += [(label, column) for label, column in frame.items()]
    labels = [" ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label, _ in named]
    columns = dict(zip(distinct_names(labels), (_plain_type(column) for _, column in named), strict=True))
    return Table(name, columns, np.arange(1, len(frame) + 1))


def _plain_type(column: pd.Series) -> pd.Series:
    """A column as numbers, times or trimmed text."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pd.ArrowDtype):
        column = pa.array(column).to_pandas()
    if column.dtype.kind in "biufM":
        return column
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    return column.astype("str").fillna("").str.strip()


def _stacked(name: str, tables: list[Table]) -> Table:
    """The files of a folder below one another, in the columns that they all have."""
    shared = list(tables[0].columns)
    for table in tables[1:]:
        shared = [column for column in shared if table.match(column)]
        if len(shared) < min(2, len(tables[0].columns)):
            raise UserError(
                f"{tables[0].name} has the columns {listing(tables[0].columns)}, but {table.name} has "
                f"{listing(table.columns)}. The files of a folder need the same column names."
            )
    columns = {}
    for column in shared:
        parts = [table.columns[table.find(column, "target")] for table in tables]
        if len({part.dtype for part in parts}) > 1:
            parts = [part.astype("str").fillna("") for part in parts]
        columns[column] = pd.concat(parts, ignore_index=True)

    sizes = [len(table) for table in tables]
    files = pd.Categorical.from_codes(np.repeat(range(len(tables)), sizes), [table.name for table in tables])
    columns.setdefault("file", pd.Series(files.map(lambda file: Path(file).stem), dtype="str"))
    repairs: dict[str, Repair] = {}
    for repair in (repair for table in tables for repair in table.repairs):
        earlier = repairs[repair.kind].count if repair.kind in repairs else 0
        repairs[repair.kind] = Repair(repair.kind, earlier + repair.count, repair.detail)
    lines = np.concatenate([table.lines for table in tables])
    return Table(name, columns, lines, tables[0].separator, files, tuple(repairs.values()))
