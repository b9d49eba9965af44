"""Quick writes to an instance on SQLite.

Dagster opens a connection for each event. Closing the last connection to a file syncs it to disk twice,
which is most of what a run with cached results costs.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy import event
from sqlalchemy.pool import ConnectionPoolEntry, Pool


@contextmanager
def synced_at_the_end(home: Path) -> Iterator[None]:
    """Hold the databases in `home` open. A killed process loses no event, and a power cut only the newest."""
    home, held = home.resolve(), set()

    def opened(connection: object, entry: ConnectionPoolEntry) -> None:
        if not isinstance(connection, sqlite3.Connection):
            return
        path = Path(connection.execute("PRAGMA database_list").fetchone()[2])
        if not path.is_relative_to(home):
            return
        connection.execute("PRAGMA synchronous = NORMAL")
        entry.info["path"] = path
        if path not in held:
            held.add(path)
            holder = stack.enter_context(closing(sqlite3.connect(path, timeout=30, check_same_thread=False)))
            holder.executescript("PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_master")

    def closed(connection: object, entry: ConnectionPoolEntry) -> None:
        # The UI streams a run's log by watching this file, and the new events are in the one beside it.
        if isinstance(connection, sqlite3.Connection) and connection.total_changes and "path" in entry.info:
            os.utime(entry.info["path"])

    with ExitStack() as stack:
        for name, listener in (("connect", opened), ("close", closed)):
            event.listen(Pool, name, listener)
            stack.callback(event.remove, Pool, name, listener)
        yield
