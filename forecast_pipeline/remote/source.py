"""What a query and a URL both offer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Columns:
    """What the reader found in the rows, which tells the recent ones from the rest."""

    time: tuple[str, ...] = ()
    target: str | None = None


@dataclass(frozen=True)
class Recent:
    """The rows whose `column` is at least `since`."""

    column: str
    since: int | float | str
    is_time: bool  # `since` stands for a time, and is not text that the database holds


@dataclass(frozen=True)
class Survey:
    signature: str  # of all rows
    glance: str | None = None  # what `glance` answered just before. None if nothing is cheaper than a survey
    recent: Recent | None = None


class RemoteSource(Protocol):
    """Its `repr` holds all that decides which rows it gives."""

    @property
    def label(self) -> str:
        """For messages."""

    @property
    def file_name(self) -> str:
        """Of a local copy. Its suffix tells the reader the format."""

    def download(self, path: Path) -> str:
        """Returns the signature from just before, so that no change during the download is missed."""

    def survey(self, columns: Columns) -> Survey: ...

    def glance(self, recent: Recent | None) -> str:
        """Cheap, and changes with the newest rows."""
