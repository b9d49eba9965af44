"""Runs whose process died. Dagster leaves them STARTED, and they keep their pool's slot for good."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from forecast_pipeline.defs.graph import POOL
from forecast_pipeline.storage.project import Project

ACTIVE = [dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
SILENT_SECONDS = 120
MESSAGE = "The run's process died. Its finished trials are kept, and the next run continues from them."


@contextmanager
def running(project: Project, run_id: str) -> Iterator[None]:
    """Mark a run as alive. The lock goes however the process ends, and only a crash leaves the mark."""
    mark = _folder(project) / f"{run_id}.{os.getpid()}.running"
    mark.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(mark.with_suffix(".lock")):
            mark.touch()
            try:
                yield
            finally:
                mark.unlink(missing_ok=True)
    finally:
        mark.with_suffix(".lock").unlink(missing_ok=True)


def fail_dead_runs(project: Project, instance: dg.DagsterInstance) -> list[str]:
    """Returns their ids."""
    dead, marked = [], set()
    for mark in _folder(project).glob("*.running"):
        marked.add(run_id := mark.name.partition(".")[0])
        # A run of another instance is for that one to find.
        if _is_abandoned(mark) and (run := instance.get_run_by_id(run_id)):
            if not run.is_finished:
                dead.append(_fail(instance, run))
            mark.unlink(missing_ok=True)
            mark.with_suffix(".lock").unlink(missing_ok=True)
    for run in instance.get_runs(dg.RunsFilter(statuses=ACTIVE)):
        if run.run_id not in marked and _died_between_steps(instance, run):
            dead.append(_fail(instance, run))
    return dead


def _folder(project: Project) -> Path:
    return project.output / ".runs"


def _is_abandoned(mark: Path) -> bool:
    try:
        with FileLock(mark.with_suffix(".lock"), blocking=False):
            return mark.exists()
    except Timeout:
        return False


def _died_between_steps(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """Just before its mark was made or after it was removed. Where pools count runs, none waits there."""
    pools = run.run_op_concurrency and run.run_op_concurrency.all_pools
    granularity = instance.get_concurrency_config().pool_config.pool_granularity
    if not pools or POOL not in pools or granularity is None or granularity.value != "run":
        return False
    last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    silent = bool(last) and time.time() - last[0].timestamp > SILENT_SECONDS
    return silent and all(step.end_time for step in instance.get_run_step_stats(run.run_id))


def _fail(instance: dg.DagsterInstance, run: dg.DagsterRun) -> str:
    instance.report_run_failed(run, MESSAGE)
    instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)
    return run.run_id
