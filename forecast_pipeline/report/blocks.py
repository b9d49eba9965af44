"""What a section is made of. The page shows blocks; charts and tables are also saved as files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Text:
    """Backticks mark code. Everything else is shown as it is."""

    text: str
    warning: bool = False


@dataclass(frozen=True)
class Command:
    parts: list[str]  # a line may break between them


@dataclass(frozen=True)
class Chart:
    name: str  # of its file
    svg: str
    caption: str
    wide: bool = False
    narrow: str = ""  # a second drawing for phones, on which a wide chart otherwise scrolls


@dataclass(frozen=True)
class Column:
    title: str
    show: Callable[[Any], str] = str

    @property
    def numeric(self) -> bool:
        return self.show is not str


@dataclass(frozen=True)
class Table:
    """Its file holds all of `frame`. The page shows `columns` of the first rows, or nothing without them."""

    name: str
    frame: pd.DataFrame
    caption: str = ""
    columns: Mapping[str, Column] = field(default_factory=dict)
    most_rows: int = 30
    marked: str | None = None  # the first cell of the row to stress

    @property
    def rows(self) -> list[list[str]]:
        shown = self.frame[list(self.columns)].head(self.most_rows)
        return [
            [
                "–" if pd.isna(v) else column.show(v)
                for v, column in zip(row, self.columns.values(), strict=True)
            ]
            for row in shown.itertuples(index=False)
        ]


Block = Text | Command | Chart | Table


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")
