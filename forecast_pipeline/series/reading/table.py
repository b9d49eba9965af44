"""Named columns from any source, before their meaning is known."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.messages import listing, place

SAMPLE_SIZE = 400


@dataclass(frozen=True)
class Table:
    """Columns of equal length. Text cells are trimmed, and `lines` count as the user's editor does."""

    name: str
    columns: dict[str, pd.Series]
    lines: np.ndarray
    separator: str | None = None
    files: pd.Categorical | None = None
    repairs: tuple[Repair, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, row: int | np.integer) -> str:
        return place(self.name if self.files is None else self.files[row], self.lines[row])

    def match(self, name: str) -> str | None:
        """The column that `name` means, whatever its case and surrounding blanks."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if folded(column) == folded(name)]
        if len(matches) > 1:
            raise UserError(f"In {self.name}, {name!r} could mean {listing(matches)}. Give the exact name.")
        return matches[0] if matches else None

    def find(self, name: str, setting: str) -> str:
        column = self.match(name)
        if column is None:
            raise UserError(self.lacks(name, setting))
        return column

    def lacks(self, name: str, setting: str) -> str:
        return (
            f"{self.name} has no column {name!r} (`{setting}`).{suggestion(name, self.columns)} "
            f"Its columns are {listing(self.columns)}."
        )


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def fits(name: str, pattern: str) -> bool:
    """Only `*` is special, since names often hold brackets."""
    return re.fullmatch(".*".join(map(re.escape, folded(pattern).split("*"))), folded(name)) is not None


def distinct_names(names: list[str]) -> list[str]:
    """Names for columns that have none, or share one."""
    result: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = " ".join(name.split()) or f"column {number}"
        result[f"{name} (column {number})" if name in result else name] = None
    return list(result)


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def sample(column: pd.Series) -> pd.Series:
    """Filled cells from the whole length of a column, enough to tell what it holds."""
    filled = np.flatnonzero(column != "" if is_text(column) else column.notna())
    picks = np.linspace(0, len(filled) - 1, min(len(filled), SAMPLE_SIZE)).astype(int)
    return column.iloc[filled[picks]]
