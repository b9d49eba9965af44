"""One transaction on a database, which ends on the server too when its time is up."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from forecast_pipeline.errors import UserError, import_extra
from forecast_pipeline.remote.addresses import expanded, shown, sqlite_file

CONNECT_SECONDS = 10  # unless the URL has a `connect_timeout`
GRACE_SECONDS = 1.0  # so that the caller's own limit ends first, whose message names the setting


@contextmanager
def transaction(database: str, seconds: float, *, writes: bool = False) -> Iterator[sa.Connection]:
    """Read-only, unless it `writes`. Then it is committed if the block ends without error."""
    seconds += GRACE_SECONDS
    with _engine(database, seconds, writes).connect() as connection:
        if connection.dialect.name == "postgresql":
            connection.execution_options(postgresql_readonly=not writes, isolation_level="READ COMMITTED")
            for limit in ("statement_timeout", "idle_in_transaction_session_timeout"):
                connection.exec_driver_sql(f"SET LOCAL {limit} = {math.ceil(1000 * seconds)}")
        elif connection.dialect.name == "sqlite":
            deadline = time.monotonic() + seconds
            connection.connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "PRAGMA query_only = ON")
        yield connection
        if writes:
            connection.commit()


def _engine(database: str, seconds: float, writes: bool) -> sa.Engine:
    address = expanded(database)
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        raise UserError(
            "`database` is not a SQLAlchemy URL, such as sqlite:///load.db or postgresql://user@host/name."
        ) from None
    if url.drivername == "postgres":  # as hosting services spell it
        url = url.set(drivername="postgresql")
    options: dict[str, float] = {}
    if url.get_backend_name() == "postgresql" and url.get_driver_name().startswith("psycopg"):
        import_extra(url.get_driver_name(), "postgres")
        options = {} if "connect_timeout" in url.query else {"connect_timeout": CONNECT_SECONDS}
    elif url.get_backend_name() == "sqlite":
        options = {"timeout": seconds}
        # SQLite would make an empty one.
        if not writes and (file := sqlite_file(address)) and not Path(file).is_file():
            raise UserError(f"There is no SQLite file at {shown(database)}. Check `database`.")
    return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, connect_args=options)
