"""Appending a forecast to a table, unless it is there already."""

import zlib
from typing import Any

import pandas as pd
import sqlalchemy as sa

from forecast_pipeline.errors import UserError
from forecast_pipeline.fingerprints import forecast_id
from forecast_pipeline.remote.calls import call
from forecast_pipeline.remote.database import transaction
from forecast_pipeline.series.messages import listing

KEY = ("dataset", "issued_at", "forecast_id", "unique_id", "ds")
OF_A_FORECAST = ("unique_id", "ds", "forecast")  # a table without these serves another purpose
LONGEST_TEXT = 255  # in a database whose keys need a length


def append(database: str, name: str, dataset: str, forecast: pd.DataFrame, seconds: float) -> bool:
    """All rows or none. Returns whether they were new.

    The table itself is the record of what was appended, so a crash cannot put the two out of step.
    """
    frame = forecast.assign(dataset=dataset, forecast_id=forecast_id(forecast))

    def work() -> bool:
        with transaction(database, seconds, writes=True) as connection:
            if connection.dialect.name == "postgresql":  # as SQLite has, it lets in one writer at a time
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(b"forecast-pipeline"))))
            table = _prepared(connection, name, frame)
            rows = _rows(frame, times_as_text=connection.dialect.name == "sqlite")
            if is_new := not _holds(connection, table, rows[0]):
                connection.execute(table.insert(), rows)
            return is_new

    return call(database, "The forecast cannot be appended to `output_table` in {}", seconds, work)


def _holds(connection: sa.Connection, table: sa.Table, row: dict[str, Any]) -> bool:
    """A retry may issue the same values again at a later time. A return to earlier values is news."""
    own, issued = table.c.dataset == row["dataset"], table.c.issued_at
    before = sa.select(sa.func.max(issued)).where(own, issued <= row["issued_at"])
    since = connection.scalar(before) or row["issued_at"]
    same = sa.select(table.c.forecast_id).where(
        own, issued >= since, table.c.forecast_id == row["forecast_id"]
    )
    return connection.scalar(same.limit(1)) is not None


def _prepared(connection: sa.Connection, name: str, frame: pd.DataFrame) -> sa.Table:
    """Made if it is missing, and given the columns that it lacks, such as those of a new quantile."""
    dialect, inspector = connection.dialect, sa.inspect(connection)
    schema, _, own = ("", "", name) if dialect.name == "sqlite" else name.rpartition(".")
    columns = [sa.Column(column, _type(frame[column], dialect.name), autoincrement=False) for column in frame]
    table = sa.Table(own, sa.MetaData(), *columns, sa.PrimaryKeyConstraint(*KEY), schema=schema or None)
    if not inspector.has_table(own, table.schema):
        table.create(connection)
        return table
    present = {column["name"]: column["type"] for column in inspector.get_columns(own, table.schema)}
    if lacking := [column for column in OF_A_FORECAST if column not in present]:
        raise UserError(
            f"`output_table` is {name!r}, which holds no forecasts: it has no {listing(lacking)}. "
            "Name a table that does not exist yet."
        )
    quoting = dialect.identifier_preparer
    for column in columns:
        if column.name not in present:
            added = f"{quoting.format_column(column)} {column.type.compile(dialect)}"
            connection.exec_driver_sql(f"ALTER TABLE {quoting.format_table(table)} ADD {added}")
        elif dialect.name == "postgresql" and _would_shift(column.type, present[column.name]):
            raise UserError(
                f"The column {column.name!r} of {name!r} is {present[column.name].compile(dialect)}, and the "
                f"forecast needs {column.type.compile(dialect)}. Change it, or name another `output_table`."
            )
    return table


def _would_shift(needed: Any, present: Any) -> bool:
    """PostgreSQL converts between times with and without a zone silently, by the session's own."""
    return isinstance(needed, sa.DateTime) and needed.timezone != getattr(present, "timezone", False)


def _type(column: pd.Series, dialect: str) -> sa.types.TypeEngine[Any]:
    if column.dtype.kind == "M":
        return sa.Text() if dialect == "sqlite" else sa.DateTime(timezone=column.dt.tz is not None)
    length = None if dialect in ("sqlite", "postgresql") else LONGEST_TEXT
    kinds: dict[str, Any] = {"f": sa.Double(), "i": sa.BigInteger(), "b": sa.Boolean()}
    return kinds.get(column.dtype.kind, sa.Unicode(length))


def _rows(frame: pd.DataFrame, times_as_text: bool) -> list[dict[str, Any]]:
    """Times with a zone go in UTC, so that as text they sort, and no hour occurs twice."""

    def cells(column: pd.Series) -> list[Any]:
        if column.dtype.kind != "M":
            return column.astype(object).where(column.notna(), None).tolist()
        times = (column.dt.tz_convert("UTC") if column.dt.tz else column).dt.to_pydatetime().tolist()
        return [time.isoformat(" ") for time in times] if times_as_text else times

    columns = [cells(frame[name]) for name in frame]
    return [dict(zip(frame, row, strict=True)) for row in zip(*columns, strict=True)]
