"""Every use of Dagster beyond its public interface. pyproject.toml pins the tested versions."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable
from dagster._core.storage.event_log.sqlite.sqlite_event_log import SqliteEventLogStorage
from dagster._core.storage.runs.sqlite.sqlite_run_storage import SqliteRunStorage

from forecast_pipeline.storage import files

LOCATION = "forecast_pipeline.definitions"
OVERRIDES = {
    "telemetry": {"enabled": False},
    # Capturing a step's output would take the terminal from the progress display.
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    },
}


def instance_in(home: Path) -> dg.DagsterInstance:
    """With its tables created."""
    instance = dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=OVERRIDES))
    instance.get_runs_count()
    return instance


def job_named(definitions: dg.Definitions, name: str) -> dg.JobDefinition:
    return definitions.resolve_job_def(name)


def cancel(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    instance.report_run_canceled(run, message)


def start_cancelling(instance: dg.DagsterInstance, run_id: str, message: str) -> None:
    """So that the run ends as cancelled when it is interrupted, and not as a failure that is retried."""
    if (run := instance.get_run_by_id(run_id)) and run.status == dg.DagsterRunStatus.STARTED:
        instance.report_run_canceling(run, message)


def was_terminated(instance: dg.DagsterInstance, run_id: str) -> bool:
    """Its status does not say so, if it ended before it noticed."""
    kinds = {dg.DagsterEventType.RUN_CANCELING, dg.DagsterEventType.RUN_CANCELED}
    return bool(instance.get_records_for_run(run_id, of_type=kinds, limit=1).records)


@contextmanager
def launched_from(instance: dg.DagsterInstance, parent: dg.DagsterRun | None, job: str) -> Iterator[None]:
    """A run in this process names its job's code location, so that the UI links and re-executes it."""
    own = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(LOCATION), "__repository__")
    place = parent.remote_job_origin.repository_origin if parent and parent.remote_job_origin else own
    create = partial(instance.create_run_for_job, remote_job_origin=RemoteJobOrigin(place, job))
    vars(instance)["create_run_for_job"] = create
    try:
        yield
    finally:
        vars(instance).pop("create_run_for_job", None)


def delete_run(instance: dg.DagsterInstance, run_id: str) -> None:
    """With its own database, its logs and its checks' results, which Dagster leaves behind."""
    storage = instance.event_log_storage
    if not isinstance(storage, SqliteEventLogStorage):
        instance.delete_run(run_id)
        return
    with storage.index_connection() as connection:
        storage.delete_events_for_run(connection, run_id)
        connection.execute(
            AssetCheckExecutionsTable.delete().where(AssetCheckExecutionsTable.c.run_id == run_id)
        )
    instance.run_storage.delete_run(run_id)
    shard = Path(storage.path_for_shard(run_id))
    for path in (*shard.parent.glob(f"{shard.name}*"), Path(instance.storage_directory(), run_id)):
        with suppress(OSError):
            files.remove(path)


def fail(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    """And free its pool's slot."""
    instance.report_run_failed(run, message)
    instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)


def limit_pool(instance: dg.DagsterInstance, pool: str) -> None:
    """To one run at a time, unless it has a limit."""
    storage = instance.event_log_storage
    limited = instance.global_op_concurrency_default_limit or pool in storage.get_concurrency_keys()
    if storage.supports_global_concurrency_limits and not limited:
        storage.set_concurrency_slots(pool, 1)


def idles_in_pool(instance: dg.DagsterInstance, run: dg.DagsterRun, pool: str, seconds: float) -> bool:
    """Whether a run that holds the pool's slot has been between two steps for this long."""
    pools = run.run_op_concurrency and run.run_op_concurrency.all_pools
    granularity = instance.get_concurrency_config().pool_config.pool_granularity
    if not pools or pool not in pools or granularity is None or granularity.value != "run":
        return False
    last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    silent = bool(last) and time.time() - last[0].timestamp > seconds
    return silent and all(step.end_time for step in instance.get_run_step_stats(run.run_id))


@contextmanager
def synced_at_the_end(instance: dg.DagsterInstance) -> Iterator[None]:
    """Quick writes to this instance's history on SQLite. A killed process loses no event, and a power cut
    only the newest.

    Dagster opens a connection for each event, and closing the last one to a file syncs it to disk twice. That
    is most of what a run with cached results costs, so the files are held open.
    """
    held: set[str] = set()

    def quick(connect: Callable[..., Any]) -> Callable[..., Any]:
        @contextmanager
        def connection(*shard: str) -> Iterator[Any]:
            with connect(*shard) as opened:
                own, path = opened.connection.dbapi_connection, opened.engine.url.database
                own.execute("PRAGMA synchronous = NORMAL")
                if path not in held:
                    held.add(path)
                    holder = stack.enter_context(
                        closing(sqlite3.connect(path, timeout=30, check_same_thread=False))
                    )
                    holder.executescript("PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_master")
                yield opened
                written = own.total_changes
            if written:
                os.utime(path)  # the UI streams a run's log by watching this file, not the one beside it

        return connection

    with ExitStack() as stack:
        for storage, method in ((instance.run_storage, "connect"), (instance.event_log_storage, "_connect")):
            if isinstance(storage, SqliteRunStorage | SqliteEventLogStorage) and method not in vars(storage):
                setattr(storage, method, quick(getattr(storage, method)))
                stack.callback(delattr, storage, method)
        yield
