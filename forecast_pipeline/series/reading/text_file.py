"""From the bytes of a text file to a rectangle of cells."""

import csv
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.limits import MAX_ROWS, check_size
from forecast_pipeline.series.messages import place

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_SAMPLE_BYTES = 200_000
# A semicolon outranks a comma because files with decimal commas hold both on every line.
_SEPARATORS = "\t;|, "
_ONE_COLUMN = "\x1f"
_NUMBER_WITH_COMMA = re.compile(r"-?(?:[\d.\s]*\d(,\d+)?|\d{1,3}(,\d+)*(\.\d+)?)")


def text_cells(path: Path, decimal: str | None) -> tuple[pd.DataFrame, str | None]:
    """The cells, indexed by line number, and the separator. Short lines are padded with empty cells."""
    _require_few_lines(path)
    content = _as_utf8(path)
    lines = [line for line in content[:_SAMPLE_BYTES].decode(errors="ignore").splitlines() if line.strip()]
    body = [line for line in lines if not line.startswith("#")]
    body = body[len(body) // 2 :][-500:]
    if not body:
        raise UserError(f"{path.name} is empty: it has no rows of data.")

    separator = _separator(lines, body, decimal)
    width = _width(body, separator)
    if separator == " ":
        content, width = _single_blanks(content, lines, width)
    try:
        cells = _split(content, separator, width)
    except (pa.ArrowInvalid, csv.Error) as error:
        raise UserError(
            f"{path.name} cannot be split into columns. Check it for a quote that is never closed. ({error})"
        ) from error
    if content.count(b'"') % 2 and len(cells) < content.count(b"\n"):
        opened = np.logical_or.reduce([cells[column].str.contains("\n", regex=False) for column in cells])
        raise UserError(
            f"{place(path.name, cells.index[opened.argmax()])} opens a quote that is never closed."
        )
    return cells, None if separator == _ONE_COLUMN else separator


def _require_few_lines(path: Path) -> None:
    """Before any is parsed. Some lines are titles or notes, so the exact count comes later."""
    if path.stat().st_size > 2 * MAX_ROWS:
        content = path.read_bytes()
        empty = (b"\n\n", b"\n\r\n") if (lines := content.count(b"\n")) > MAX_ROWS else ()
        if (lines := lines - sum(map(content.count, empty))) > 1.05 * MAX_ROWS:
            check_size(lines, MAX_ROWS, f"rows in {path.name}", "Keep only the recent rows.")


def _as_utf8(path: Path) -> bytes:
    import charset_normalizer

    matches = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=1.0)
    # Best first. A table has too few letters to rank by, and bytes are hardly ever valid UTF-8 by chance.
    match = min(matches, key=lambda candidate: candidate.encoding != "utf_8", default=None)
    content = b"\0" if match is None else str(match).removeprefix("\ufeff").encode()
    if b"\0" in content:
        raise UserError(
            f"{path.name} is not text in UTF-8, UTF-16, GBK or Windows-1252. Save it as UTF-8 CSV."
        )
    return content if content.endswith(b"\n") else content + b"\n"


def _fields(line: str, separator: str) -> list[str]:
    text = line.strip() if separator == " " else line
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])


def _width(lines: list[str], separator: str) -> int:
    """The usual number of cells on a line."""
    counts = Counter(len(_fields(line, separator)) for line in lines)
    return max(counts, key=lambda width: (counts[width], width))


def _separator(lines: list[str], body: list[str], decimal: str | None) -> str:
    marks = (mark for mark in _SEPARATORS if _width(body, mark) > 1 and not _in_a_name(mark, lines, body))
    separator = next(marks, _ONE_COLUMN)
    if separator != ",":
        return separator
    numbers_only = np.mean([_NUMBER_WITH_COMMA.fullmatch(line.strip()) is not None for line in body]) > 0.9
    if numbers_only and (decimal == "," or not all("," in line for line in [lines[0], *body[:-2]])):
        return _ONE_COLUMN
    return separator


def _in_a_name(mark: str, lines: list[str], body: list[str]) -> bool:
    """Whether the mark is only text in a comma-separated table, whose header then does without it."""
    width = _width(body, ",")
    decimal_comma = re.compile(re.escape(mark) + r"[\s\"]*-?[\d.]+,\d")
    return (
        mark in ";|"
        and width > 2
        and not any(decimal_comma.search(line) for line in body)
        and any(mark not in line and len(_fields(line, ",")) == width for line in lines)
    )


def _single_blanks(content: bytes, lines: list[str], width: int) -> tuple[bytes, int]:
    """Columns lined up with blanks, rewritten with one blank between them."""
    content = re.sub(rb"(?m)^ | (?=\r?$)", b"", re.sub(rb"[ \t]{2,}|\t", b" ", content))
    clock = r"(?<=\d) (?=\d\d?:\d\d)"
    names = [len(line.lstrip("# ").split()) for line in lines if not re.search(r"\d:\d\d", line)]
    if re.search(clock, lines[-1]) and width - 1 in names and width not in names:
        # One name stands over both the date and the clock time.
        return re.sub(clock.encode(), b"T", content), width - 1
    return content, width


def _split(content: bytes, separator: str, width: int) -> pd.DataFrame:
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    names = [str(number) for number in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        # Only a single thread knows the number of a row that it sets aside.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 22),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            ignore_empty_lines=False,
            newlines_in_values=True,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    cells = table.to_pandas().set_axis(range(width), axis="columns")
    cells.index = pd.Index(np.delete(np.arange(1, len(cells) + len(ragged) + 1), [n - 1 for n in ragged]))
    del table
    if not ragged:
        return cells

    # Titles, notes, and rows that leave out their last cells. What overflows goes into one more column.
    rows = [
        _fields(text.removeprefix("# ") if separator == " " else text, separator) for text in ragged.values()
    ]
    rows = [[*(row + [""] * width)[:width], separator.join(filter(None, row[width:]))] for row in rows]
    others = pd.DataFrame(rows, index=list(ragged), dtype="str")
    cells[width] = ""
    lines = cells.index.append(others.index)
    order = np.argsort(lines, kind="stable")
    # Column by column, so that a large file is never held twice.
    return pd.DataFrame(
        {column: pd.concat([cells.pop(column), others[column]]).array.take(order) for column in others},
        index=lines[order],
        copy=False,
    )
