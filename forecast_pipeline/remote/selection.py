"""The statements around a user's SELECT: its size, its checksum, its newest rows, and all of them."""

import datetime
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import pandas as pd
import sqlalchemy as sa

from forecast_pipeline.errors import UserError
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.remote.source import Columns, Recent
from forecast_pipeline.series import limits

RECENT_ROWS = 10_000
ROWS_AT_ONCE = 10_000
SHORTEN = "Select only the recent rows or the needed columns."
EVERY_COLUMN: sa.ColumnElement[Any] = sa.literal_column("*")


class Selection:
    def __init__(self, connection: sa.Connection, sql: str) -> None:
        # Without a last semicolon, so that it can be a subquery. A colon is never a parameter.
        sql = re.sub(r";\s*(--[^\n']*(\n\s*|$))*$", "", sql.strip()).replace(":", r"\:")
        self._connection, self._statement = connection, sa.text(f"{sql}\n")
        self._rows = self._statement.columns().subquery("query_rows")

    def require_small(self) -> Self:
        counted = self._bounded(sa.literal_column("1").label("one"))
        _check_rows(self._connection.scalar(sa.select(sa.func.count()).select_from(counted)) or 0)
        return self

    def checksum(self, recent: Recent | None = None) -> str:
        """Worked out by the database. It does not depend on the order of the rows."""
        totals = sa.select(sa.func.count(), *self._totals()).select_from(self._bounded(EVERY_COLUMN, recent))
        return fingerprint([str(total) for total in self._connection.execute(totals).one()])

    def recent(self, columns: Columns) -> Recent | None:
        """None if there are few rows, or if the database does not order their times as time does."""
        if not columns.time or columns.time[0] not in self._types:
            return None
        time = _column(columns.time[0])
        newest = sa.select(time).select_from(self._rows).where(time.is_not(None)).order_by(time.desc())
        if columns.target in self._types:  # rows of future covariates lie ahead of the next reading
            newest = newest.where(_column(columns.target).is_not(None))
        since = self._connection.scalar(newest.offset(RECENT_ROWS).limit(1))
        if isinstance(since, datetime.date):
            return Recent(columns.time[0], since.isoformat(), True)
        is_count = isinstance(since, int | float) and len(columns.time) == 1
        is_iso = isinstance(since, str) and re.match(r"\d{4}-\d\d-\d\d", since)
        return Recent(columns.time[0], since, False) if is_count or is_iso else None

    def frame(self) -> pd.DataFrame:
        """In the query's own order. The limits are checked on the way, since the rows may have grown."""
        parts, rows, size = [], 0, 0
        with self._connection.execute(self._statement.execution_options(stream_results=True)) as result:
            names = list(result.keys())
            for batch in result.partitions(ROWS_AT_ONCE):
                parts.append(part := pd.DataFrame(dict(enumerate(map(_values, zip(*batch, strict=True))))))
                _check_rows(rows := rows + len(part))
                size += int(part.memory_usage(index=False, deep=True).sum())
                limits.check_size(size, limits.MAX_BYTES, "bytes or more in the result of `query`", SHORTEN)
        if not parts:
            raise UserError("`query` gives no rows.")
        return pd.concat(parts, ignore_index=True).infer_objects().set_axis(names, axis=1)

    def _bounded(self, what: sa.ColumnElement[Any], recent: Recent | None = None) -> sa.Subquery:
        """So that the database stops at the limit, even if the query never would."""
        rows = sa.select(what).select_from(self._rows)
        if recent:
            since = datetime.datetime.fromisoformat(str(recent.since)) if recent.is_time else recent.since
            # Untyped, so that the database takes it for whatever the column is.
            rows = rows.where(_column(recent.column) >= sa.text(":since").bindparams(since=since))
        return rows.limit(limits.MAX_ROWS + 1).subquery("bounded_rows")

    def _totals(self) -> Iterator[sa.ColumnElement[Any]]:
        dialect = self._connection.dialect
        if dialect.name == "postgresql":  # which adds floats in no fixed order, but can hash a row
            yield sa.literal_column("sum(hashtextextended(CAST(ROW(bounded_rows.*) AS text), 0))")
            return
        for name, kind in self._types.items():
            yield sa.func.count(_column(name))
            if kind is None or kind == dialect.loaded_dbapi.NUMBER:  # SQLite's columns have no type
                yield sa.func.sum(sa.cast(_column(name), sa.Double))
            if kind is None or kind == dialect.loaded_dbapi.DATETIME:
                yield sa.func.max(_column(name))

    @cached_property
    def _types(self) -> dict[Any, object]:
        """The driver's code for each column's type."""
        nothing = sa.select(EVERY_COLUMN).select_from(self._rows).where(sa.false())
        with self._connection.execute(nothing) as result:
            return {name: kind for name, kind, *_ in result.cursor.description or ()}


def _column(name: Any) -> sa.ColumnClause[Any]:
    return sa.column(sa.quoted_name(name, quote=True))


def _check_rows(count: int) -> None:
    limits.check_size(count, limits.MAX_ROWS, "rows or more in the result of `query`", SHORTEN)


def _values(cells: Sequence[Any]) -> pd.Series:
    """Decimals become numbers: whole ones if they have no places, so that a long id keeps its digits."""
    if isinstance(next((cell for cell in cells if cell is not None), None), Decimal):
        cells = [
            cell if cell is None else int(cell) if cell.as_tuple().exponent == 0 else float(cell)
            for cell in cells
        ]
    return pd.Series(cells)
