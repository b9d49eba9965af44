"""What a section is made of. The page shows blocks; charts and tables are also saved as files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from forecast_pipeline.report.names import colour
from forecast_pipeline.report.wording import change, p_value


@dataclass(frozen=True)
class Text:
    """Shown as it is, so it may hold users' names."""

    text: str
    warning: bool = False


@dataclass(frozen=True)
class Note:
    """Our own words, in which backticks mark code."""

    text: str
    warning: bool = False


@dataclass(frozen=True)
class SeriesText:
    """What is said of the series that the reader has picked."""

    name: str
    texts: Mapping[str, str]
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
    series: str | None = None  # of a panel, if it shows only one
    saved: pd.DataFrame | None = None  # its numbers, as a table of the same name
    view: Literal["coming", "tested", None] = None  # the interactive view that takes its place


@dataclass(frozen=True)
class Column:
    title: str  # on the page and in the file
    show: Callable[[Any], str] = str
    scale: float = 1  # from the frame's values to the file's
    picks: Literal["series", "day", None] = None  # what a click on a cell shows

    @property
    def numeric(self) -> bool:
        return self.show is not str


def share(title: str) -> Column:
    return Column(f"{title} (%)", lambda value: f"{100 * value:,.1f}", 100)


def changed(title: str) -> Column:
    return Column(f"{title} (%)", lambda value: change(value).removesuffix("%"), 100)


P = Column("p", p_value)
SERIES = Column("Series", picks="series")


@dataclass(frozen=True)
class Cell:
    text: str
    picks: object = None  # a series' name or a day's start
    key: str = ""  # of a model
    colour: str = ""


@dataclass(frozen=True)
class Table:
    """The page shows the first rows, and the file holds all. Without `columns` it is only a file."""

    name: str
    frame: pd.DataFrame
    caption: str = ""
    columns: Mapping[str, Column] = field(default_factory=dict)
    most_rows: int = 30
    marked: object = None  # the first value of the row to stress
    titles: Callable[[str], str] | None = None  # given if the first column holds models' keys
    by_series: bool = False  # the page shows the rows whose `unique_id` the reader has picked
    savable: bool = False  # from the page alone, which holds its numbers
    panel: bool = False

    @property
    def saved(self) -> pd.DataFrame:
        if not self.columns:
            return self.frame
        table = pd.DataFrame(
            {
                column.title: self.frame[name] if column.scale == 1 else self.frame[name] * column.scale
                for name, column in self.columns.items()
            }
        )
        if self.titles:
            first = table.columns[0]
            table.insert(1, "Key", table[first])
            table[first] = table[first].map(self.titles)
        if self.by_series and self.panel:
            table.insert(0, SERIES.title, self.frame["unique_id"])
        return table

    def count(self, series: str) -> int:
        return len(self._places.get(series, ())) if self.by_series else len(self.frame)

    def rows(self, series: str) -> list[tuple[bool, list[Cell]]]:
        """Each with whether it is the marked one."""
        places = self._places.get(series, ()) if self.by_series else range(len(self.frame))
        first = self._values[next(iter(self.columns))]
        return [
            (first[place] == self.marked, [self._cell(name, place) for name in self.columns])
            for place in places[: self.most_rows]
        ]

    def _cell(self, name: str, place: int) -> Cell:
        column, value = self.columns[name], self._values[name][place]
        if self.titles and name == next(iter(self.columns)):
            return Cell(self.titles(value), key=value, colour=colour(value))
        picks = column.picks and (value if column.picks == "series" else float(self._values["start"][place]))
        return Cell("–" if pd.isna(value) else column.show(value), picks)

    @cached_property
    def _values(self) -> dict[str, Any]:
        return {name: self.frame[name].to_numpy() for name in self.frame}

    @cached_property
    def _places(self) -> dict[str, Any]:
        return self.frame.groupby("unique_id", sort=False, observed=True).indices


Block = Text | Note | SeriesText | Command | Chart | Table


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
    gist: str = ""  # a section that has one is folded, and shows only this

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")
