"""A SQL query as the source of a dataset's rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from forecast_pipeline.remote.addresses import shown
from forecast_pipeline.remote.calls import call
from forecast_pipeline.remote.source import Columns, Recent, Survey
from forecast_pipeline.series.loading import write_frame

if TYPE_CHECKING:
    from forecast_pipeline.remote.selection import Selection

T = TypeVar("T")


@dataclass(frozen=True)
class Query:
    database: str
    sql: str
    seconds: float = field(repr=False)
    file_name = "query.parquet"

    @property
    def label(self) -> str:
        return f"the query on {shown(self.database)}"

    def download(self, path: Path) -> str:
        signature, frame = self._ask(lambda rows: (rows.require_small().checksum(), rows.frame()))
        write_frame(frame, path)
        return signature

    def survey(self, columns: Columns) -> Survey:
        def ask(rows: "Selection") -> Survey:
            recent = rows.recent(columns)
            glance = rows.checksum(recent) if recent else None
            return Survey(rows.checksum(), glance, recent)

        return self._ask(ask)

    def glance(self, recent: Recent | None) -> str:
        return self._ask(lambda rows: rows.checksum(recent))

    def _ask(self, question: Callable[["Selection"], T]) -> T:
        from forecast_pipeline.remote.database import transaction
        from forecast_pipeline.remote.selection import Selection

        def work() -> T:
            with transaction(self.database, self.seconds) as connection:
                return question(Selection(connection, self.sql))

        return call(self.database, "`query` cannot be read from {}", self.seconds, work)
